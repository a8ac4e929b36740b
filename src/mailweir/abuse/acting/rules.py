"""What the operator has chosen."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

Stage = Literal["off", "warn", "enforce"]

DAY = 86_400
MEASURES = ("volume", "recipients", "campaign", "spam")


class Terms(NamedTuple):
    """One account's own."""

    exempt: bool = False
    per_hour: int | None = None
    per_day: int | None = None


@dataclass(frozen=True, slots=True)
class Rules:
    stages: Mapping[str, Stage]  # Of each measure, of "caps" and of "guessing".
    terms: Mapping[str, Terms]  # By account, "@domain" or "*".
    learning_days: float

    def terms_of(self, account: str) -> Terms:
        if self.terms:
            for key in (account, "@" + account.rpartition("@")[2], "*"):
                if key in self.terms:
                    return self.terms[key]
        return _USUAL_TERMS


_USUAL_TERMS = Terms()
