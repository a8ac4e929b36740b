"""The site's own training: totals, and for each message a keyed digest, its label and language.

A message's own features are never stored, because they could be turned back into its text.
"""

import secrets
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from mailweir.classifier.counts import HAM, SPAM, Counts, Totals
from mailweir.classifier.model_file import damaged, read_model, unreadable, write_model

FILE_NAME = "site.model"
UNKNOWN = -1  # Beside HAM and SPAM: never taught, or forgotten.

Entry = tuple[int, str]  # A label and a language.


@dataclass(frozen=True, slots=True)
class Ledger:
    digests: NDArray[np.uint64] = field(default_factory=lambda: np.empty(0, np.uint64))  # Sorted.
    labels: NDArray[np.int8] = field(default_factory=lambda: np.empty(0, np.int8))
    # Kept so that forgetting finds the same counts after language detection has improved.
    languages: NDArray[np.bytes_] = field(default_factory=lambda: np.empty(0, "S3"))

    def find(self, digest: int) -> Entry:
        place = int(self.digests.searchsorted(np.uint64(digest)))
        if place == len(self.digests) or int(self.digests[place]) != digest:
            return UNKNOWN, ""
        return int(self.labels[place]), self.languages[place].decode()

    def updated(self, entries: dict[int, Entry]) -> "Ledger":
        new_labels, new_languages = zip(*entries.values(), strict=True)
        digests = np.concatenate((np.array(list(entries), np.uint64), self.digests))
        labels = np.concatenate((np.array(new_labels, np.int8), self.labels))
        languages = np.concatenate((np.array(new_languages, "S3"), self.languages))
        latest = np.unique(digests, return_index=True)[1]
        kept = latest[labels[latest] != UNKNOWN]
        return Ledger(digests[kept], labels[kept], languages[kept])

    def totals(self) -> Totals:
        return {
            language.decode(): np.bincount(
                self.labels[self.languages == language], minlength=2
            ).tolist()
            for language in np.unique(self.languages)
        }


@dataclass(frozen=True)
class SiteModel:
    secret: bytes = field(default_factory=lambda: secrets.token_bytes(16), repr=False)
    counts: Counts = field(default_factory=Counts)
    ledger: Ledger = field(default_factory=Ledger)
    totals: Totals = field(default_factory=dict)

    @cached_property
    def messages(self) -> tuple[int, int]:
        """How many ham and spam messages have been taught."""
        pairs = self.totals.values()
        return int(sum(pair[HAM] for pair in pairs)), int(sum(pair[SPAM] for pair in pairs))

    def write(self, file: BinaryIO) -> None:
        counts, ledger = self.counts, self.ledger
        write_model(
            file,
            {"secret": self.secret.hex(), "totals": self.totals},
            {
                "keys": counts.keys,
                "rows": counts.rows,
                "digests": ledger.digests,
                "labels": ledger.labels,
                "languages": ledger.languages,
            },
        )


def load_site(path: Path, verify: bool = False) -> SiteModel:
    if _stamp(path) is None:
        return SiteModel()
    heading, arrays = read_model(path, verify)
    try:
        return SiteModel(
            bytes.fromhex(heading["secret"]),
            Counts(arrays["keys"], arrays["rows"]),
            Ledger(arrays["digests"], arrays["labels"], arrays["languages"]),
            heading["totals"],
        )
    except (KeyError, ValueError):
        raise damaged(path) from None


class SiteFollower:
    """Gives the latest training at the cost of one `stat`, and never waits for a learner."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / FILE_NAME
        self._loaded: tuple[tuple[int, ...] | None, SiteModel] = (None, SiteModel())

    def latest(self) -> SiteModel:
        loaded = self._loaded
        if (stamp := _stamp(self._path)) != loaded[0]:
            loaded = self._loaded = (stamp, load_site(self._path))
        return loaded[1]


def _stamp(path: Path) -> tuple[int, ...] | None:
    try:
        status = path.stat()
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise unreadable(path, error) from None
    return status.st_ino, status.st_size, status.st_mtime_ns
