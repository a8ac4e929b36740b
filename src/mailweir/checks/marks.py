"""The marks that a taught message leaves, and who taught the messages that bore them."""

from typing import NamedTuple

from mailweir.abuse.fingerprint import fingerprint
from mailweir.checks.profile.parties import Parties
from mailweir.classifier.counts import HAM, SPAM
from mailweir.classifier.ledger import OPERATOR
from mailweir.classifier.site import SiteModel
from mailweir.message import Message
from mailweir.message.hosts import registered_domain
from mailweir.session import Session
from mailweir.sketches.minhash import BANDS


class Marks(NamedTuple):
    """Stored digests rest on these bytes, so their form must not change."""

    sender: list[bytes]
    letter: list[bytes]
    letter_and_origin: list[bytes]  # A forgery changes the links, and so does not share these.

    def padded(self) -> tuple[bytes, ...]:
        groups = zip(self, (1, BANDS, BANDS), strict=True)
        return tuple(mark for marks, size in groups for mark in [*marks, *[b""] * size][:size])


def marks_of(message: Message, parties: Parties, proved: str | None) -> Marks:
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


class Recalled:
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

    @property
    def spam_stands(self) -> bool:
        return self._stands(self.spam)

    def _stands(self, teachers: set[int]) -> bool:
        """One user's word is final for their own mail. For others' it takes a second user."""
        if len(teachers) != 1 or OPERATOR in teachers:
            return bool(teachers)
        name = self._model.teachers[next(iter(teachers))]
        recipients = [each.strip("<>").casefold() for each in self._session.rcpt]
        if not recipients:  # Nothing tells whose mail this is, unless the site has one user.
            return len(self._model.teachers) == 2
        return all(name in (each, each.partition("@")[0]) for each in recipients)
