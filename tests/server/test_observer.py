import asyncio
import random

from mailweir.abuse.memory_store import MemoryStore
from mailweir.abuse.sighting import Sighting
from mailweir.abuse.store import HOUR
from mailweir.checks.abuse_settings import AbuseSettings
from mailweir.result import Result
from mailweir.server import log, observer
from mailweir.watching import Stake, Watched

RESULT = Result(2.0, "accept", None, None, (), ())


def sighting(number, letter, spam):
    to = (f"person{number}@example.com",)
    buckets = tuple(range(4 * letter, 4 * letter + 4))
    return Sighting(
        b"%d" % number, to, f"a@{letter}.test", f"{letter}.test", None, "n", buckets, spam
    )


async def story():
    """Return every result and report over some hours of mail."""
    now, chance, told = 0.0, random.Random(1), []
    watcher = observer.Observer(AbuseSettings())
    watcher.store = MemoryStore(lambda: now)
    watcher.store.secret = b"fixed"
    for number in range(1_000):
        now += chance.random() * HOUR / 100
        stake = Stake(3.0, 5.0, "tag") if chance.random() < 0.03 else None
        watched = Watched(sighting(number, chance.randrange(5), spam=not stake), stake)
        told.append(await watcher.observe(RESULT, watched, f"Q{number}", chance.random()))
        if chance.random() < 0.02:
            told.append(await watcher.report())
    return told


def test_counting_in_batches_gives_what_counting_at_once_does(monkeypatch):
    batched = asyncio.run(story())
    assert any(isinstance(each, Result) and each.spam for each in batched)
    monkeypatch.setattr(observer, "_FEW", 0)
    assert asyncio.run(story()) == batched


def test_a_fault_in_a_batch_costs_only_its_own_count(monkeypatch):
    async def count():
        watcher = observer.Observer(AbuseSettings())
        for seen in (Sighting(None, ("",), None, None, None, None), sighting(1, 1, spam=False)):
            assert await watcher.observe(RESULT, Watched(seen), None, 0.01) == RESULT
        return (await watcher.report())["latency"]["scans"]

    faults = []
    monkeypatch.setattr(log, "fault", faults.append)
    assert (asyncio.run(count()), len(faults)) == (1, 1)
