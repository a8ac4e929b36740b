"""A site's first month, in which a mailing without precedent may be a monthly newsletter."""

from msgspec import Struct

from mailweir.abuse.acting.account import HISTORY_DAYS, RECIPIENTS, VOLUME, Account, Window
from mailweir.abuse.acting.limits import by_day
from mailweir.abuse.acting.rules import DAY
from mailweir.abuse.store import HOUR

_ANYONE_DAYS = 13
_ENOUGH_MAILERS = 2
_MAILING = 100  # Copies.


class Site(Struct):
    since: float  # When its first outbound mail was seen.
    secret: bytes = b""  # The key for hashing recipients.
    mailers: dict[str, list[str]] = {}  # By `look`: some accounts that have sent a mailing.

    def lacks(self, look: str, account: str) -> bool:
        known = self.mailers.get(look, [])
        return len(known) < _ENOUGH_MAILERS and account not in known

    def note(self, look: str, account: str) -> None:
        if self.lacks(look, account):
            self.mailers.setdefault(look, []).append(account)


def look_of(account: Account, now: float) -> str:
    """Say what the account's mail is like between mailings."""
    days = by_day(account, int(now // HOUR) - 12, HISTORY_DAYS)
    if len(days) < 3:
        return "silent" if len(account.hours) < 3 else "unknown"
    if account.typical_day[VOLUME] >= 30:
        return "steady"
    quiet = [day for day in days if day[VOLUME] < _MAILING]
    copies, new = (sum(day[place] for day in quiet) for place in (VOLUME, RECIPIENTS))
    return "silent" if copies < 5 else "personal" if new < 0.7 * copies else "business"


def deserves_doubt(account: Account, exceeded: Window, site: Site, now: float) -> bool:
    if account.is_tight(now):
        return False
    age, look = now - (account.first_seen or now), look_of(account, now)
    if age > 3 * DAY and not _is_awake(account, now):
        return False
    if look == "steady" or age < 7 * DAY > now - site.since:
        return True
    has_list = any(row.counts[VOLUME] - row.counts[RECIPIENTS] >= _MAILING for row in account.hours)
    if has_list or not _is_brisk(account, exceeded, now):
        return False
    # Where no account of this look has sent a mailing, a hijack is the likelier cause.
    return now - site.since < _ANYONE_DAYS * DAY or not site.lacks(look, "")


def _is_brisk(account: Account, exceeded: Window, now: float) -> bool:
    lately = sum(row.counts[VOLUME] for row in account.since(int(now // HOUR) - 1))
    return exceeded.hours == 2 or lately >= _MAILING


def _is_awake(account: Account, now: float) -> bool:
    """Tell whether it sends mail at about this time of day, or has sent too little to say."""
    earlier = [row for row in account.hours if row.is_history and row.began < now - DAY / 2]
    near = sum((row.number - int(now // HOUR) + 4) % 24 <= 8 for row in earlier)
    return len(earlier) < 25 or near >= 0.02 * len(earlier)
