"""What can be told of a host from its name alone."""

from enum import IntEnum, auto
from functools import cache, lru_cache

from mailweir import data, lazy
from mailweir.memo import Memo
from mailweir.message.hosts import has_known_suffix, is_ip, listed, registered_domain, with_parents

_LETTER_RUNS = lazy.pattern(r"[a-z]{3,}")
_LETTER_DIGIT_CHANGES = lazy.pattern(r"[a-z]\d|\d[a-z]")
# RFC 2606, RFC 6762 and custom: names that an honest machine has at home.
_PRIVATE_SUFFIXES = frozenset(
    "corp example home internal intranet invalid lan local localdomain localhost test".split()
)
_PRIVATE_ADDRESS = lazy.pattern(r"(?:10|127|192\.168|172\.(?:1[6-9]|2\d|3[01]))\.|::1$|f[cde]")
_ADDRESS_IN_NAME = lazy.pattern(r"(?<!\d)(?:\d{1,3}[.-]){3}\d{1,3}\.")
# Firms write to their customers from an account at these, and link back to it.
_HELP_DESKS = frozenset(
    "atlassian.net force.com freshdesk.com helpscoutapp.com intercom-mail.com qualtrics.com "
    "salesforce.com service-now.com surveymonkey.com zendesk.com zohodesk.com".split()
)
_FREE_LISTS = ("free_sites.txt", "free_files.txt", "free_pages.txt")
_OFFICIAL = lazy.pattern(r"\.(?:gov|mil|gov\.uk|gouv\.fr|bund\.de|gc\.ca)$")
# Second levels that a country's registry runs. Under any other, a firm gives out the names.
_REGISTRY_LEVEL = lazy.pattern(r"(?:[a-z]{2,4}|\w+\.[a-z]{2,3})\.[a-z]{2}")


class Kind(IntEnum):
    OWN = auto()  # Someone's own domain, of which nothing more is known.
    POPULAR = auto()
    FURNITURE = auto()  # Social networks and app stores.
    MAILING_SERVICE = auto()
    SHORTENER = auto()
    FREE_HOST = auto()
    CHEAP = auto()
    IP = auto()
    PRIVATE = auto()
    UNREGISTRABLE = auto()


THROW_AWAY = (Kind.FREE_HOST, Kind.CHEAP, Kind.UNREGISTRABLE, Kind.IP)


@cache
def _listed_kinds() -> dict[str, Kind]:
    """Where lists overlap, the kind that stands first in `Kind` holds."""
    lists = (
        (Kind.FREE_HOST, [row for each in _FREE_LISTS for row in data.rows(each)]),
        (Kind.SHORTENER, data.rows("shorteners.txt")),
        (Kind.MAILING_SERVICE, [*data.rows("link_rewriters.txt"), *_HELP_DESKS]),
        (Kind.FURNITURE, data.rows("furniture_domains.txt")),
    )
    return {domain: kind for kind, domains in lists for domain in domains}


@lru_cache(maxsize=8_192)
def kind_of(host: str) -> Kind:
    if is_ip(host):
        return Kind.PRIVATE if _PRIVATE_ADDRESS.match(host) else Kind.IP
    if _ADDRESS_IN_NAME.search(host):  # A rented machine's default name.
        return Kind.IP
    if kinds := list(filter(None, map(_listed_kinds().get, with_parents(host)))):
        return min(kinds)
    if host.rpartition(".")[2] in _PRIVATE_SUFFIXES:
        return Kind.OWN if host.endswith((".example", ".test")) else Kind.PRIVATE
    if "." not in host or not has_known_suffix(host):
        return Kind.UNREGISTRABLE
    domain = registered_domain(host)
    if "_" in domain:
        return Kind.UNREGISTRABLE
    if domain in data.entries("popular_domains.txt") or _OFFICIAL.search(domain):
        return Kind.POPULAR
    suffix = domain.partition(".")[2]
    if listed(host, data.entries("cheap_suffixes.txt")):
        return Kind.CHEAP
    return Kind.FREE_HOST if "." in suffix and not _REGISTRY_LEVEL.fullmatch(suffix) else Kind.OWN


def _looks_random(name: str) -> bool:
    """Tell whether a label or mailbox was made by a machine: `fjfugunnywe`, `qk7th55nwp`."""
    if len(name) < 6 or "xn--" in name:
        return False
    if len(_LETTER_DIGIT_CHANGES.findall(name)) >= 3:
        return True
    triples = [run[i : i + 3] for run in _LETTER_RUNS.findall(name) for i in range(len(run) - 2)]
    unknown = len(triples) - sum(map(data.entries("name_triples.txt").__contains__, triples))
    return unknown >= 4 and 2 * unknown >= len(triples)


looks_random = Memo(_looks_random, room=200_000, longest=64).__getitem__


def own_name(host: str) -> str:
    """Return the label that the owner chose: `shop` of `mail.shop.co.uk`."""
    return registered_domain(host).partition(".")[0]
