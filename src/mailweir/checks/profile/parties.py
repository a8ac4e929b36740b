"""Who a message says it is from, who signed it and where its links lead, worked out once."""

import re
from collections import Counter

from msgspec import Struct

from mailweir import lazy
from mailweir.brands import BrandTable, claims
from mailweir.brands.names import service_words
from mailweir.brands.spelling import plain
from mailweir.brands.table import is_free_mail
from mailweir.checks.profile.domains import THROW_AWAY, Kind, kind_of, own_name
from mailweir.message import Message
from mailweir.message.hosts import registered_domain
from mailweir.result import About, Group

# All that a small or careless sender earns merely by being so.
UNKNOWN = Group("unknown_sender", cap=3.5, about=About.SENDER)

_SIGNING_DOMAIN = re.compile(rb"(?:^|;)\s*+d\s*+=\s*+([\w.-]{1,253})")
_LIST_ADDRESS = re.compile(rb"@([\w.-]{1,253})")
_NAME_PARTS = lazy.pattern(r"[a-z]{4,}")
# Added to a firm's name to make its mailing domain, and so no sign of kinship.
_FILLERS = frozenset(
    """
    account click cloud email emails group info link links mail mailer mailing mails marketing news
    newsletter notify online secure service services shop store support track updates
    """.split()
)
_MOST_SIGNATURES = 10
_KINDS = max(Kind) + 1
_NOWHERE = (Kind.FURNITURE, Kind.PRIVATE)
_WORD = re.compile(r"[^\W\d_]+")
_TEXT_SEARCHED = 3_000  # Characters at each end: a firm names itself at the top or in the footer.


class Parties(Struct, frozen=True):
    brands: BrandTable
    host: str  # Of the address in From; empty if there is none.
    kind: Kind | None  # Of that host.
    free_mail: bool
    signers: list[str]  # As the signatures claim. Nothing is verified here.
    signed_by_sender: bool
    home_links: int  # Distinct addresses on the sender's own sites.
    away: Counter[str]  # The same for every other host, less furniture.
    away_by_kind: list[int]  # Indexed by `Kind`.
    discussion: bool  # It came through a list whose members post.
    borrows_brand: bool  # The name claims a brand that the address is not known to belong to.
    named: bool  # The address fits the name shown with it.
    explained: bool  # That, or the text names the address's domain.
    is_famous: bool
    name_words: list[str]  # Of the sender's name, in plain letters.

    @property
    def links_home(self) -> bool:
        # A forgery keeps its victim's footer links, and changes the one that matters.
        if self.is_famous and not self.signed_by_sender and self.away_links(*THROW_AWAY):
            return False
        return self.home_links > 0 and 2 * self.home_links >= self.away_links()

    @property
    def is_throw_away(self) -> bool:
        # Young shops do buy .shop and .store, under their own name.
        at_home = self.kind is Kind.CHEAP and self.named and self.signed_by_sender
        return self.kind in THROW_AWAY and not at_home

    @property
    def hang_together(self) -> bool:
        """Tell whether the message leads nowhere but to the domain that it claims."""
        if self.free_mail or self.kind not in (Kind.OWN, Kind.POPULAR, Kind.FURNITURE):
            return False
        if self.signed_by_sender:
            return not self.away_links(*THROW_AWAY) and (self.links_home or not self.away_links())
        # One link to a stranger is all that a forgery needs, however many real ones it copied.
        return self.home_links > 0 and all(kind_of(host) is Kind.POPULAR for host in self.away)

    def away_links(self, *kinds: Kind) -> int:
        """Count the links away to hosts of these kinds, or to any but a mailing service's."""
        if kinds:
            return sum(map(self.away_by_kind.__getitem__, kinds))
        return sum(self.away_by_kind) - self.away_by_kind[Kind.MAILING_SERVICE]


def parties_of(message: Message, brands: BrandTable) -> Parties:
    parties: Parties | None = message.worked_out.get((Parties, brands))
    if parties is None:
        parties = message.worked_out[Parties, brands] = _parties(message, brands)
    return parties


