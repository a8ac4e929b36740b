"""The `[abuse]` table."""

import re
from typing import Annotated
from urllib.parse import urlsplit

import msgspec

from mailweir.abuse.acting.rules import Rules, Stage, Terms
from mailweir.auth.networks import parse_network
from mailweir.checks.base import Settings
from mailweir.checks.sender_settings import as_domain
from mailweir.clients.clamd import parse_address

Cap = Annotated[int, msgspec.Meta(ge=1)] | None


class Stages(Settings, frozen=True):
    volume: Stage = "warn"
    recipients: Stage = "warn"
    campaign: Stage = "warn"
    spam: Stage = "warn"
    guessing: Stage = "warn"
    caps: Stage = "enforce"  # There are none until the site sets some.


class AccountSettings(Settings, frozen=True):
    name: str  # An account, "@domain" or "*".
    exempt: bool = False
    per_hour: Cap = None
    per_day: Cap = None


class NotifySettings(Settings, frozen=True):
    mail: str | None = None
    mail_from: str | None = None
    smtp: str = "127.0.0.1:25"
    webhook: str | None = None
    secret_file: str = "webhook-secret"  # Relative to the state folder.

    def __post_init__(self) -> None:
        for address in (self.mail, self.mail_from):
            if address and not re.fullmatch(r"[\w.+=-]+@[\w.-]+", address, re.A):
                raise ValueError(f"{address!r} is not one address. Write it like 'a@example.com'")
        if isinstance(parse_address(self.smtp), str):
            raise ValueError("smtp must be a host and a port, like '127.0.0.1:25'")
        if self.webhook and not re.fullmatch(r"https?://[^\s/]+\S*", self.webhook):
            raise ValueError("webhook is not an address. Write it like 'https://example.com/hook'")


class AbuseSettings(Settings, frozen=True):
    observe: bool = True
    fingerprint: str = "minhash"
    default_domain: str | None = None  # For logins that have none.
    redis: str | None = None  # Without it, the counters are in the server's memory.
    timeout: Annotated[float, msgspec.Meta(gt=0, le=10)] = 0.25  # Seconds that mail waits on it.
    stages: Stages = Stages()
    hold: bool = False
    learning_days: Annotated[float, msgspec.Meta(ge=0, le=98)] = 31.0
    exempt_networks: tuple[str, ...] = ()  # Never blocked for guessing.
    accounts: tuple[AccountSettings, ...] = ()
    notify: NotifySettings = NotifySettings()

    def rules(self, watch_only: bool = False) -> Rules:
        from mailweir.abuse.sighting import account_name  # It would slow every command's start.

        stages = msgspec.structs.asdict(self.stages)
        if not self.observe:
            stages = dict.fromkeys(stages, "off")
        elif watch_only:
            stages = {name: "off" if stage == "off" else "warn" for name, stage in stages.items()}
        terms = {}
        for each in self.accounts:
            name = account_name(each.name, None if each.name == "*" else self.default_domain)
            terms[name] = Terms(each.exempt, each.per_hour, each.per_day)
        return Rules(stages, terms, self.learning_days)

    def __post_init__(self) -> None:
        for network in self.exempt_networks:
            if not parse_network(network):
                raise ValueError(f"{network!r} is not a network. Write it like '192.0.2.0/24'")
        msgspec.structs.force_setattr(self, "fingerprint", self.fingerprint.lower())
        if self.fingerprint not in ("minhash", "simhash"):
            raise ValueError(f"fingerprint is {self.fingerprint!r}. Set 'minhash' or 'simhash'")
        if self.default_domain:
            msgspec.structs.force_setattr(self, "default_domain", as_domain(self.default_domain))
        if self.redis and not _is_redis_url(self.redis):
            # The address is not repeated, since it can hold a password.
            raise ValueError(
                "redis is not an address. Write it like 'redis://127.0.0.1:6379', "
                "'rediss://redis.example.com' or 'unix:///run/redis/redis.sock'"
            )


def _is_redis_url(written: str) -> bool:
    try:
        url = urlsplit(written)
        if written.startswith("unix://"):
            return bool(url.path)
        return (
            written.startswith(("redis://", "rediss://")) and bool(url.hostname) and url.port != 0
        )
    except ValueError:
        return False
