"""The `[senders]` table: this site's name, and whom it does not treat as a stranger."""

import os
import re

import msgspec

from mailweir import lazy
from mailweir.auth.networks import is_within, parse_ip, parse_network
from mailweir.checks.base import Settings
from mailweir.message.hosts import ascii_host
from mailweir.session import Session

_DOMAIN = lazy.pattern(r"(?:[a-z0-9_-]{1,63}\.)*[a-z0-9_-]{0,62}[a-z][a-z0-9_-]*")


def as_domain(written: str) -> str:
    """Return a domain from the settings as DNS knows it, or raise ValueError."""
    host = ascii_host(written)
    if not _DOMAIN.fullmatch(host) or any(sign in written for sign in "/@:*"):
        raise ValueError(f"{written!r} is not a domain. Write it like 'example.com'")
    return host


class SenderSettings(Settings, frozen=True):
    name: str = os.uname().nodename  # Ours in Authentication-Results.
    trusted_networks: tuple[str, ...] = ("127.0.0.0/8", "::1")
    relays: tuple[str, ...] = ()  # The site's own servers that take in strangers' mail.
    forwarders: tuple[str, ...] = ()  # Networks and domains.
    trusted_sealers: tuple[str, ...] = ()
    delivered_by: tuple[str, ...] = ()  # The names in the site's own trace headers.

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[\w.-]{1,253}", self.name, re.A):
            raise ValueError(f"name is {self.name!r}. Set a host name like 'mx.example.com'")
        for network in self.trusted_networks + self.relays:
            if not parse_network(network):
                raise ValueError(f"{network!r} is not a network. Write it like '192.0.2.0/24'")
        for field in ("forwarders", "trusted_sealers", "delivered_by"):
            entries = tuple(
                entry if field == "forwarders" and parse_network(entry) else as_domain(entry)
                for entry in getattr(self, field)
            )
            msgspec.structs.force_setattr(self, field, entries)

    def is_internal(self, session: Session) -> bool:
        """Tell whether the client logged in or is in a trusted network, and is not a relay."""
        if session.user:
            return True
        client = parse_ip(session.ip)
        return is_within(client, self.trusted_networks) and not is_within(client, self.relays)
