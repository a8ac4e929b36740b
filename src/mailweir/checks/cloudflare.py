"""Look link hosts up at Cloudflare's filtering resolvers, where 0.0.0.0 means blocked."""

from collections.abc import Iterator
from functools import partial

from mailweir.brands import BrandTable
from mailweir.checks.base import Finding, Settings
from mailweir.checks.blocklist_presets import GROUPS
from mailweir.checks.inquiry import Inquiry, Remote
from mailweir.checks.link_hosts import MAX_HOSTS, public_hosts
from mailweir.clients.dns import UnansweredError, parse_server
from mailweir.message.hosts import is_ip
from mailweir.result import Skipped, Symbol

CLOUDFLARE_MALWARE = Symbol(
    "CLOUDFLARE_MALWARE",
    6.0,
    "Cloudflare blocks a link's host for malware or phishing.",
    GROUPS["link"],
    hard=True,
)
CLOUDFLARE_ADULT = Symbol(
    "CLOUDFLARE_ADULT", 2.0, "Cloudflare blocks a link's host for adult content.", GROUPS["link"]
)

_BLOCKED = "0.0.0.0"


class CloudflareSettings(Settings, frozen=True):
    malware: bool = False
    adult: bool = False
    malware_server: str = "1.1.1.2"
    adult_server: str = "1.1.1.3"

    def __post_init__(self) -> None:
        parse_server(self.malware_server)
        parse_server(self.adult_server)


def _hosts(settings: CloudflareSettings, table: BrandTable, inquiry: Inquiry) -> list[str]:
    if not (inquiry.client and (settings.malware or settings.adult)):
        return []
    return [host for host in public_hosts(inquiry.message, table) if not is_ip(host)]


def start(settings: CloudflareSettings, table: BrandTable, inquiry: Inquiry) -> None:
    for host in _hosts(settings, table, inquiry)[:MAX_HOSTS]:
        # The second server blocks malware too, so adult content is what only it blocks.
        for server in (settings.malware_server, *[settings.adult_server] * settings.adult):
            inquiry.lookups.ask(host, "A", (server,))


def check(settings: CloudflareSettings, table: BrandTable, inquiry: Inquiry) -> Iterator[Finding]:
    def is_blocked(host: str, server: str) -> bool:
        return _BLOCKED in inquiry.lookups.ask(host, "A", (server,)).result()

    hosts = _hosts(settings, table, inquiry)
    troubles = set()
    if len(hosts) > MAX_HOSTS:
        troubles.add(f"asked about the first {MAX_HOSTS} of {len(hosts)} hosts")
    for host in hosts[:MAX_HOSTS]:
        try:
            if is_blocked(host, settings.malware_server):
                if settings.malware:
                    yield CLOUDFLARE_MALWARE.hit(f"link to {host}")
            elif settings.adult and is_blocked(host, settings.adult_server):
                yield CLOUDFLARE_ADULT.hit(f"link to {host}")
        except UnansweredError as error:
            troubles.add(str(error))
    yield from (Skipped("cloudflare", trouble) for trouble in sorted(troubles))


def build(settings: CloudflareSettings, table: BrandTable) -> Remote:
    symbols = (CLOUDFLARE_MALWARE, CLOUDFLARE_ADULT)
    return Remote(
        "cloudflare", symbols, partial(check, settings, table), partial(start, settings, table)
    )
