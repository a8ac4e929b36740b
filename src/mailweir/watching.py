"""Scan a message for someone who also counts it: the server, or an application with a Redis."""

import secrets
import time
from dataclasses import replace
from typing import Any

from msgspec import Struct

from mailweir.abuse import redis_commands
from mailweir.abuse.fingerprint import fingerprint
from mailweir.abuse.sighting import Sighting, account_of, sighting_of
from mailweir.abuse.signals import Counting, Siblings
from mailweir.abuse.store import StoreError
from mailweir.checks import campaign
from mailweir.config import Config
from mailweir.errors import describe
from mailweir.result import Action, Result, Skipped
from mailweir.scanner import Judgement, Scanner
from mailweir.session import Session


class Stake(Struct, frozen=True, array_like=True):
    """What the engine makes of a message if its campaign proves to be spam."""

    points: float
    score: float
    action: Action


class Watched(Struct, frozen=True, array_like=True):
    sighting: Sighting
    stake: Stake | None = None  # None if its siblings cannot count against it.

    def settle(self, result: Result, siblings: Siblings) -> Result:
        if self.stake is None or (detail := campaign.evidence(siblings)) is None:
            return result
        hits = [*result.hits, campaign.CAMPAIGN_SPAM.hit(detail, self.stake.points)]
        hits.sort(key=lambda hit: -hit.points)
        return replace(result, score=self.stake.score, action=self.stake.action, hits=tuple(hits))


def scan_and_watch(scanner: Scanner, raw: bytes, session: Session) -> tuple[Result, Watched]:
    """Return the result on the message's own evidence, and what there is to count."""
    result, judgement = scanner.examine(raw, session)
    if judgement is None:
        return result, unread(raw, session, scanner.config)
    try:
        return result, _watch(scanner, judgement, result)
    except Exception as error:
        return uncounted(result, describe(error)), unread(raw, session, scanner.config)


def unread(raw: bytes, session: Session, config: Config) -> Watched:
    """A message that could not be read has no campaign, but has a sender and recipients."""
    return Watched(sighting_of(raw, session, _account(session, config)))


def uncounted(result: Result, reason: str) -> Result:
    return replace(result, skipped=(*result.skipped, Skipped(campaign.CHECK.name, reason)))


def _watch(scanner: Scanner, judgement: Judgement, result: Result) -> Watched:
    message, session, config = judgement.message, judgement.session, scanner.config
    buckets = fingerprint(message, config.abuse.fingerprint)
    sighting = sighting_of(message, session, _account(session, config), buckets, result.spam)
    # Unrelated letters share SimHash's buckets, so those must not cost anyone points.
    scoring = config.is_on(campaign.CHECK) and config.abuse.fingerprint == "minhash"
    if not (buckets and scoring and campaign.may_score(message, result)):
        return Watched(sighting)
    symbol = campaign.CAMPAIGN_SPAM
    worse = scanner.with_hit(judgement, symbol.hit(""))
    stakes = (
        Stake(h.points, worse.score, worse.action) for h in worse.hits if h.name == symbol.name
    )
    return Watched(sighting, next(stakes, None))


def _account(session: Session, config: Config) -> str | None:
    outbound = config.senders.is_internal(session)
    return account_of(session, config.abuse.default_domain) if outbound else None


class Queued:
    """A scan whose counting waits in a pipeline. `result` is on the message's own evidence."""

    def __init__(self, result: Result, watched: Watched, counting: Counting, start: int) -> None:
        self.result, self._watched, self._counting = result, watched, counting
        self.places = slice(start, start + len(counting.updates))  # Of our replies.

    def finish(self, replies: list[object]) -> Result:
        """Return the final result, given all the replies of the pipeline."""
        try:
            counts = redis_commands.counts_in(replies[self.places])
        except StoreError as error:
            return uncounted(self.result, str(error))
        return self._watched.settle(self.result, self._counting.siblings(counts))


def queue_scan(
    pipeline: Any,
    scanner: Scanner,
    secret: bytes,
    raw: bytes,
    session: Session,
    queue_id: str | None = None,
) -> Queued:
    """Scan a message, and add the commands that count it to a redis-py pipeline of any kind."""
    result, watched = scan_and_watch(scanner, raw, session)
    counting = Counting(watched.sighting, secret, queue_id)
    queued = Queued(result, watched, counting, len(pipeline))
    now = time.time()
    for update in counting.updates:
        pipeline.execute_command(*redis_commands.update_command(update, now))
    return queued


def shared_secret(client: Any, held: bytes | None = None) -> bytes:
    """Return the servers' key for hashing ids, through a blocking redis-py client.

    If Redis has none, `held` or a new one becomes it.
    """
    command = redis_commands.secret_command(held or secrets.token_hex(16).encode())
    return redis_commands.secret_in(client.execute_command(*command))
