"""What the site's model keeps of each message: keyed digests, its label and who taught it."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from mailweir.classifier.counts import HAM, SPAM, Totals

MARKS = 9  # See `checks.marks`. An unused one is 0.
OPERATOR = 0  # Among the teachers.
ENTRY = np.dtype([
    ("digest", "<u8"),
    ("marks", "<u8", MARKS),
    ("teacher", "<u4"),
    ("size", "<u4"),  # How many features.
    ("label", "i1"),
    # These three say where the message was counted, so that forgetting finds the same place
    # even after reading has improved.
    ("language", "S3"),
    ("home", "?"),
    ("counted", "?"),  # Not if its teacher had reached the cap.
    ("spare", "V2"),
])  # fmt: skip
_SIDES: tuple[Literal["left", "right"], ...] = ("left", "right")
_MOST_RECALLED = 200  # Entries for one mark; a campaign can have thousands.


@dataclass(frozen=True)
class Ledger:
    entries: NDArray[Any] = field(default_factory=lambda: np.empty(0, ENTRY))  # By digest.
    marks: NDArray[np.uint64] = field(default_factory=lambda: np.empty(0, np.uint64))  # Sorted.
    marked: NDArray[np.uint32] = field(default_factory=lambda: np.empty(0, np.uint32))

    @classmethod
    def of(cls, entries: NDArray[Any]) -> "Ledger":
        entries = entries[entries["digest"].argsort()]
        marks = entries["marks"].ravel()
        used = np.flatnonzero(marks)
        used = used[marks[used].argsort(kind="stable")]
        return cls(entries, marks[used], (used // MARKS).astype(np.uint32))

    @cached_property
    def _digests(self) -> NDArray[np.uint64]:
        return np.ascontiguousarray(self.entries["digest"])

    def find(self, digest: int) -> list[np.void]:
        """Return a message's entries: the operator's alone, or one for each user who taught it."""
        start, end = (self._digests.searchsorted(np.uint64(digest), side) for side in _SIDES)
        return list(self.entries[start:end])

    def recall(self, marks: list[int]) -> set[tuple[int, int]]:
        """Return (label, teacher) for the messages that bore any of these marks."""
        wanted = np.array(marks, np.uint64)
        starts, ends = (self.marks.searchsorted(wanted, side).tolist() for side in _SIDES)
        found: set[tuple[int, int]] = set()
        for start, end in zip(starts, ends, strict=True):
            if start < end:
                entries = self.entries[self.marked[start : min(end, start + _MOST_RECALLED)]]
                found.update(entries[["label", "teacher"]].tolist())
        return found

    def updated(self, changes: dict[int, list[np.void]]) -> "Ledger":
        """Return the ledger with these digests' entries replaced."""
        untouched = ~np.isin(self._digests, np.array(list(changes), np.uint64))
        added = np.array([entry for entries in changes.values() for entry in entries], ENTRY)
        return Ledger.of(np.concatenate((self.entries[untouched], added)))

    def totals(self) -> tuple[Totals, Totals]:
        """Return the messages in each column, and the features that they had in all."""
        counted = self.entries[self.entries["counted"]]
        totals: Totals = {}
        sizes: Totals = {}
        for language in np.unique(counted["language"]):
            entries = counted[counted["language"] == language]
            ham, spam = entries["label"] == HAM, entries["label"] == SPAM
            columns = (ham, spam, spam & entries["home"])
            totals[language.decode()] = [int(column.sum()) for column in columns]
            sizes[language.decode()] = [int(entries["size"][column].sum()) for column in columns]
        return totals, sizes
