"""The `[server]` table. It stands apart so that reading the settings loads no server code."""

from typing import Annotated

from msgspec import Meta

from mailweir.auth.networks import parse_network
from mailweir.checks.base import Settings
from mailweir.clients.clamd import Address, parse_address

FRONTS = ("milter", "spamd", "http", "policy")

Addresses = str | tuple[str, ...]
Count = Annotated[int, Meta(ge=1, le=256)]
Seconds = Annotated[float, Meta(gt=0, le=3600)]


class ServerSettings(Settings, frozen=True):
    milter: Addresses = ()
    spamd: Addresses = ()
    http: Addresses = ()
    policy: Addresses = ()

    watch_only: bool = False
    subject_tag: str = ""

    token_file: str = "token"  # Relative to the state folder.
    scan_networks: tuple[str, ...] = ()
    allow_tell: bool = False

    workers: Count | None = None  # Unset: one for each processor, from 2 to 8.
    max_workers: Count = 16
    queue: Annotated[int, Meta(ge=1, le=100_000)] = 200
    scan_timeout: Seconds = 10.0
    client_timeout: Seconds = 30.0
    worker_memory_mb: Annotated[int, Meta(ge=100)] = 1024
    max_message_mb: Annotated[int, Meta(ge=1, le=256)] = 64

    def __post_init__(self) -> None:
        for front in FRONTS:
            self.addresses(front)
        for network in self.scan_networks:
            if not parse_network(network):
                raise ValueError(f"{network!r} is not a network. Write it like '10.0.0.0/8'")
        if not (self.subject_tag.isascii() and self.subject_tag.isprintable()):
            raise ValueError('subject_tag must be one line of ASCII, such as "[SPAM]"')

    def addresses(self, front: str) -> list[Address]:
        written: Addresses = getattr(self, front)
        return list(map(listening_address, [written] if isinstance(written, str) else written))


def listening_address(written: str) -> Address:
    """Read HOST:PORT or unix:PATH. A port alone is on loopback."""
    written = written.strip().removeprefix("inet:")
    port = written.removeprefix(":")
    return parse_address(f"127.0.0.1:{port}" if port.isdecimal() else written)
