"""One correction settles the next message from the same sender, or of the same letter.

Words take many messages to learn, and nothing is learned from them in a language without ham. So a
taught message also leaves marks: keyed digests of its sender's address, if that was proved, and of
its fingerprint. An unproved address leaves none, or a junked forgery would hurt its victim.
"""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from mailweir.brands import BrandTable
from mailweir.checks.base import Review
from mailweir.checks.profile.parties import parties_of
from mailweir.message import Message
from mailweir.result import Group, Hit, Result, Symbol
from mailweir.session import Session

if TYPE_CHECKING:
    from mailweir.classifier.site import SiteModel

_SPAM, _HAM = Group("taught_spam", cap=7.5), Group("taught_ham", cap=5.0)
TAUGHT_SENDER_SPAM = Symbol(
    "TAUGHT_SENDER_SPAM", 7.5, "Mail from this proved address was taught as spam only.", _SPAM
)
TAUGHT_LETTER_SPAM = Symbol(
    "TAUGHT_LETTER_SPAM", 7.5, "A copy of this letter was taught as spam.", _SPAM
)
TAUGHT_SENDER_HAM = Symbol(
    "TAUGHT_SENDER_HAM", -5.0, "Mail from this proved address was taught as ham only.", _HAM
)
TAUGHT_LETTER_HAM = Symbol(
    "TAUGHT_LETTER_HAM", -5.0, "This letter, with this sender and links, was taught as ham.", _HAM
)
TAUGHT_BY_ANOTHER = Symbol(
    "TAUGHT_BY_ANOTHER", 1.5, "One other user taught this sender or letter as spam.", _SPAM
)
SYMBOLS = (
    TAUGHT_SENDER_SPAM, TAUGHT_LETTER_SPAM, TAUGHT_BY_ANOTHER, TAUGHT_SENDER_HAM, TAUGHT_LETTER_HAM,
)  # fmt: skip


def build(site: Callable[[], "SiteModel | None"], brands: BrandTable) -> Review:
    def review(message: Message, session: Session, so_far: Result) -> Iterator[Hit]:
        model = site()
        if model is None or not len(model.ledger.marks):
            return
        from mailweir.checks.marks import Recalled, marks_of  # Loads numpy.

        def as_spam(recalled: Recalled, symbol: Symbol, detail: str) -> Hit:
            return (symbol if recalled.spam_stands else TAUGHT_BY_ANOTHER).hit(detail)

        parties = parties_of(message, brands)
        marks = marks_of(message, parties, so_far.proved)
        sender, same, similar = (
            Recalled(model, each, session)
            for each in (marks.sender, marks.letter_and_origin, marks.letter)
        )
        if sender.ham_stands and not sender.spam:
            yield TAUGHT_SENDER_HAM.hit(str(so_far.proved))
        if same.ham_stands and same.is_cleared:
            yield TAUGHT_LETTER_HAM.hit("same text, sender and links")
        if sender.is_cleared or same.is_cleared:
            return
        # A brand relays strangers' invoices and shares under its own address.
        is_brand = so_far.proved and brands.sender_brand(parties.host)
        if sender.spam and not is_brand:
            yield as_spam(sender, TAUGHT_SENDER_SPAM, str(so_far.proved))
        if same.spam and not is_brand:
            yield as_spam(same, TAUGHT_LETTER_SPAM, "same text, sender and links")
        elif similar.spam and not (similar.is_cleared or is_brand or parties.hang_together):
            yield as_spam(similar, TAUGHT_LETTER_SPAM, "same text")

    return Review("memory", SYMBOLS, review)
