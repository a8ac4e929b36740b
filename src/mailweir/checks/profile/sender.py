"""An identity that does not hang together."""

from collections.abc import Iterator

from mailweir import lazy
from mailweir.brands.names import service_words
from mailweir.brands.table import is_free_mail
from mailweir.checks.fitted import fitted
from mailweir.checks.profile.domains import Kind, kind_of, looks_random, own_name
from mailweir.checks.profile.parties import UNKNOWN, Parties, related
from mailweir.message import Address, Message
from mailweir.message.hosts import registered_domain
from mailweir.message.quotes import is_answer
from mailweir.result import About, Group, Hit

_ADDRESS = Group("sender_address", cap=4.0, about=About.SENDER)
FROM_NO_DOMAIN = fitted(
    "FROM_NO_DOMAIN", 2.5, "The sender's address is at a name that nobody can register.", _ADDRESS
)
FROM_RANDOM_DOMAIN = fitted(
    "FROM_RANDOM_DOMAIN", 2.0, "The sender's domain looks made by a machine.", _ADDRESS
)
FROM_RANDOM_MAILBOX = fitted(
    "FROM_RANDOM_MAILBOX", 1.0, "The sender's mailbox looks made by a machine.", _ADDRESS
)
FROM_CHEAP_DOMAIN = fitted(
    "FROM_CHEAP_DOMAIN", 1.5, "The sender's domain is under a throw-away suffix.", UNKNOWN
)
FROM_FREE_HOST = fitted(
    "FROM_FREE_HOST", 2.0, "The sender's domain is a hosting account's default one.", _ADDRESS
)

_IDENTITY = Group("sender_identity", cap=4.0, about=About.SENDER)
FROM_UNEXPLAINED = fitted(
    "FROM_UNEXPLAINED",
    1.5,
    "Nothing in the name, text or links has to do with the sender's domain.",
    UNKNOWN,
)
FROM_FRONT_DOMAIN = fitted(
    "FROM_FRONT_DOMAIN",
    1.5,
    "The sender's domain carries the few links, and is not who the mail speaks for.",
    UNKNOWN,
)
FROM_NAME_UNRELATED = fitted(
    "FROM_NAME_UNRELATED", 0.5, "No word of the sender's name is in the address.", UNKNOWN
)
FROM_FAMOUS_LINKS_AWAY = fitted(
    "FROM_FAMOUS_LINKS_AWAY",
    2.0,
    "The sender claims a well-known domain, and the links lead to unknown ones.",
    _IDENTITY,
)
FROM_FREE_MAIL_AS_FIRM = fitted(
    "FROM_FREE_MAIL_AS_FIRM", 1.0, "A free mailbox writes as a department or a shop.", _IDENTITY
)
FROM_NAME_OF_DEPARTMENT = fitted(
    "FROM_NAME_OF_DEPARTMENT", 1.0, "The name is a department's, of no firm.", UNKNOWN
)
SIGNED_BY_STRANGER = fitted(
    "SIGNED_BY_STRANGER",
    1.0,
    "Only a domain that is neither the sender nor a mailing service signed.",
    _IDENTITY,
)
REPLY_TO_FREE_MAIL = fitted(
    "REPLY_TO_FREE_MAIL", 1.5, "Replies go to a free mailbox that is not the sender's.", _IDENTITY
)
REPLY_TO_STRANGER = fitted(
    "REPLY_TO_STRANGER", 0.5, "Replies go to a domain that appears nowhere else.", UNKNOWN
)

# Programs on a machine that has no domain write to its owner under these names.
_SYSTEM_MAILBOXES = frozenset(
    "admin apache backup cron daemon logwatch mail mailer-daemon nagios nobody postmaster root "
    "www-data zabbix".split()
)
_TENANT_DOMAINS = (".onmicrosoft.com", ".gappssmtp.com")
_SERIAL = lazy.pattern(r"\d{4}")
_MANY_LINKS = 8


def check(message: Message, parties: Parties) -> Iterator[Hit]:
    sender = message.sender
    if sender and parties.host:
        yield from _address(sender, parties)
        yield from _identity(message, sender, parties)
    elif sender and sender.address:
        yield FROM_NO_DOMAIN.hit(sender.address)
    # A list signs and redirects the replies, whoever wrote.
    if message.reply_to and message.reply_to.host and not parties.discussion:
        yield from _reply_to(message, message.reply_to, parties)


