"""The `[abuse]` table."""

from typing import Annotated
from urllib.parse import urlsplit

import msgspec

from mailweir.abuse.fingerprint import Method
from mailweir.checks.base import Settings
from mailweir.checks.sender_settings import as_domain


class AbuseSettings(Settings, frozen=True):
    observe: bool = True
    fingerprint: Method = "minhash"
    default_domain: str | None = None  # For logins that have none.
    redis: str | None = None  # Without it, the counters are in the server's memory.
    timeout: Annotated[float, msgspec.Meta(gt=0, le=10)] = 0.25  # Seconds that mail waits on it.

    def __post_init__(self) -> None:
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
