"""Run another filter on the same messages, through the corpus's `tools/peers.py`."""

import json
import subprocess
import sys
import tempfile
from hashlib import sha256
from pathlib import Path

from training.corpus import ARCHIVES, UNPACKED, Sample

TOOL = ARCHIVES.parent / "tools/peers.py"
# SpamAssassin takes a quarter of an hour, and says the same every time. Delete these to run again.
VERDICTS = UNPACKED / "verdicts"


def flagged_by(peer: str, test: list[Sample], taught: list[Sample]) -> list[bool]:
    """Return for each test message whether the peer calls it spam. Needs root."""
    digest = sha256(str(len(test)).encode())
    for sample in test + taught:
        digest.update(bytes([sample.spam]) + sample.raw)
    kept = VERDICTS / f"{peer}-{digest.hexdigest()[:16]}.json"
    if not kept.exists():
        verdicts = run(peer, test, taught)[0]
        VERDICTS.mkdir(exist_ok=True)
        kept.write_text(json.dumps(verdicts))
    return json.loads(kept.read_text())


def run(peer: str, test: list[Sample], taught: list[Sample]) -> tuple[list[bool], dict]:
    """Return the peer's verdicts, and the tool's summary of its CPU time and memory."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        command = [sys.executable, TOOL, peer, "--out", folder / "out.jsonl"]
        command += ["--test", written(folder / "test", test)]
        for label in ("ham", "spam") if taught else ():
            chosen = [sample for sample in taught if sample.spam == (label == "spam")]
            command += [f"--train-{label}", written(folder / label, chosen)]
        summary = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
        rows = map(json.loads, (folder / "out.jsonl").read_text().splitlines())
        return [row["spam"] for row in rows], summary


def written(folder: Path, samples: list[Sample]) -> Path:
    folder.mkdir()
    for number, sample in enumerate(samples):
        (folder / f"{number:06}.eml").write_bytes(sample.raw)
    return folder
