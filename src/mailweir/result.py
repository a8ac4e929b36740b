"""Evidence and verdicts: what checks report and what a scan returns."""

from dataclasses import dataclass
from enum import Flag, auto
from typing import Any, Literal

Action = Literal["accept", "tag", "reject"]

MAX_DETAIL = 200  # Characters: a detail quotes mail, and ends up in logs and headers.


def printable(text: str) -> str:
    """Return text from mail as one line that cannot steer a terminal or reorder what follows."""
    if text.isprintable():
        return text
    return "".join(
        char if char.isprintable() else " " if char.isspace() else f"<U+{ord(char):04X}>"
        for char in text
    )


@dataclass(frozen=True, slots=True)
class Hit:
    """One symbol that a message earned, and what was seen."""

    name: str
    points: float
    detail: str


@dataclass(frozen=True, slots=True)
class Skipped:
    """A check, or a part of one, that did not run. It scores nothing."""

    check: str
    reason: str


@dataclass(frozen=True, slots=True)
class Estimate:
    """The classifier's probability that a message is spam."""

    probability: float


@dataclass(frozen=True, slots=True)
class Proved:
    """The address in From, in lower case, when the sender has proved the right to use it."""

    address: str


@dataclass(frozen=True, slots=True)
class Attested:
    """One clause of our Authentication-Results header."""

    clause: str


class About(Flag):
    """What a symbol doubts. Knowing the sender can settle the doubt: see `Cancel`."""

    CONTENT = 0
    SENDER = auto()  # Who a stranger is. Dropped for logged-in and internal mail.
    BRAND = auto()  # Whether a brand is imitated. Dropped for an authenticated brand.
    ROUTE = auto()  # Failed authentication. Dropped for proved and knowingly forwarded mail.
    LOOKS = auto()  # Forgeable signs of honesty. Dropped where the site's training knows better.
    REPUTATION = auto()  # A third party's listing. Dropped for an allowed sender.


@dataclass(frozen=True, slots=True)
class Cancel:
    """Drops the hits that add points and are about any of `about`, from whichever check."""

    about: About
    soft: bool = False  # And every other such hit that is not hard evidence.
    credit: bool = False  # The hits that take points off, instead.


@dataclass(frozen=True, slots=True)
class Group:
    """Symbols that share a cause. Together they add, or take off, at most `cap` points."""

    name: str
    cap: float
    about: About = About.CONTENT  # Holds for each of its symbols.


@dataclass(frozen=True, slots=True)
class Symbol:
    """A kind of evidence. Only `hard` evidence lets a high score reject a message."""

    name: str
    points: float
    meaning: str
    group: Group | None = None
    hard: bool = False
    about: About = About.CONTENT

    def is_cancelled_by(self, cancel: Cancel, points: float) -> bool:
        if (points < 0) != cancel.credit or not points:
            return False
        about = self.about | self.group.about if self.group else self.about
        return bool(about & cancel.about) or (cancel.soft and not self.hard)

    def hit(self, detail: str, points: float | None = None) -> Hit:
        shown = printable(detail[: MAX_DETAIL + 1])
        if len(shown) > MAX_DETAIL:
            shown = shown[: MAX_DETAIL - 3] + "..."
        return Hit(self.name, self.points if points is None else points, shown)


@dataclass(frozen=True, slots=True)
class Result:
    """The verdict on one message. `score` is the sum of the hits' points."""

    score: float
    action: Action
    language: str | None
    probability: float | None
    hits: tuple[Hit, ...]
    skipped: tuple[Skipped, ...]
    proved: str | None = None  # See `Proved`.
    authentication: str | None = None  # The value of our Authentication-Results header.

    @property
    def spam(self) -> bool:
        return self.action != "accept"

    def to_dict(self) -> dict[str, Any]:
        """Return the result as `mailweir scan --json` prints it, less the source."""
        return {
            "score": self.score,
            "action": self.action,
            "spam": self.spam,
            "language": self.language,
            "probability": self.probability,
            "hits": [{"name": h.name, "points": h.points, "detail": h.detail} for h in self.hits],
            "skipped": [{"check": s.check, "reason": s.reason} for s in self.skipped],
        }
