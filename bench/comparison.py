"""The sample on which mailweir is set beside its peers, and what the peers are taught.

python -m bench.comparison    (only runs the peers; `bench.accuracy` prints the table)
"""

import random

from bench.peers import flagged_by
from training.corpus import Sample, sources, year

PEERS = ("rspamd", "spamassassin")
COMMERCIAL = (
    "ham-fixtures-a", "ham-receipts", "ham-parcels", "ham-brands-fr", "ham-markup-political",
)  # fmt: skip
OTHER_MODERN_SPAM = ("cwl-corpus", "glitchy-archive", "vz-phishing-de")
_MOST_TAUGHT = 600  # Of each source.


def test_sets() -> dict[str, list[Sample]]:
    """Return seeded samples of mail, by the row of the table that they belong to."""
    sets = {"Commercial mail": [], "Other legitimate mail": []}
    for source in sources("measure") + sources("train"):
        samples = list(source.samples())
        if source.name == "phishing-pot":
            sets["Phishing Pot, 2025"] = drawn([s for s in samples if year(s) == 2025], 400)
        elif source.name in OTHER_MODERN_SPAM:
            sets[source.name] = drawn(samples, 200)
        elif source.name in COMMERCIAL:
            sets["Commercial mail"] += drawn(samples, 100)
        elif source.folder.parent.name == "measure" and source.kind != "text":
            sets["Other legitimate mail"] += drawn([s for s in samples if not s.spam], 80)
    return sets


def lessons(test: list[Sample]) -> list[Sample]:
    """Return a seeded sample of `train`, without the messages under test."""
    tested = {sample.name for sample in test}
    return [
        sample
        for source in sources("train")
        for sample in drawn([s for s in source.samples() if s.name not in tested], _MOST_TAUGHT)
    ]


def peer_verdicts(test: list[Sample]) -> dict[str, list[bool]]:
    taught = lessons(test)
    return {
        f"{peer}, {state}": flagged_by(peer, test, samples)
        for peer in PEERS
        for state, samples in (("untrained", []), ("trained", taught))
    }


def drawn(samples: list[Sample], most: int) -> list[Sample]:
    return random.Random(1).sample(samples, min(most, len(samples)))


if __name__ == "__main__":
    peer_verdicts([sample for samples in test_sets().values() for sample in samples])
