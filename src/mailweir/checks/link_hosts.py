"""Which of a message's link hosts are worth a question to a third party."""

from mailweir.auth.networks import PRIVATE, is_within, parse_ip
from mailweir.brands import BrandTable
from mailweir.message import Message
from mailweir.message.hosts import is_ip, listed, registered_domain

MAX_HOSTS = 20  # For each list.

_INTERNAL = ("local", "localhost", "internal", "intranet", "lan", "corp", "home", "home.arpa")


def public_hosts(message: Message, table: BrandTable) -> list[str]:
    """Return them so that padding comes last: hidden links, and further hosts of one domain."""
    hosts = dict.fromkeys(link.host for link in sorted(message.links, key=lambda link: link.hidden))
    first: dict[str, str] = {}
    further = []
    for host in hosts:
        if not _is_public(host) or any(each.publishes_on(host) for each in table.operators(host)):
            continue
        if first.setdefault(registered_domain(host), host) != host:
            further.append(host)
    return [*first.values(), *further]


def _is_public(host: str) -> bool:
    if is_ip(host):
        return not is_within(parse_ip(host), PRIVATE)
    return "." in host and not listed(host, _INTERNAL)
