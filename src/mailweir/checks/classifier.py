"""The classifier's probability as points, with the clues that weighed most."""

import math
from collections.abc import Callable, Iterator
from functools import cache
from typing import TYPE_CHECKING, Annotated

import msgspec

from mailweir.brands import BrandTable
from mailweir.checks.base import Check, Finding, Settings
from mailweir.checks.profile.parties import parties_of
from mailweir.classifier import first
from mailweir.classifier.features import features_of, language_key
from mailweir.classifier.following import SiteFollower
from mailweir.classifier.opinion import AT_99, AT_999, Judgement, Method
from mailweir.message import Message
from mailweir.result import About, Cancel, Estimate, Symbol
from mailweir.session import Session

if TYPE_CHECKING:
    from mailweir.classifier.bundled import BundledModel
    from mailweir.classifier.site import SiteModel


class ClassifierSettings(Settings, frozen=True):
    method: Method = "combined"
    bundled: bool = True
    most_per_user: Annotated[int, msgspec.Meta(ge=0)] = 200


def points_at(probability: float) -> float:
    """Follow the log-odds: -2.5 up to 1%, 0 at 50%, 5 at 99%, and 6.25 from 99.9%."""
    probability = min(max(probability, 0.01), 0.999)
    log_odds = math.log(probability / (1 - probability))
    if log_odds <= AT_99:
        points = (5.0 if log_odds > 0 else 2.5) * log_odds / AT_99
    else:
        points = 5.0 + 1.25 * (log_odds - AT_99) / (AT_999 - AT_99)
    # Rounding must not lift 98.99% to the tag threshold.
    return min(round(points, 2), 4.99 if probability < 0.99 else 6.25) + 0.0


def _band(name: str, start: float, end: float, named_for: float) -> tuple[float, Symbol]:
    meaning = f"The classifier puts the chance of spam at {100 * start:g}% to {100 * end:g}%."
    return start, Symbol(f"BAYES_{name}", points_at(named_for), meaning)


# A hit's points follow the curve; a band's own figure is that of the probability in its name.
_BANDS = (
    _band("00", 0, 0.01, 0),
    _band("05", 0.01, 0.05, 0.05),
    _band("20", 0.05, 0.2, 0.2),
    _band("40", 0.2, 0.4, 0.4),
    _band("50", 0.4, 0.6, 0.5),
    _band("60", 0.6, 0.8, 0.6),
    _band("80", 0.8, 0.9, 0.8),
    _band("90", 0.9, 0.95, 0.9),
    _band("95", 0.95, 0.99, 0.95),
    _band("99", 0.99, 0.999, 0.99),
    _band("999", 0.999, 1, 0.999),
)


def build(settings: ClassifierSettings, site: SiteFollower, brands: BrandTable) -> Check:
    is_first = settings.bundled

    def check(message: Message, session: Session) -> Iterator[Finding]:
        nonlocal is_first
        features, language, taught = features_of(message), language_key(message), site.latest()
        plainly, is_first = is_first and taught is None and first.is_quicker(features), False
        if plainly:
            return findings(first.judge_plainly(features, language, settings.method), message)
        judge, bundled, untaught = _with_arrays(settings.bundled)
        found = judge(
            features,
            language,
            bundled,
            taught or untaught,
            settings.method,
            lambda: parties_of(message, brands).hang_together,
        )
        return findings(found, message)

    return Check("classifier", tuple(symbol for _, symbol in _BANDS), check)


@cache
def _with_arrays(bundled: bool) -> "tuple[Callable[..., Judgement], BundledModel, SiteModel]":
    from mailweir.classifier.bundled import BundledModel, load_bundled
    from mailweir.classifier.judgement import judge
    from mailweir.classifier.site import SiteModel

    return judge, load_bundled() if bundled else BundledModel(), SiteModel()


def findings(found: Judgement, message: Message) -> Iterator[Finding]:
    probability = round(found.probability, 4)
    symbol = next(symbol for start, symbol in reversed(_BANDS) if probability >= start)
    yield Estimate(probability)
    if probability >= 0.99 and found.site_share > 0.5:
        yield Cancel(About.LOOKS, credit=True)
    yield symbol.hit(_detail(found, message.language), points_at(probability))


def _detail(found: Judgement, language: str | None) -> str:
    seen = f"in language {language!r}" if language else "without words"
    if not found.confidence:
        return f"too little ham or spam {seen} has been learned"
    clues = ", ".join(found.clues) or "no known features"
    return clues if found.confidence == 1 else f"{clues} (little mail {seen} has been learned)"
