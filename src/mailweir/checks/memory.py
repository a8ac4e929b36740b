"""One correction settles the next message from the same sender, or of the same letter.

Words take many messages to learn, and nothing is learned from them in a language without ham. So a
taught message also leaves marks: keyed digests of its sender's address, if that was proved, and of
its fingerprint. An unproved address leaves none, or a junked forgery would hurt its victim.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from mailweir.brands import BrandTable
from mailweir.checks.base import Review
from mailweir.checks.profile.parties import Parties, parties_of
from mailweir.classifier.counts import HAM, SPAM
from mailweir.classifier.ledger import OPERATOR
from mailweir.classifier.site import SiteModel
from mailweir.message import Message
from mailweir.message.hosts import registered_domain
from mailweir.result import Group, Hit, Result, Symbol
from mailweir.session import Session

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


class Marks(NamedTuple):
    """Stored digests rest on these bytes, so their form must not change."""

    sender: list[bytes]
    letter: list[bytes]
    letter_and_origin: list[bytes]  # A forgery changes the links, and so does not share these.

    def padded(self) -> tuple[bytes, ...]:
        from mailweir.sketches.minhash import BANDS

        groups = zip(self, (1, BANDS, BANDS), strict=True)
        return tuple(mark for marks, size in groups for mark in [*marks, *[b""] * size][:size])


def marks_of(message: Message, parties: Parties, proved: str | None) -> Marks:
    from mailweir.abuse.fingerprint import fingerprint  # An untrained site never needs it.

    letter = [b"letter %d" % key for key in fingerprint(message) or ()]
    hosts = [link.host for link in message.links if not link.hidden]
    hosts += [message.reply_to.host] if message.reply_to else []
    origin = [
        registered_domain(parties.host) if not parties.free_mail else _address(message),
        str(parties.signed_by_sender),
        *sorted({registered_domain(host) for host in hosts}),
        *sorted({each.extension for each in message.attachments if not each.inline}),
    ]
    # Too short for a fingerprint, a text is remembered whole, and only with its origin.
    texts = letter or [" ".join(["text", *message.subject_words, *message.words[:50]]).encode()]
    with_origin = [b"%s %s" % (key, " ".join(origin).encode()) for key in texts]
    return Marks([f"sender {proved}".encode()] if proved else [], letter, with_origin)


def _address(message: Message) -> str:
    return message.sender.address.lower() if message.sender else ""


def build(site: Callable[[], SiteModel], brands: BrandTable) -> Review:
    def review(message: Message, session: Session, so_far: Result) -> Iterator[Hit]:
        model = site()
        if not len(model.ledger.marks):
            return
        parties = parties_of(message, brands)
        marks = marks_of(message, parties, so_far.proved)
        sender, same, similar = (
            _Recalled(model, each, session)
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
            yield sender.as_spam(TAUGHT_SENDER_SPAM, str(so_far.proved))
        if same.spam and not is_brand:
            yield same.as_spam(TAUGHT_LETTER_SPAM, "same text, sender and links")
        elif similar.spam and not (similar.is_cleared or is_brand or parties.hang_together):
            yield similar.as_spam(TAUGHT_LETTER_SPAM, "same text")

    return Review("memory", SYMBOLS, review)


class _Recalled:
    """Who taught the messages that bore some marks."""

    def __init__(self, model: SiteModel, marks: list[bytes], session: Session) -> None:
        found = model.ledger.recall(list(map(model.digest, marks))) if marks else set()
        self.ham = {teacher for label, teacher in found if label == HAM}
        self.spam = {teacher for label, teacher in found if label == SPAM}
        self._model, self._session = model, session

    @property
    def ham_stands(self) -> bool:
        return self._stands(self.ham)

    @property
    def is_cleared(self) -> bool:
        """A word for ham wins a tie, and the operator's or the recipient's wins outright."""
        if any(self._stands({teacher}) for teacher in self.ham):
            return True
        outright = any(self._stands({teacher}) for teacher in self.spam)
        return bool(self.ham) and len(self.ham) >= len(self.spam) and not outright

    def as_spam(self, symbol: Symbol, detail: str) -> Hit:
        return (symbol if self._stands(self.spam) else TAUGHT_BY_ANOTHER).hit(detail)

    def _stands(self, teachers: set[int]) -> bool:
        """One user's word is final for their own mail. For others' it takes a second user."""
        if len(teachers) != 1 or OPERATOR in teachers:
            return bool(teachers)
        name = self._model.teachers[next(iter(teachers))]
        recipients = [each.strip("<>").casefold() for each in self._session.rcpt]
        if not recipients:  # Nothing tells whose mail this is, unless the site has one user.
            return len(self._model.teachers) == 2
        return all(name in (each, each.partition("@")[0]) for each in recipients)
