"""What the checks that wait on DNS share during one scan, and the `[dns]` table."""

import os
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Annotated

import msgspec

from mailweir.auth.arrival import trace
from mailweir.auth.networks import PRIVATE, is_within, parse_ip, parse_network
from mailweir.auth.reverse_dns import confirmed_names
from mailweir.checks.base import Finding, Settings
from mailweir.checks.sender_settings import SenderSettings
from mailweir.clients.dns import Lookups, Task, UnansweredError, parse_server
from mailweir.errors import ConfigError
from mailweir.message import Message
from mailweir.message.hosts import listed
from mailweir.result import Symbol
from mailweir.session import Session

if TYPE_CHECKING:
    from mailweir.auth.verification import Verification

_MAX_AGE = 7 * 86_400  # Keys are rotated and addresses change hands, so old mail would fail.


class DnsSettings(Settings, frozen=True):
    servers: tuple[str, ...] = ()  # Else MAILWEIR_RESOLVER, else /etc/resolv.conf.
    timeout: Annotated[float, msgspec.Meta(gt=0, le=60)] = 4.0  # Seconds, for a whole message.

    def __post_init__(self) -> None:
        for server in self.servers:
            parse_server(server)

    def chosen_servers(self) -> tuple[str, ...]:
        named = tuple(os.environ.get("MAILWEIR_RESOLVER", "").replace(",", " ").split())
        try:
            return self.servers or DnsSettings(named).servers
        except ValueError as error:
            raise ConfigError(f"MAILWEIR_RESOLVER: {error}") from None


class Inquiry:
    """One delivery as it reached the site's border. Building it asks nothing."""

    def __init__(
        self, message: Message, session: Session, senders: SenderSettings, dns: DnsSettings
    ) -> None:
        self.message, self._senders, self._dns = message, senders, dns
        self._arrival = trace(message.headers, session, senders)
        self.session = self._arrival.session
        self.client = parse_ip(self.session.ip)
        self.is_internal = senders.is_internal(self.session)
        self.is_outside = self.client is not None and not self.is_internal
        # A private address is a gateway's, and hides the real client as a forwarder does.
        self.is_stranger = self.is_outside and not is_within(
            self.client, (*senders.forwarders, *senders.relays, *PRIVATE)
        )
        self.verification: Verification | None = None
        self._forwarders = [each for each in senders.forwarders if not parse_network(each)]

    @cached_property
    def lookups(self) -> Lookups:
        is_old = time.time() - (self._arrival.time or time.time()) > _MAX_AGE
        refusal = "delivered over a week ago, so today's DNS cannot judge it" if is_old else ""
        return Lookups(self._dns.chosen_servers(), self._dns.timeout, refusal)

    @cached_property
    def client_names(self) -> Task[list[str]]:
        lookups, client = self.lookups, self.client
        return lookups.spawn(lambda: confirmed_names(lookups, client) if client else [])

    def start_verification(self) -> None:
        if not self.is_outside:
            return
        from mailweir.auth.verification import Verification

        self.verification = Verification(
            self.message,
            self.session,
            self.client if self.is_stranger else None,
            self.lookups,
            self._arrival.results,
            self._senders.trusted_sealers,
        )
        if self.is_stranger and self._forwarders:
            _ = self.client_names

    def proved(self) -> str | None:
        return self.verification.proved() if self.verification else None

    @property
    def is_forwarded(self) -> bool:
        """Tell whether a server that the site knows passed the message on for someone else."""
        if not self.is_stranger or not self._forwarders:
            return not self.is_stranger
        # The client's owner runs its reverse zone, so silence there must not count in its favour.
        with suppress(UnansweredError):
            if any(listed(name, self._forwarders) for name in self.client_names.result()):
                return True
        return self.verification is not None and any(
            listed(domain, self._forwarders) and wait().result == "pass"
            for domain, wait in self.verification.spf
        )


@dataclass(frozen=True, slots=True)
class Remote:
    """A check that waits on DNS.

    `start` sends its questions before any other check runs, and must not wait. `run` comes after
    the ordinary checks, and waits no longer than the deadline of `Inquiry.lookups`.
    """

    name: str
    symbols: tuple[Symbol, ...]
    run: Callable[[Inquiry], Iterable[Finding]]
    start: Callable[[Inquiry], object] = lambda inquiry: None
    needs_client: bool = True  # It has nothing to say without the client's address.
