"""Points for a copy that slips through while most of its campaign is caught.

Only those who watch the stream know its siblings, so a scan by itself never reports this.
"""

from typing import TYPE_CHECKING

from mailweir.checks.base import Check
from mailweir.message import Message
from mailweir.result import About, Result, Symbol

if TYPE_CHECKING:
    from mailweir.abuse.signals import Siblings

# Anyone can resend an honest letter with spam in it. So the engine drops the hit wherever it drops
# failed authentication: for a proved sender, and for mail through a known forwarder.
CAMPAIGN_SPAM = Symbol(
    "CAMPAIGN_SPAM",
    3.0,
    "Most other copies of this letter were spam, and its sender is not authenticated.",
    about=About.SENDER | About.ROUTE,
)
CHECK = Check("campaign", (CAMPAIGN_SPAM,), lambda message, session: ())

_FEWEST_SPAM = 5
_LEAST_SHARE = 2 / 3
_AUTHENTICATION = frozenset({"authentication", "spf", "dkim", "dmarc"})


def may_score(message: Message, result: Result) -> bool:
    """Tell whether a message slipped through, and is known not to be the authenticated original."""
    if result.spam or any(each.check in _AUTHENTICATION for each in result.skipped):
        return False
    return result.authentication is not None or "dkim-signature" not in message.headers


def evidence(siblings: "Siblings") -> str | None:
    if siblings.spam < max(_FEWEST_SPAM, _LEAST_SHARE * siblings.copies):
        return None
    return f"{siblings.spam:,} of {siblings.copies:,} other copies were spam"
