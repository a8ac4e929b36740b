"""What a message asks for. Banks and carriers ask the same, so it counts when the asker misfits."""

from collections.abc import Iterator

from mailweir.brands import claims
from mailweir.checks.fitted import fitted
from mailweir.checks.profile.domains import THROW_AWAY, Kind
from mailweir.checks.profile.headers import is_malformed_from
from mailweir.checks.profile.parties import Parties
from mailweir.checks.profile.roles import opening_of, together
from mailweir.checks.wording import reports_on_scams
from mailweir.message import Message
from mailweir.message.quotes import is_answer
from mailweir.result import About, Group, Hit

_ASKS = Group("requests", cap=3.5, about=About.BRAND)
_MISFIT = ", and the sender does not fit the text or the links."
ASKS_SIGN_IN = fitted("ASKS_SIGN_IN", 1.5, f"It asks to confirm an account{_MISFIT}", _ASKS)
ASKS_UNDER_THREAT = fitted("ASKS_UNDER_THREAT", 1.5, f"It warns of a loss{_MISFIT}", _ASKS)
ASKS_CLAIM_PRIZE = fitted("ASKS_CLAIM_PRIZE", 1.5, f"It offers a prize{_MISFIT}", _ASKS)
ASKS_PARCEL_FEE = fitted("ASKS_PARCEL_FEE", 1.5, f"It says a parcel is held{_MISFIT}", _ASKS)
ASKS_WALLET = fitted("ASKS_WALLET", 1.5, f"It offers coins or asks for a wallet{_MISFIT}", _ASKS)
ASKS_TO_GAMBLE = fitted("ASKS_TO_GAMBLE", 1.5, f"It offers a casino's bonus{_MISFIT}", _ASKS)
ASKS_TO_INVEST = fitted("ASKS_TO_INVEST", 1.0, f"It offers easy money{_MISFIT}", _ASKS)
ASKS_FOR_WORK = fitted("ASKS_FOR_WORK", 1.5, f"It touts web or sales services{_MISFIT}", _ASKS)
ASKS_IN_HASTE = fitted("ASKS_IN_HASTE", 0.5, f"It allows no time{_MISFIT}", _ASKS)
ASKS_DATING = fitted("ASKS_DATING", 1.5, f"It offers sex or dating{_MISFIT}", _ASKS)
ASKS_CURE = fitted("ASKS_CURE", 1.5, f"It offers a wonder cure{_MISFIT}", _ASKS)
ASKS_AS_AUTHORITY = fitted(
    "ASKS_AS_AUTHORITY", 1.0, f"It speaks for a court or tax{_MISFIT}", _ASKS
)
ASKS_AS_BRAND = fitted(
    "ASKS_AS_BRAND",
    1.5,
    "It asks in the name of a brand that neither sent it nor is linked.",
    _ASKS,
)

# A request is a word of each role, close together. data/requests.txt lists the words.
_REQUESTS = {
    ("confirm", "account"): ASKS_SIGN_IN,
    ("threat", "account"): ASKS_UNDER_THREAT,
    ("win", "prize"): ASKS_CLAIM_PRIZE,
    ("parcel", "stuck"): ASKS_PARCEL_FEE,
    ("coin", "take"): ASKS_WALLET,
    ("gamble", "gamble_offer"): ASKS_TO_GAMBLE,
    ("money", "money_claim"): ASKS_TO_INVEST,
    ("pitch", "pitch_offer"): ASKS_FOR_WORK,
    ("haste", "haste_action"): ASKS_IN_HASTE,
    ("lust", "lust_offer"): ASKS_DATING,
    ("cure", "cure_claim"): ASKS_CURE,
    ("demand", "demand_action"): ASKS_AS_AUTHORITY,
}
_OPENING = 200  # Words of the body: a lure comes to the point.
_MANY_SITES = 8  # A digest of other people's pages. A lure has one place to go.
_BRAND_OPENING = 120  # Characters, where the letterhead is.


def check(message: Message, parties: Parties) -> Iterator[Hit]:
    if not _misfits(message, parties):
        return
    words, places = opening_of(message, _OPENING)
    found = [
        symbol.hit(seen)
        for roles, symbol in _REQUESTS.items()
        if roles[0] in places and (seen := together(words, places, *roles))
    ]
    # Phishing warns of scammers too, so only talk among people is let off.
    if not found or ((is_answer(message) or not message.markup) and reports_on_scams(message)):
        return
    yield from found
    for text in (_name(message), message.subject, message.text[:_BRAND_OPENING]):
        for claim in claims(text, parties.brands):
            brand = claim.brand
            linked = sum(count for host, count in parties.away.items() if brand.publishes_on(host))
            if not brand.sends_from(parties.host) and linked < parties.away.total():
                yield ASKS_AS_BRAND.hit(f"names {brand.name}, sent from {parties.host}")
                return


def _misfits(message: Message, parties: Parties) -> bool:
    if parties.is_throw_away or is_malformed_from(message.headers.raw("from")):
        return True
    if parties.free_mail:  # On a list, people talk of accounts and updates all day.
        return not (parties.discussion and is_answer(message))
    if parties.away_links(*THROW_AWAY, Kind.SHORTENER) > max(
        parties.home_links, parties.away_links(Kind.MAILING_SERVICE)
    ):
        return True
    if not parties.host:  # Nothing says who asks.
        return False
    if parties.borrows_brand:
        return True
    if parties.links_home or len(parties.away) >= _MANY_SITES:
        return not parties.explained
    unknown_sites = parties.away_links(Kind.OWN) > parties.away_links(Kind.MAILING_SERVICE)
    return (unknown_sites and not parties.signed_by_sender) or not parties.explained


def _name(message: Message) -> str:
    return message.sender.name if message.sender else ""
