"""What can be told of a host from its name alone."""

import re
from enum import IntEnum, auto
from functools import lru_cache

from mailweir import data
from mailweir.message.hosts import has_known_suffix, is_ip, listed, registered_domain

_LETTER_RUNS = re.compile(r"[a-z]{3,}")
_LETTER_DIGIT_CHANGES = re.compile(r"[a-z]\d|\d[a-z]")
# RFC 2606, RFC 6762 and custom: names that an honest machine has at home.
_PRIVATE_SUFFIXES = frozenset(
    "corp example home internal intranet invalid lan local localdomain localhost test".split()
)
_PRIVATE_ADDRESS = re.compile(r"(?:10|127|192\.168|172\.(?:1[6-9]|2\d|3[01]))\.|::1$|f[cde]")
_ADDRESS_IN_NAME = re.compile(r"(?<!\d)(?:\d{1,3}[.-]){3}\d{1,3}\.")
# Firms write to their customers from an account at these, and link back to it.
_HELP_DESKS = frozenset(
    "atlassian.net force.com freshdesk.com helpscoutapp.com intercom-mail.com qualtrics.com "
    "salesforce.com service-now.com surveymonkey.com zendesk.com zohodesk.com".split()
)
_OFFICIAL = re.compile(r"\.(?:gov|mil|gov\.uk|gouv\.fr|bund\.de|gc\.ca)$")
# Second levels that a country's registry runs. Under any other, a firm gives out the names.
_REGISTRY_LEVEL = re.compile(r"(?:[a-z]{2,4}|\w+\.[a-z]{2,3})\.[a-z]{2}")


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


@lru_cache(maxsize=8_192)
def kind_of(host: str) -> Kind:
    if is_ip(host):
        return Kind.PRIVATE if _PRIVATE_ADDRESS.match(host) else Kind.IP
    if _ADDRESS_IN_NAME.search(host):  # A rented machine's default name.
        return Kind.IP
    if listed(host, data.entries("furniture_domains.txt")):
        return Kind.FURNITURE
    if listed(host, data.entries("link_rewriters.txt")) or listed(host, _HELP_DESKS):
        return Kind.MAILING_SERVICE
    if listed(host, data.entries("shorteners.txt")):
        return Kind.SHORTENER
    if any(listed(host, data.entries(f"free_{what}.txt")) for what in ("sites", "files", "pages")):
        return Kind.FREE_HOST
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


@lru_cache(maxsize=8_192)
def looks_random(name: str) -> bool:
    """Tell whether a label or mailbox was made by a machine: `fjfugunnywe`, `qk7th55nwp`."""
    if len(name) < 6 or "xn--" in name:
        return False
    if len(_LETTER_DIGIT_CHANGES.findall(name)) >= 3:
        return True
    triples = [run[i : i + 3] for run in _LETTER_RUNS.findall(name) for i in range(len(run) - 2)]
    known = data.entries("name_triples.txt")
    unknown = sum(triple not in known for triple in triples)
    return unknown >= 4 and 2 * unknown >= len(triples)


def own_name(host: str) -> str:
    """Return the label that the owner chose: `shop` of `mail.shop.co.uk`."""
    return registered_domain(host).partition(".")[0]
