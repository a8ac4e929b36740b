"""Mail from outside that claims the recipient's own domain, and cannot prove it."""

from collections.abc import Iterator

from mailweir.checks.inquiry import Inquiry, Remote
from mailweir.message.addresses import first_address
from mailweir.message.hosts import ascii_host, registered_domain
from mailweir.result import About, Hit, Symbol

SELF_SPOOF = Symbol(
    "SELF_SPOOF",
    2.0,  # The site's own forgotten servers earn it too.
    "Unauthenticated mail from outside claims the recipient's own domain.",
    about=About.ROUTE,
)


def check(inquiry: Inquiry) -> Iterator[Hit]:
    verification, headers = inquiry.verification, inquiry.message.headers
    if verification is None or not verification.author:
        return
    hosts = [ascii_host(each.strip("<> ").rpartition("@")[2]) for each in inquiry.session.rcpt]
    if not hosts and (shown := first_address(headers.raw("to"))):
        hosts = [shown.host]
    if registered_domain(verification.author) not in map(registered_domain, hosts):
        return
    if verification.proved() or verification.dmarc().result == "pass":
        return
    # A mailing list sends members their own and their colleagues' posts, under its own envelope.
    if ("list-id" in headers or "list-post" in headers) and any(verification.passed_domains()):
        return
    yield SELF_SPOOF.hit(f"claims {verification.author}, sent by {inquiry.client}")


CHECK = Remote("self_spoof", (SELF_SPOOF,), check)
