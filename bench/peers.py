"""Run another filter on the same messages, through the corpus's `tools/peers.py`."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from training.corpus import ARCHIVES, Sample

TOOL = ARCHIVES.parent / "tools/peers.py"


def flagged_by(peer: str, test: list[Sample], taught: list[Sample]) -> list[bool]:
    """Return for each test message whether the peer calls it spam. Needs root."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        command = [sys.executable, TOOL, peer, "--out", folder / "out.jsonl"]
        command += ["--test", _written(folder / "test", test)]
        for label in ("ham", "spam") if taught else ():
            chosen = [sample for sample in taught if sample.spam == (label == "spam")]
            command += [f"--train-{label}", _written(folder / label, chosen)]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        rows = map(json.loads, (folder / "out.jsonl").read_text().splitlines())
        return [row["spam"] for row in rows]


def _written(folder: Path, samples: list[Sample]) -> Path:
    folder.mkdir()
    for number, sample in enumerate(samples):
        (folder / f"{number:06}.eml").write_bytes(sample.raw)
    return folder
