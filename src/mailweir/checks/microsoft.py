"""Microsoft's own verdict on mail that its servers send on.

Anyone can write the header, so it counts only from those servers, and never takes points off.
"""

from collections.abc import Iterator

from mailweir.checks.inquiry import Inquiry, Remote
from mailweir.message.hosts import listed
from mailweir.result import Hit, Symbol

MICROSOFT_SPAM = Symbol(
    "MICROSOFT_SPAM", 3.0, "Microsoft's servers sent the message, and marked it as spam."
)

_SENDERS = ("outbound.protection.outlook.com",)
_SPAM_CATEGORIES = frozenset("SPM HSPM OSPM PHSH HPHSH HPHISH MALW".split())
_TENANT_RULES = ("SKS", "SKB", "BLK")  # A customer's own block, not the filter's verdict.


def verdict_in(report: str) -> str | None:
    pairs = (pair.partition(":") for pair in "".join(report.upper().split()).split(";"))
    values = {key: value for key, _, value in pairs}
    if values.get("SFV") in _TENANT_RULES:
        return None
    for key, bad in (("SFV", ("SPM",)), ("CAT", _SPAM_CATEGORIES), ("SCL", tuple("56789"))):
        if values.get(key) in bad:
            return f"{key}:{values[key]}"
    return None


def _verdict(inquiry: Inquiry) -> str | None:
    if not inquiry.is_outside:
        return None
    return verdict_in(inquiry.message.headers.text("x-forefront-antispam-report"))


def start(inquiry: Inquiry) -> object:
    return _verdict(inquiry) and inquiry.client_names


def check(inquiry: Inquiry) -> Iterator[Hit]:
    verdict = _verdict(inquiry)
    if verdict and any(listed(name, _SENDERS) for name in inquiry.client_names.result()):
        yield MICROSOFT_SPAM.hit(verdict)


CHECK = Remote("microsoft", (MICROSOFT_SPAM,), check, start)
