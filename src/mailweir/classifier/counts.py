"""How many ham and spam messages held each feature: all that a model is."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

HAM, SPAM = 0, 1  # Columns.
Totals = dict[str, list[float]]  # Messages of each class, by language.


@dataclass(frozen=True, slots=True)
class Counts:
    keys: NDArray[np.uint32] = field(default_factory=lambda: np.empty(0, np.uint32))  # Sorted.
    rows: NDArray[Any] = field(default_factory=lambda: np.empty((0, 2), np.int32))

    def lookup(self, keys: NDArray[np.uint32]) -> NDArray[np.float64]:
        """Return (ham, spam) for each key, or zeros where the key is unknown."""
        if not len(self.keys):
            return np.zeros((len(keys), 2))
        places = self.keys.searchsorted(keys)
        known = self.keys.take(places, mode="clip") == keys
        rows: NDArray[np.float64] = self.rows.take(places, axis=0, mode="clip").astype(np.float64)
        rows *= known[:, None]
        return rows

    def changed(self, keys: NDArray[np.uint32], column: int, step: int) -> "Counts":
        """Return these counts with `step` added to a column for every occurrence of a key."""
        keys, times = np.unique(keys, return_counts=True)
        places = self.keys.searchsorted(keys)
        new = np.ones(len(keys), np.bool_)
        if len(self.keys):
            new = self.keys.take(places, mode="clip") != keys
        all_keys = np.insert(self.keys, places[new], keys[new])
        # Moving each row as one number is several times quicker than as a pair.
        pairs = np.insert(self.rows.view(np.int64).ravel(), places[new], 0)
        rows = pairs.view(np.int32).reshape(-1, 2)
        places += np.cumsum(new) - new
        # The copy that is forgotten can hold a feature that the taught copy lacked.
        rows[places, column] = np.maximum(rows[places, column] + step * times, 0)
        if step > 0:
            return Counts(all_keys, rows)
        used = pairs != 0
        return Counts(all_keys[used], pairs[used].view(np.int32).reshape(-1, 2))
