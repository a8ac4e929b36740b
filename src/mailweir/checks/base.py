"""What the engine expects of a check."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import msgspec

from mailweir.message import Message
from mailweir.result import Attested, Cancel, Estimate, Hit, Proved, Result, Skipped, Symbol
from mailweir.session import Session

Finding = Hit | Skipped | Estimate | Proved | Attested | Cancel


class Settings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A table of the settings file. A check declares its own beside its logic."""


@dataclass(frozen=True, slots=True)
class Check:
    """A named source of evidence. It picks no action and changes nothing.

    If `run` raises, none of its hits count and the result lists it under `skipped`. To keep its
    hits and report a part that it left out, it yields a `Skipped` of its own.
    """

    name: str
    symbols: tuple[Symbol, ...]
    run: Callable[[Message, Session], Iterable[Finding]]


@dataclass(frozen=True, slots=True)
class Review:
    """A check that runs after the others, and is given the result so far."""

    name: str
    symbols: tuple[Symbol, ...]
    run: Callable[[Message, Session, Result], Iterable[Finding]]