def _parties(message: Message, brands: BrandTable) -> Parties:
    host = message.sender.host if message.sender else ""
    free_mail = is_free_mail(host)
    signatures = message.headers.raw_all("dkim-signature")[:_MOST_SIGNATURES]
    signers = [d[1].decode().lower() for d in map(_SIGNING_DOMAIN.search, signatures) if d]
    signed = any(related(signer, host, brands) for signer in signers)
    headers = message.headers
    # Anyone can add a list's headers, so they excuse only what a list does to a message.
    list_address = _LIST_ADDRESS.search(headers.raw("list-post") + headers.raw("mailing-list"))
    list_domain = registered_domain(list_address[1].decode().lower()) if list_address else ""
    home_links = 0
    away: Counter[str] = Counter()
    away_by_kind = [0] * _KINDS
    for target, count in _followed(message).items():
        if not free_mail and _is_home(target, host, signed, brands):
            home_links += count
        elif (leads_to := kind_of(target)) not in _NOWHERE:
            is_footer = list_domain and registered_domain(target) == list_domain
            if not is_footer or leads_to in THROW_AWAY:
                away[target] = count
                away_by_kind[leads_to] += count
    discussion = bool(list_domain)
    kind = kind_of(host) if host else None
    claimed = claims(message.sender.name, brands) if message.sender else ()
    own = any(c.brand.sends_from(host) or c.brand.may_be_regional(host) for c in claimed)
    # A reseller names the brand beside itself, and links to its own shop.
    borrows = not own and any(each.whole or not home_links for each in claimed)
    words = list(map(plain, _WORD.findall(message.sender.name[:200]))) if message.sender else []
    named = message.sender is not None and _fits_name(words, message.sender.address, host)
    # An invoicing service sends in its customer's name, and passes the replies on.
    explained = named or _is_mentioned(host, message) or _is_customer(words, message)
    return Parties(
        brands,
        host,
        kind,
        free_mail,
        signers,
        signed,
        home_links,
        away,
        away_by_kind,
        discussion,
        borrows,
        named,
        explained,
        kind is Kind.POPULAR or brands.sender_brand(host) is not None,
        words,
    )


def _fits_name(words: list[str], address: str, host: str) -> bool:
    if not words:
        return False
    # At a help desk or a mailing service, the customer's name is in the subdomain.
    is_tenant = bool(host) and kind_of(host) is Kind.MAILING_SERVICE
    domain = plain(host if is_tenant else own_name(host))
    mailbox = plain(address.rpartition("@")[0])
    telling = [word for word in words if len(word) > 2 and word not in service_words()]
    # A person writes from an employer's domain under a mailbox made of their own name.
    if any(word in domain or (word[:5] in mailbox and len(words) > 1) for word in telling):
        return True
    initials = "".join(word[:1] for word in words)
    whole = "".join(words)
    return len(words) > 1 and (
        domain.startswith(initials) or mailbox == initials or (len(domain) > 2 and domain in whole)
    )


def _is_customer(words: list[str], message: Message) -> bool:
    if message.reply_to is None or not message.reply_to.host:
        return False
    host = message.reply_to.host
    return not is_free_mail(host) and _fits_name(words, "", host)


def _is_mentioned(host: str, message: Message) -> bool:
    text = message.text
    if len(text) > 2 * _TEXT_SEARCHED:
        text = text[:_TEXT_SEARCHED] + text[-_TEXT_SEARCHED:]
    name = message.sender.name if message.sender else ""
    written, domain = f"{name}{message.subject}{text}".lower(), plain(own_name(host))
    return domain in written or domain in written.replace(" ", "").replace("-", "")


def _followed(message: Message) -> dict[str, int]:
    """Count the distinct addresses that a reader can follow, by the host where they end."""
    redirectors = {link.via for link in message.links}
    # If we found none to be seen, the styles may have fooled us and not the reader.
    links = [link for link in message.links if not link.hidden] or message.links
    counts: dict[str, int] = {}
    for host, _ in dict.fromkeys([(link.host, link.url) for link in links]):
        if host not in redirectors or _is_own_host(host):
            counts[host] = counts.get(host, 0) + 1
    return counts


def _is_own_host(host: str) -> bool:
    # Anyone can append "?url=https://famous.example" to an address of their own.
    return kind_of(host) not in (Kind.POPULAR, Kind.MAILING_SERVICE, Kind.FURNITURE)


def _is_home(target: str, host: str, signed: bool, brands: BrandTable) -> bool:
    if not related(target, host, brands):
        return _is_tenancy(target, host, brands)
    # A forger of bank.example links to bank-secure.example; the bank itself signs its mail.
    return signed or own_name(target) == own_name(host) or brands.sender_brand(host) is not None


def _is_tenancy(target: str, host: str, brands: BrandTable) -> bool:
    """A small firm's portal runs at its supplier's: firm.supplier.example. A brand's does not."""
    label = target.partition(".")[0]
    if not (len(label) > 4 and label not in _FILLERS and own_name(host).startswith(label)):
        return False
    is_small = kind_of(host) is Kind.OWN and brands.sender_brand(host) is None
    return is_small and kind_of(target) in (Kind.OWN, Kind.POPULAR)


def related(first: str, second: str, brands: BrandTable) -> bool:
    """Tell whether two hosts seem to have one owner: shop.example and mail.shop-news.example."""
    if not first or not second:
        return False
    if registered_domain(first) == registered_domain(second):
        return True
    if brand := brands.sender_brand(second):
        # A brand's name in a stranger's domain is no kinship.
        return brand.publishes_on(first) or brand.may_be_regional(first)
    one, other = own_name(first), own_name(second)
    if one == other:
        return True
    akin = _is_named_in(one, other) or _is_named_in(other, one)
    return akin and Kind.FREE_HOST not in (kind_of(first), kind_of(second))


def _is_named_in(name: str, other: str) -> bool:
    other = other.replace("-", "")
    return any(part in other for part in _NAME_PARTS.findall(name) if part not in _FILLERS)
