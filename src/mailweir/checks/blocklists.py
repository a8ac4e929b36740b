"""Ask the DNS lists that the site names about the client and the links (RFC 5782)."""

import re
from collections.abc import Iterator
from functools import partial

import msgspec

from mailweir.auth.networks import parse_ip
from mailweir.brands import BrandTable
from mailweir.checks.base import Finding, Settings
from mailweir.checks.blocklist_presets import GROUPS, PRESETS, Blocklist, Kind, codes
from mailweir.checks.inquiry import Inquiry, Remote
from mailweir.checks.link_hosts import MAX_HOSTS, public_hosts
from mailweir.checks.sender_settings import as_domain
from mailweir.clients.dns import Records, Task, UnansweredError
from mailweir.message.hosts import is_ip, registered_domain
from mailweir.result import Skipped, Symbol

_USUAL_CODES = codes(range(2, 255))


class BlocklistSettings(Settings, frozen=True):
    """One `[[blocklists]]` table: a preset's name, or a name with a zone."""

    name: str
    zone: str | None = None  # With a preset: a mirror, or a paid zone that holds a key.
    kind: Kind = "client"
    codes: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        msgspec.structs.force_setattr(self, "name", self.name.lower())
        if self.zone:
            msgspec.structs.force_setattr(self, "zone", as_domain(self.zone))
        elif self.name not in PRESETS:
            raise ValueError(
                f"there is no preset {self.name!r}. "
                f"Give its zone, or name one of {', '.join(PRESETS)}"
            )
        if not re.fullmatch(r"[a-z0-9][a-z0-9._-]{0,39}", self.name):
            raise ValueError(f"name a list in up to 40 letters, digits and -, not {self.name!r}")
        if self.codes and self.name in PRESETS:
            raise ValueError(f"{self.name!r} has its own codes. Remove these, or rename the list")
        for code in self.codes:
            if str(parse_ip(code)) != code or not code.startswith("127.") or _is_refusal(code):
                raise ValueError(f"{code!r} cannot mean a listing. Write it like '127.0.0.2'")

    def blocklist(self) -> Blocklist:
        if preset := PRESETS.get(self.name):
            return preset._replace(zone=self.zone or preset.zone)
        subject = "the client" if self.kind == "client" else "a link's domain"
        name = f"LISTED_{re.sub('[.-]', '_', self.name.upper())}"
        symbol = Symbol(name, 3.0, f"{self.name} lists {subject}.", GROUPS[self.kind], hard=True)
        listings = ((symbol, self.codes or _USUAL_CODES),)
        return Blocklist(self.name, self.zone or "", self.kind, listings, ("127.0.0.255",))


def _is_refusal(answer: str) -> bool:
    return answer == "127.0.0.1" or answer.startswith("127.255.")


def _subjects(blocklist: Blocklist, table: BrandTable, inquiry: Inquiry) -> list[str]:
    if blocklist.kind == "client":
        return [str(inquiry.client)] if inquiry.is_stranger else []
    hosts = public_hosts(inquiry.message, table) if inquiry.client else []
    domains = dict.fromkeys(map(registered_domain, hosts))
    return [
        each
        for each in domains
        if not is_ip(each) or (blocklist.takes_addresses and ":" not in each)
    ]


def _ask(blocklist: Blocklist, subject: str, inquiry: Inquiry) -> Task[Records]:
    if is_ip(subject) and (address := parse_ip(subject)):  # Sections 2.1 and 2.4.
        subject = address.reverse_pointer.rsplit(".", 2)[0]
    return inquiry.lookups.ask(f"{subject}.{blocklist.zone}", "A")


def start(blocklists: list[Blocklist], table: BrandTable, inquiry: Inquiry) -> None:
    for blocklist in blocklists:
        for subject in _subjects(blocklist, table, inquiry)[:MAX_HOSTS]:
            _ask(blocklist, subject, inquiry)


def check(blocklists: list[Blocklist], table: BrandTable, inquiry: Inquiry) -> Iterator[Finding]:
    for blocklist in blocklists:
        subjects = _subjects(blocklist, table, inquiry)
        troubles = set()
        if len(subjects) > MAX_HOSTS:
            troubles.add(f"asked about the first {MAX_HOSTS} of {len(subjects)} domains")
        for subject in subjects[:MAX_HOSTS]:
            try:
                answers = _ask(blocklist, subject, inquiry).result()
                if blocklist.kind == "client" and answers and inquiry.is_forwarded:
                    continue
            except UnansweredError as error:
                troubles.add(str(error))
                continue
            if refused := [
                each for each in answers if _is_refusal(each) or each in blocklist.refusals
            ]:
                troubles.add(f"the list refused the query ({refused[0]})")
                continue
            for symbol, listing in blocklist.listings:
                if found := [each for each in answers if each in listing]:
                    yield symbol.hit(f"{subject} is on {blocklist.name} ({found[0]})")
        for trouble in sorted(troubles):
            yield Skipped("blocklists", f"{blocklist.name}: {trouble}")


def build(settings: tuple[BlocklistSettings, ...], table: BrandTable) -> Remote:
    chosen = [each.blocklist() for each in settings]
    known = [*PRESETS.values(), *chosen]
    symbols = dict.fromkeys(symbol for each in known for symbol, _ in each.listings)
    return Remote(
        "blocklists", tuple(symbols), partial(check, chosen, table), partial(start, chosen, table)
    )
