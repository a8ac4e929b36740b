"""The site's and its recipients' lists of allowed and blocked senders: the `[access]` table."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import msgspec

from mailweir.auth.networks import is_within, parse_network
from mailweir.checks.base import Finding, Settings
from mailweir.checks.inquiry import Inquiry, Remote
from mailweir.checks.sender_settings import as_domain
from mailweir.message.hosts import ascii_host
from mailweir.result import About, Cancel, Symbol

SENDER_ALLOWED = Symbol(
    "SENDER_ALLOWED", -1.0, "The sender is on an allow list, so only malware still counts."
)
SENDER_BLOCKED = Symbol("SENDER_BLOCKED", 100.0, "The sender is on a block list.", hard=True)
SENDER_BLOCKED_BY_SOME = Symbol(
    "SENDER_BLOCKED_BY_SOME", 0.0, "Some recipients block the sender, and others do not."
)


def _entry(written: str) -> str:
    """Return an address, domain or network in the form in which it is compared."""
    if network := parse_network(written):
        return str(network)
    mailbox, _, domain = written.strip().lower().rpartition("@")
    try:
        host = as_domain(domain.removeprefix("*.").removeprefix("."))
        if any(sign in mailbox for sign in "<> ,") or "*" in mailbox[1:]:
            raise ValueError
    except ValueError:
        raise ValueError(
            f"{written!r} is not an address, a domain or a network. "
            "Write it like 'ana@example.com', 'example.com' or '192.0.2.0/24'"
        ) from None
    return host if mailbox in ("", "*") else f"{mailbox}@{host}"


class Lists(Settings, frozen=True):
    allow: tuple[str, ...] = ()
    block: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for field in ("allow", "block"):
            msgspec.structs.force_setattr(self, field, tuple(map(_entry, getattr(self, field))))


class AccessSettings(Lists, frozen=True):
    recipients: dict[str, Lists] = msgspec.field(default_factory=dict)  # By address or domain.

    def __post_init__(self) -> None:
        super().__post_init__()
        recipients = {_entry(name): lists for name, lists in self.recipients.items()}
        msgspec.structs.force_setattr(self, "recipients", recipients)


class _Match(NamedTuple):
    closeness: tuple[int, int]
    allows: bool  # So that of two equally close entries, allow wins.
    entry: str


class _Index:
    def __init__(self, lists: Lists) -> None:
        self._allow, self._block = frozenset(lists.allow), frozenset(lists.block)
        self._networks = [
            (entry, entry in self._allow) for entry in self._allow | self._block if "/" in entry
        ]

    def closest(self, inquiry: Inquiry) -> _Match | None:
        author = _names(inquiry.message.sender.address if inquiry.message.sender else "")
        claimed = author + _names(inquiry.session.mail_from or "")
        matches = [_Match(_closeness(name), False, name) for name in claimed if name in self._block]
        allowed = [name for name in author if name in self._allow]
        if allowed and inquiry.proved():
            matches.append(_Match(_closeness(allowed[0]), True, allowed[0]))
        for entry, allows in self._networks:
            if is_within(inquiry.client, (entry,)):
                matches.append(_Match((0, int(entry.rpartition("/")[2])), allows, entry))
        return max(matches, default=None)


def _names(address: str) -> list[str]:
    """Return the entries that would match an address, the closest first."""
    mailbox, at, domain = address.strip("<> ").lower().rpartition("@")
    if not at or not (host := ascii_host(domain)):
        return []
    labels = host.split(".")
    parents = [".".join(labels[start:]) for start in range(len(labels))]
    return [f"{mailbox}@{host}", f"{mailbox.partition('+')[0]}@{host}", *parents]


def _closeness(name: str) -> tuple[int, int]:
    return (2 if "@" in name else 1, len(name))


def check(site: _Index, recipients: dict[str, _Index], inquiry: Inquiry) -> Iterator[Finding]:
    def decide(recipient: str) -> _Match | None:
        indexes = [*(recipients[name] for name in _names(recipient) if name in recipients), site]
        return next(filter(None, (index.closest(inquiry) for index in indexes)), None)

    # One verdict serves all recipients, and none of them may lose mail by another's choice.
    verdicts = [decide(each) for each in (recipients and inquiry.session.rcpt) or ("",)]
    matches = [match for match in verdicts if match]
    if allowed := [match for match in matches if match.allows]:
        yield SENDER_ALLOWED.hit(f"{allowed[0].entry} is allowed")
        yield Cancel(About.REPUTATION, soft=True)
    elif matches:
        symbol = SENDER_BLOCKED if len(matches) == len(verdicts) else SENDER_BLOCKED_BY_SOME
        yield symbol.hit(f"{matches[0].entry} is blocked")


def build(settings: AccessSettings) -> Remote:
    symbols = (SENDER_ALLOWED, SENDER_BLOCKED, SENDER_BLOCKED_BY_SOME)
    if not (settings.allow or settings.block or settings.recipients):
        return Remote("access", symbols, lambda inquiry: ())  # Only its symbols are wanted.
    recipients = {name: _Index(lists) for name, lists in settings.recipients.items()}
    return Remote(
        "access", symbols, partial(check, _Index(settings), recipients), needs_client=False
    )