def _address(sender: Address, parties: Parties) -> Iterator[Hit]:
    host, kind = parties.host, parties.kind
    mailbox = sender.address.rpartition("@")[0].lower()
    if kind is Kind.UNREGISTRABLE and mailbox not in _SYSTEM_MAILBOXES:
        yield FROM_NO_DOMAIN.hit(host)
    if kind is Kind.CHEAP and not parties.free_mail:
        yield FROM_CHEAP_DOMAIN.hit(host)
    if (kind is Kind.FREE_HOST and not parties.free_mail) or host.endswith(_TENANT_DOMAINS):
        yield FROM_FREE_HOST.hit(host)
    unknown = kind not in (Kind.POPULAR, Kind.MAILING_SERVICE) and not parties.free_mail
    # Mailing services give each customer a coded subdomain.
    labels = [own_name(host)] if parties.explained else host.split(".")[:-1]
    if unknown and any(map(looks_random, labels)):
        yield FROM_RANDOM_DOMAIN.hit(host)
    # Ticket systems and lists number their addresses after a plus sign.
    mailbox = mailbox.partition("+")[0]
    if looks_random(mailbox) or (not parties.free_mail and _SERIAL.search(mailbox)):
        yield FROM_RANDOM_MAILBOX.hit(sender.address)


def _identity(message: Message, sender: Address, parties: Parties) -> Iterator[Hit]:
    host = parties.host
    words = parties.name_words
    department = [word in service_words() for word in words]
    if sender.address.partition("@")[0].lower() in _SYSTEM_MAILBOXES and not parties.away:
        return
    # With links, FROM_UNEXPLAINED has the same cause.
    alone = parties.free_mail or not parties.away
    if alone and len(words) > 1 and sender.name.isascii() and not parties.named:
        yield FROM_NAME_UNRELATED.hit(f"{sender.name} is not in {sender.address}")
    if parties.free_mail:
        if any(department):
            yield FROM_FREE_MAIL_AS_FIRM.hit(f"{sender.name} at {host}")
        elif (
            message.markup
            and message.markup.image_hosts
            and parties.away_links()
            and not (is_answer(message) or parties.away_links(Kind.MAILING_SERVICE))
        ):
            yield FROM_FREE_MAIL_AS_FIRM.hit(f"a designed mailing from {host}")
        return
    signers = [each for each in parties.signers if kind_of(each) is not Kind.MAILING_SERVICE]
    # Microsoft and Google sign for a customer who has no key, under the customer's tenant name.
    strangers = [s for s in signers if not _is_tenant_of(s, host) and not parties.discussion]
    if strangers and len(strangers) == len(signers) and not parties.signed_by_sender:
        yield SIGNED_BY_STRANGER.hit(f"from {host}, signed by {strangers[0]}")
    if parties.kind is Kind.MAILING_SERVICE:
        return
    famous = parties.is_famous
    unknown = parties.away_links() - parties.away_links(Kind.POPULAR)
    designed = message.markup and unknown and not parties.links_home
    if famous and designed and len(parties.away) < _MANY_LINKS and not parties.signed_by_sender:
        target = parties.away.most_common(1)[0][0]
        yield FROM_FAMOUS_LINKS_AWAY.hit(f"from {host}, links to {target}")
    if parties.explained:
        return
    if parties.home_links:
        # An address written out in plain text hides nothing.
        if (
            message.markup
            and not famous
            and parties.home_links + parties.away.total() < _MANY_LINKS
        ):
            yield FROM_FRONT_DOMAIN.hit(f"nothing but the links has {registered_domain(host)}")
    elif parties.away:
        yield FROM_UNEXPLAINED.hit(f"nothing mentions {registered_domain(host)}")
    if words and all(department) and not famous:
        yield FROM_NAME_OF_DEPARTMENT.hit(f"{sender.name} at {host}")


def _is_tenant_of(signer: str, host: str) -> bool:
    return signer.endswith(_TENANT_DOMAINS) and own_name(host)[:4] in signer


def _reply_to(message: Message, reply_to: Address, parties: Parties) -> Iterator[Hit]:
    sender = message.sender
    if sender and sender.address.lower() == reply_to.address.lower():
        return
    if is_free_mail(reply_to.host):
        # A mailing service or a web form sends for someone, and passes the replies on.
        if sender and parties.host and parties.kind is not Kind.MAILING_SERVICE:
            yield REPLY_TO_FREE_MAIL.hit(f"from {parties.host}, replies to {reply_to.host}")
        return
    others = (parties.host, *parties.signers, *parties.away)
    if parties.host and not any(related(reply_to.host, each, parties.brands) for each in others):
        yield REPLY_TO_STRANGER.hit(f"from {parties.host}, replies to {reply_to.host}")
