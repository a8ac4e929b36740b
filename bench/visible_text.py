"""Compare the text that mailweir reads from HTML mail with the text that Chromium draws.

    python -m bench.visible_text [--messages 300] [--seed 1]

Needs root and `chromium`. The mail holds live phishing links, so Chromium runs in a network
namespace with only loopback, and each message in a frame that may neither run scripts nor load
anything.
"""

import argparse
import json
import os
import random
import re
import shutil
import socket
import subprocess
import sys
import tempfile
from collections import Counter
from html import unescape
from pathlib import Path

from mailweir.message import limits
from mailweir.message.body import read_body
from mailweir.message.html import read_page
from mailweir.text.normalise import clean
from mailweir.text.words import split_words
from training.corpus import sources

_PER_PAGE = 25
_PAGE = """<!doctype html><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'">
<body><pre id="out"></pre><script>const MESSAGES = {messages};\n{script}</script>"""


def sample(count: int, seed: int) -> list[tuple[str, str]]:
    """Draw HTML bodies, half from ham and half from spam, as (name, HTML)."""
    pools = {False: [], True: []}
    for source in sources("train") + sources("measure"):
        if source.kind != "text" and not source.about["synthetic"]:
            for each in source.samples():
                if b"text/html" in each.raw:
                    pools[each.spam].append(each.name)
    chosen = []
    for pool in pools.values():
        random.Random(seed).shuffle(pool)
        bodies = ((name, html) for name in pool if (html := _html_of(name)))
        chosen += [next(bodies) for _ in range(count // 2)]
    return chosen


def _html_of(path: str) -> str | None:
    texts = read_body(Path(path).read_bytes(), limits.Overruns()).texts
    return next((each.text for each in texts if each.is_html and not each.replaced), None)


def drawn_by_chromium(bodies: list[str]) -> list[str]:
    script = Path(__file__).with_suffix(".js").read_text()
    with tempfile.TemporaryDirectory() as scratch:
        page = Path(scratch) / "page.html"
        messages = json.dumps(bodies).replace("<", "\\u003c")
        page.write_text(_PAGE.format(messages=messages, script=script))
        command = [shutil.which("chromium"), "--headless", "--disable-gpu", "--no-first-run"]
        command += ["--disable-background-networking", "--disable-component-update"]
        command += ["--no-sandbox"] * (os.geteuid() == 0)
        command += [f"--user-data-dir={scratch}/profile", "--dump-dom", page.as_uri()]
        dom = subprocess.run(command, capture_output=True, check=True, timeout=300).stdout.decode()
    return json.loads(unescape(re.search(r'<pre id="out">(.*?)</pre>', dom, re.S)[1]))


def words(text: str) -> Counter[str]:
    return Counter(split_words(clean(text)[0]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--messages", type=int, default=300)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        again = [sys.executable, "-m", "bench.visible_text", *sys.argv[1:]]
        os.execvp("unshare", ["unshare", "--net", *again])

    chosen = sample(options.messages, options.seed)
    rows = []
    for start in range(0, len(chosen), _PER_PAGE):
        batch = chosen[start : start + _PER_PAGE]
        for (name, html), drawn in zip(
            batch, drawn_by_chromium([h for _, h in batch]), strict=True
        ):
            ours, theirs = words(read_page(html, limits.Overruns()).text), words(drawn)
            either = (ours | theirs).total()
            rows.append(((ours & theirs).total() / either if either else 1.0, name, ours, theirs))
    rows.sort(key=lambda row: row[:2])
    overlaps = [row[0] for row in rows]
    missing = sum((theirs - ours).total() for *_, ours, theirs in rows)
    print(f"{len(rows)} messages. Word overlap: mean {sum(overlaps) / len(rows):.2%}, ", end="")
    print(f"identical in {overlaps.count(1)}, 95% or more in {sum(o >= 0.95 for o in overlaps)}")
    print(f"Drawn but not read: {missing:,} of {sum(row[3].total() for row in rows):,} words")
    for overlap, name, ours, theirs in rows[:10]:
        print(f"\n{overlap:.1%} {name}")
        for label, extra in (("only read", ours - theirs), ("only drawn", theirs - ours)):
            print(f"  {label} ({extra.total()}): {' '.join(list(extra)[:15])}")


if __name__ == "__main__":
    main()
