"""The letter from a stranger with a fortune to share. It has no link: it wants an answer."""

from collections.abc import Iterator

from mailweir import lazy
from mailweir.brands.table import is_free_mail
from mailweir.checks.fitted import fitted
from mailweir.checks.profile.parties import Parties
from mailweir.checks.profile.roles import opening_of, together
from mailweir.checks.wording import reports_on_scams
from mailweir.message import Message
from mailweir.message.quotes import above_earlier_message, is_answer
from mailweir.result import Group, Hit

_FEE = Group("advance_fee", cap=4.9)
FEE_LARGE_SUM = fitted("FEE_LARGE_SUM", 1.5, "A letter without links offers millions.", _FEE)
FEE_STORY = fitted(
    "FEE_STORY", 2.0, "It tells of beneficiaries, estates, consignments or donations.", _FEE
)
FEE_WANTS_DETAILS = fitted(
    "FEE_WANTS_DETAILS", 1.5, "It asks for a list of personal details.", _FEE
)
FEE_GREETS_STRANGER = fitted(
    "FEE_GREETS_STRANGER", 1.0, "It greets a friend or beneficiary whom it cannot name.", _FEE
)
FEE_WRITE_ELSEWHERE = fitted(
    "FEE_WRITE_ELSEWHERE", 1.0, "It asks for an answer at another free mailbox.", _FEE
)
FEE_VAGUE_PROPOSAL = fitted(
    "FEE_VAGUE_PROPOSAL", 1.0, "It asks for an answer to a proposal that it barely names.", _FEE
)

_OFFERS = (FEE_LARGE_SUM.name, FEE_STORY.name, FEE_VAGUE_PROPOSAL.name)
_MOST_LINKS = 2
_MOST_WORDS, _MOST_TEXT = 800, 6_000
_LARGE_SUM = lazy.pattern(
    r"(?:[$€£]|usd|eur|gbp)\W{0,3}\d{1,3}"
    r"(?:(?:[., ]\d{3}){2}|(?:[.,]\d{1,3})? ?m(?:il|\b)|[.,][05]00[.,]00)"
    r"|mil(?:lion|hões|lones|joen|ioni)\w* (?:\w+ ){0,7}(?:d[oó]l+ar|euro|pound|usd)"
)
_CONTACT = lazy.pattern(r"(?:mail|contact|write|reply|kontakt|contato)[^@]{0,60}@([\w.-]{4,40}\w)")
_GREETING = 12  # Words, of the subject or the text.
_LEAST_STORY, _LEAST_DETAILS, _DETAILS_WITHIN = 3, 3, 20


def check(message: Message, parties: Parties) -> Iterator[Hit]:
    if parties.home_links + parties.away.total() > _MOST_LINKS:
        return
    found = list(_signs(message))
    # Each sign alone is ordinary: people write of money, of wills and to "Dear Sir".
    offers = any(hit.name in _OFFERS for hit in found)
    if offers and len(found) > 1 and not (is_answer(message) and reports_on_scams(message)):
        yield from found


def _signs(message: Message) -> Iterator[Hit]:
    start = min(len(message.subject_words), _MOST_WORDS)
    words, places = opening_of(message, _MOST_WORDS)
    text = above_earlier_message(message.text[:_MOST_TEXT], message).lower()
    if large := _LARGE_SUM.search(text):
        yield FEE_LARGE_SUM.hit(large[0])
    story = list(dict.fromkeys(words[place][:6] for place in places["story"]))
    if len(story) >= _LEAST_STORY:
        yield FEE_STORY.hit(", ".join(dict.fromkeys(words[place] for place in places["story"])))
    details = places["detail"]
    for first, last in zip(details, details[_LEAST_DETAILS - 1 :], strict=False):
        listed = dict.fromkeys(words[place] for place in details if first <= place <= last)
        if last - first <= _DETAILS_WITHIN and len(listed) >= _LEAST_DETAILS:
            yield FEE_WANTS_DETAILS.hit(", ".join(listed))
            break
    if greeted := [words[place] for place in places["stranger"] if place < start + _GREETING]:
        yield FEE_GREETS_STRANGER.hit(greeted[0])
    own = message.sender.address.lower() if message.sender else ""
    for contact in _CONTACT.finditer(text) if "@" in text else ():
        if is_free_mail(contact[1]) and not (own and contact[0].endswith(own)):
            yield FEE_WRITE_ELSEWHERE.hit(contact[1])
            break
    if seen := together(words, places, "proposal", "proposal_answer"):
        yield FEE_VAGUE_PROPOSAL.hit(seen)
