"""Teach the site's model. Learners take turns; scans go on meanwhile.

Each batch reaches the disk whole or not at all, so after a crash the same command finishes the job.
"""

import fcntl
import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from hashlib import blake2b
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from mailweir.classifier.counts import HAM, SPAM
from mailweir.classifier.features import features_of, keys_of, language_key
from mailweir.classifier.site import FILE_NAME, UNKNOWN, Entry, SiteModel, load_site
from mailweir.errors import ModelError
from mailweir.message import Message, mime

Label = Literal["spam", "ham", "forget"]
Outcome = Literal["learned", "relabelled", "forgotten", "unchanged"]

_COLUMNS = {"ham": HAM, "spam": SPAM, "forget": UNKNOWN}
_FIRST_BATCH = 500_000  # Features: about a thousand messages.


@dataclass(frozen=True, slots=True)
class Example:
    identity: bytes
    language: str
    hashes: NDArray[np.uint64]


def example_of(raw: bytes, message: Message) -> Example:
    return Example(_identity(raw, message), language_key(message), features_of(message).hashes())


def _identity(raw: bytes, message: Message) -> bytes:
    """Name a message so that its copies agree, whatever delivery and export did to each.

    Those add header fields, change line ends and quote "From " lines. Stored digests rest on
    this definition, so it must not change.
    """
    raw = mime.with_standard_lines(raw)
    body = raw[mime.header_end(raw, mime.header_start(raw), len(raw))[1] :]
    fields = [message.headers.raw(name) for name in ("message-id", "from", "date", "subject")]
    return blake2b(b"\0".join([*fields, body]).translate(None, b" \t\r\n>")).digest()


def teach(folder: Path, examples: Iterable[Example], label: Label) -> Counter[Outcome]:
    outcomes: Counter[Outcome] = Counter()
    pending = iter(examples)
    batch_size = _FIRST_BATCH
    while batch := _take(pending, batch_size):
        try:
            with _locked(folder):
                model = load_site(folder / FILE_NAME, verify=True)
                if (changed := taught(model, batch, label, outcomes)) is not model:
                    _replace(folder / FILE_NAME, changed)
        except OSError as error:
            raise ModelError(
                f"{error.filename or folder}: cannot store the training: {error.strerror}. "
                "The state folder (MAILWEIR_STATE) must be one that this user can write to."
            ) from None
        # Each batch rewrites the model, so batches grow with it to keep the whole job linear.
        batch_size = max(_FIRST_BATCH, len(changed.counts.keys) // 2)
    return outcomes


def _take(examples: Iterator[Example], size: int) -> list[Example]:
    batch = []
    for example in examples:
        batch.append(example)
        size -= len(example.hashes) + 20
        if size <= 0:
            break
    return batch


def taught(
    model: SiteModel, batch: list[Example], label: Label, outcomes: Counter[Outcome]
) -> SiteModel:
    """Return the model after a batch, and count in `outcomes` what became of each message."""
    column = _COLUMNS[label]
    entries: dict[int, Entry] = {}
    changes: defaultdict[tuple[int, int], list[NDArray[np.uint32]]] = defaultdict(list)
    for example in batch:
        digest = int.from_bytes(blake2b(example.identity, key=model.secret, digest_size=8).digest())
        before, language = entries.get(digest) or model.ledger.find(digest)
        if before == column:
            outcomes["unchanged"] += 1
            continue
        if before != UNKNOWN:
            changes[before, -1].append(keys_of(example.hashes, language)[0])
        if column == UNKNOWN:
            outcomes["forgotten"] += 1
        else:
            changes[column, 1].append(keys_of(example.hashes, example.language)[0])
            outcomes["learned" if before == UNKNOWN else "relabelled"] += 1
        entries[digest] = (column, example.language)
    if not entries:
        return model
    counts = model.counts
    for (changed_column, step), keys in changes.items():
        counts = counts.changed(np.concatenate(keys), changed_column, step)
    ledger = model.ledger.updated(entries)
    return SiteModel(model.secret, counts, ledger, ledger.totals())


def _replace(path: Path, model: SiteModel) -> None:
    draft = path.with_suffix(".new")
    draft.unlink(missing_ok=True)
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            # Training as root must leave the model readable by the filter that owns the folder.
            like = (path if path.exists() else path.parent).stat()
            with suppress(PermissionError):
                os.fchown(file.fileno(), like.st_uid, like.st_gid)
            os.fchmod(file.fileno(), like.st_mode & (0o666 if path.exists() else 0o660))
            model.write(file)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)  # A full disk must not stay full.


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    # The lock is on the folder itself, and the system frees it when a learner is killed.
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
        os.fsync(descriptor)  # Makes a rename last.
    finally:
        os.close(descriptor)
