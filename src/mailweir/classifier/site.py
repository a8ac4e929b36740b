"""The site's own training: totals, and a ledger of keyed digests.

A message's own features are never stored, because they could be turned back into its text.
"""

import os
from dataclasses import dataclass, field
from functools import cached_property
from hashlib import blake2b
from pathlib import Path
from typing import BinaryIO

import numpy as np

from mailweir.classifier.counts import HAM, SPAM, Counts, Totals
from mailweir.classifier.following import stamp_of
from mailweir.classifier.ledger import ENTRY, Ledger
from mailweir.classifier.model_arrays import read_model, write_model
from mailweir.classifier.model_file import damaged


@dataclass(frozen=True)
class SiteModel:
    secret: bytes = field(default_factory=lambda: os.urandom(16), repr=False)
    counts: Counts = field(default_factory=Counts)
    ledger: Ledger = field(default_factory=Ledger)
    totals: Totals = field(default_factory=dict)
    sizes: Totals = field(default_factory=dict)  # Features of those messages, in all.
    teachers: tuple[str, ...] = ("",)  # The ledger's numbers name these; first is the operator.
    # Each user's part of `counts`, under `teacher << 32 | key`, so that it can be taken back.
    shares: Counts = field(default_factory=Counts)

    @cached_property
    def messages(self) -> tuple[int, int]:
        """How many ham and spam messages stand behind the counts."""
        rows = self.totals.values()
        return int(sum(row[HAM] for row in rows)), int(sum(row[SPAM] for row in rows))

    def digest(self, data: bytes) -> int:
        return int.from_bytes(blake2b(data, key=self.secret, digest_size=8).digest())

    def write(self, file: BinaryIO) -> None:
        heading = {
            "secret": self.secret.hex(),
            "totals": self.totals,
            "sizes": self.sizes,
            "teachers": self.teachers,
        }
        arrays = {
            "keys": self.counts.keys,
            "rows": self.counts.rows,
            "entries": self.ledger.entries.view(np.uint8),
            "marks": self.ledger.marks,
            "marked": self.ledger.marked,
            "share_keys": self.shares.keys,
            "share_rows": self.shares.rows,
        }
        write_model(file, heading, arrays)


def load_site(path: Path, verify: bool = False) -> SiteModel:
    if stamp_of(str(path)) is None:
        return SiteModel()
    heading, arrays = read_model(path, verify)
    try:
        return SiteModel(
            bytes.fromhex(heading["secret"]),
            Counts(arrays["keys"], arrays["rows"]),
            Ledger(arrays["entries"].view(ENTRY), arrays["marks"], arrays["marked"]),
            heading["totals"],
            heading["sizes"],
            tuple(heading["teachers"]),
            Counts(arrays["share_keys"], arrays["share_rows"]),
        )
    except (KeyError, ValueError):
        raise damaged(path) from None
