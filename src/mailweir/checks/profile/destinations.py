"""Where the links lead. One odd link among many says nothing, so most of them must."""

from collections.abc import Iterator

from mailweir import lazy
from mailweir.checks.fitted import fitted
from mailweir.checks.profile.domains import Kind, kind_of, looks_random, own_name
from mailweir.checks.profile.parties import UNKNOWN, Parties
from mailweir.message import Message
from mailweir.message.link_text import shown_address
from mailweir.result import Group, Hit

_WHERE = Group("destinations", cap=4.0)
LINKS_FREE_HOST = fitted(
    "LINKS_FREE_HOST", 1.5, "Most links lead to a host where anyone can publish.", _WHERE
)
LINKS_STORED_PAGE = fitted(
    "LINKS_STORED_PAGE", 2.0, "A link opens a web page kept in a cloud storage bucket.", _WHERE
)
LINKS_SHORTENED = fitted("LINKS_SHORTENED", 1.5, "Most links go through a shortener.", _WHERE)
LINKS_BARE_IP = fitted("LINKS_BARE_IP", 2.5, "Most links lead to a bare IP address.", _WHERE)
LINKS_CHEAP_DOMAIN = fitted(
    "LINKS_CHEAP_DOMAIN", 1.5, "Most links lead under a throw-away suffix, or to no domain.", _WHERE
)
LINKS_RANDOM_DOMAIN = fitted(
    "LINKS_RANDOM_DOMAIN", 1.5, "Most links lead to a domain that looks made by a machine.", _WHERE
)
LINKS_ELSEWHERE = fitted(
    "LINKS_ELSEWHERE",
    1.0,
    "Every button leads to one or two unknown sites that are not the sender's.",
    UNKNOWN,
)
LINKS_AROUND_BORROWED = fitted(
    "LINKS_AROUND_BORROWED",
    2.0,
    "A picture that links to a stranger stands on top of someone else's newsletter.",
    _WHERE,
)
LINK_BORROWS_NAME = fitted(
    "LINK_BORROWS_NAME",
    1.5,
    "A link hides its target behind a famous site's redirector or a false user name.",
    _WHERE,
)

_BY_KIND = (
    (LINKS_FREE_HOST, (Kind.FREE_HOST,)),
    (LINKS_SHORTENED, (Kind.SHORTENER,)),
    (LINKS_BARE_IP, (Kind.IP,)),
    (LINKS_CHEAP_DOMAIN, (Kind.CHEAP, Kind.UNREGISTRABLE)),
)
_BUCKET = lazy.pattern(
    r"(?:storage\.googleapis\.com|amazonaws\.com|core\.windows\.net|digitaloceanspaces\.com|r2\.dev"
    r"|linodeobjects\.com|backblazeb2\.com|appdomain\.cloud|wasabisys\.com|ipfs\.io|dweb\.link)$"
)
_PAGE = lazy.pattern(r"[^?#]*\.html?(?:[?#]|$)|[^#]*+#.")
_USER_NAME = lazy.pattern(r"https?://[^/@]*+@")
_OPEN_REDIRECTOR = lazy.pattern(
    r"(?:^|\.)(?:google\.[a-z.]{2,6}|bing\.com|baidu\.com|translate\.goog|ampproject\.org"
    r"|doubleclick\.net|googleadservices\.com)$"
)


def check(message: Message, parties: Parties) -> Iterator[Hit]:
    away = parties.away
    if not away or parties.links_home:
        return
    half = (away.total() + (0 if parties.is_famous else parties.home_links)) / 2
    for symbol, kinds in _BY_KIND:
        if parties.away_links(*kinds) >= half:
            yield symbol.hit(next(host for host in away if kind_of(host) in kinds))
    unknown = {host for host in away if kind_of(host) not in (Kind.POPULAR, Kind.MAILING_SERVICE)}
    random = [host for host in away if host in unknown and looks_random(own_name(host))]
    if sum(away[host] for host in random) >= half:
        yield LINKS_RANDOM_DOMAIN.hit(random[0])
    # An address that a person wrote out is in plain sight; a button is not.
    buttons = any(not shown_address(each.text) for each in message.links if each.host in unknown)
    has_buttons = buttons and message.markup and message.markup.anchors
    stranger = parties.host and not parties.home_links
    if has_buttons and stranger and len(away) == len(unknown) <= 2:
        yield LINKS_ELSEWHERE.hit(f"from {parties.host}, links to {', '.join(sorted(unknown))}")
    first = message.links[0]
    commonest, count = away.most_common(1)[0]
    on_top = first.host in unknown and not first.text and away[first.host] <= 2
    if stranger and on_top and count >= 4 and not parties.named and message.markup:
        yield LINKS_AROUND_BORROWED.hit(f"{first.host} on top of mail from {commonest}")
    for link in message.links:
        if link.host not in unknown or link.hidden:
            continue
        if _BUCKET.search(link.host) and _PAGE.match(link.url):
            yield LINKS_STORED_PAGE.hit(link.host)
        if _USER_NAME.match(link.url) or _OPEN_REDIRECTOR.search(link.via):
            yield LINK_BORROWS_NAME.hit(f"the real target is {link.host}")
