"""Stream the corpus through a server, and see what its campaigns cost the legitimate mail.

    python -m bench.stream [--most N]

The spam goes first and all within one hour, which is the worst case. There is no session, so no
sender is authenticated and DNS is not asked. Exits 1 if the server tags more legitimate mail than
a scan does.
"""

import argparse
import sys
from collections import Counter
from itertools import islice

from mailweir import Scanner
from tests.integration.harness import Server
from training.corpus import sources


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--most", type=int, help="of each label from each source; 100 is quick")
    most = parser.parse_args().most
    mail = [each for each in sources("train") + sources("measure") if each.kind != "text"]
    counts = {True: Counter(), False: Counter()}
    with Server(server={"workers": 1}) as server:
        scanner = Scanner(server.config)
        for spam, count in counts.items():
            for source in mail:
                for sample in islice((s for s in source.samples() if s.spam == spam), most):
                    status, result = server.request("/v1/scan", sample.raw)
                    assert status == 200, result
                    gained = any(hit["name"] == "CAMPAIGN_SPAM" for hit in result["hits"])
                    if gained and not spam:
                        print(f"gained points: {sample.name}")
                    count["messages"] += 1
                    count["tagged by scan"] += scanner.scan(sample.raw).spam
                    count["tagged in the stream"] += result["spam"]
                    count["with campaign points"] += gained
    for spam, count in counts.items():
        print("Spam:" if spam else "Legitimate:", ", ".join(f"{n:,} {k}" for k, n in count.items()))
    return int(counts[False]["tagged in the stream"] > counts[False]["tagged by scan"])


if __name__ == "__main__":
    sys.exit(main())
