"""Teach from empty on the earlier half of the SpamAssassin corpus, and test on the later half.

python -m bench.learning [--each-class] [--peers bogofilter rspamd spamassassin]
"""

import argparse
import tempfile

from bench.peers import flagged_by
from mailweir import Scanner
from training.corpus import Sample, halves, source

FALSE_POSITIVE_COST = 10


def teach_samples(scanner: Scanner, samples: list[Sample]) -> None:
    for label in ("ham", "spam"):
        chosen = (each.raw for each in samples if each.spam == (label == "spam"))
        scanner.teach(map(scanner.example, chosen), label)


def report(name: str, test: list[Sample], flagged: list[bool]) -> None:
    pairs = list(zip(test, flagged, strict=True))
    wrongly = sum(spam and not sample.spam for sample, spam in pairs)
    missed = sum(sample.spam and not spam for sample, spam in pairs)
    print(
        f"| {name} | {wrongly} | {missed} | {FALSE_POSITIVE_COST * wrongly + missed} |", flush=True
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--peers", nargs="*", default=["bogofilter", "rspamd", "spamassassin"])
    parser.add_argument("--each-class", action="store_true", help="halve ham and spam apart")
    options = parser.parse_args()
    samples = list(source("spamassassin").samples())
    earlier, later = halves(samples)
    if options.each_class:
        ham, spam = (halves([s for s in samples if s.spam == each]) for each in (False, True))
        earlier, later = ham[0] + spam[0], ham[1] + spam[1]
    for name, half in (("Taught", earlier), ("Tested", later)):
        spam = sum(sample.spam for sample in half)
        print(f"{name}: {len(half) - spam:,} ham, {spam:,} spam")
    print("\n| Filter | False positives | Misses | Cost |\n|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as state:
        teach_samples(Scanner({"state": state}), earlier)
        for method in ("combined", "fisher"):
            scanner = Scanner({"state": state, "classifier": {"bundled": False, "method": method}})
            results = [scanner.scan(sample.raw) for sample in later]
            if method == "combined":
                report("mailweir", later, [result.spam for result in results])
            alone = [result.probability >= 0.99 for result in results]
            report(f"mailweir's classifier alone, {method}", later, alone)
    for peer in options.peers:
        report(peer, later, flagged_by(peer, later, earlier))


if __name__ == "__main__":
    main()
