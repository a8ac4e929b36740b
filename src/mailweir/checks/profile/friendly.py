"""Facts that speak for a message. A spammer can forge each, so together they take off little."""

from collections.abc import Iterator

from mailweir import lazy
from mailweir.checks.fitted import fitted
from mailweir.checks.profile.domains import THROW_AWAY, Kind
from mailweir.checks.profile.parties import Parties
from mailweir.message import Message
from mailweir.result import About, Group, Hit

_FRIENDLY = Group("friendly", cap=2.0, about=About.LOOKS)
LINKS_HOME = fitted("LINKS_HOME", -1.0, "The links lead to the sender's own site.", _FRIENDLY)
LINKS_MANY = fitted(
    "LINKS_MANY", -0.5, "It has the many distinct links of a shop or a newsletter.", _FRIENDLY
)
SIGNED_BY_SENDER = fitted(
    "SIGNED_BY_SENDER", -0.5, "It bears a signature in the sender's name, unverified.", _FRIENDLY
)
ONE_CLICK_UNSUBSCRIBE = fitted(
    "ONE_CLICK_UNSUBSCRIBE", -0.5, "It is signed, and can be left with one click.", _FRIENDLY
)
IN_CONVERSATION = fitted(
    "IN_CONVERSATION", -1.0, "It answers a message or came through a discussion list.", _FRIENDLY
)

_ANSWER = lazy.pattern(r"(?<!\w)\w{1,3} ?[:：]")  # Re, AW, Odp and the rest.
_MANY_LINKS = 8


def check(message: Message, parties: Parties) -> Iterator[Hit]:
    headers = message.headers
    is_reply = "in-reply-to" in headers and _ANSWER.search(message.subject[:60])
    if parties.discussion or (is_reply and not parties.away_links(*THROW_AWAY)):
        yield IN_CONVERSATION.hit("list headers" if parties.discussion else "a reply")
    if parties.kind in (Kind.FREE_HOST, Kind.UNREGISTRABLE) or parties.free_mail:
        return
    # Spammers sign and link to their own domains too.
    if not parties.explained or parties.borrows_brand:
        return
    if parties.links_home:
        yield LINKS_HOME.hit(parties.host)
    if (many := parties.home_links + parties.away_links(Kind.MAILING_SERVICE)) >= _MANY_LINKS:
        yield LINKS_MANY.hit(f"{many} links")
    if parties.signed_by_sender:
        yield SIGNED_BY_SENDER.hit(parties.host)
    if parties.signers and "list-unsubscribe-post" in headers:
        yield ONE_CLICK_UNSUBSCRIBE.hit("RFC 8058")
