"""Rebuild the bundled model from the corpus's `train` sources.

python -m training.build [--seed N] [--out FILE]
"""

import argparse
from dataclasses import replace
from pathlib import Path

from mailweir.classifier import bundled, judges
from mailweir.classifier.judgement import FULL_CONFIDENCE, weigh
from mailweir.classifier.site import SiteModel
from training import calibration
from training.corpus import sources
from training.counting import count
from training.examples import Example, examples_of

MAX_SIZE = 8_000_000


def family(source: str) -> str:
    """Name the sources that are too alike to test one another, and so are left out together."""
    if source.startswith("enron"):
        return "enron"
    if source.startswith(("ham-tpl-", "ham-i18n-")):
        return "templates"
    return source


def left_out_trials(examples: list[Example]) -> list[calibration.Trial]:
    """Judge each family of sources by a model of all the others."""
    trials = []
    site = SiteModel()
    for group in sorted({family(example.source) for example in examples}):
        model = count([example for example in examples if family(example.source) != group])
        for example in examples:
            seen = min(model.messages.get(example.language, [0]))
            if family(example.source) == group and seen >= FULL_CONFIDENCE:
                weights = weigh(example.keys, example.language, model, site)[0]
                scores = judges.linear_score(weights), judges.fisher_log_odds(weights)
                trials.append(calibration.Trial(group, example.spam, example.weight, *scores))
    return trials


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--out", type=Path, default=bundled.PATH)
    options = parser.parse_args()

    examples = [each for source in sources("train") for each in examples_of(source, options.seed)]
    trials = left_out_trials(examples)
    model = replace(count(examples), calibration=calibration.fit(trials))
    # Running scans have the old file mapped, so it is replaced and not written over.
    draft = options.out.with_suffix(".new")
    model.save(draft)
    if (size := draft.stat().st_size) > MAX_SIZE:
        draft.unlink()
        raise SystemExit(f"the model would be {size:,} bytes; the limit is {MAX_SIZE:,}")
    draft.replace(options.out)

    print(f"{options.out}: {len(model.counts.keys):,} features, {size:,} bytes")
    print(f"{len(examples):,} messages; {model.calibration}")
    print("Left out of training      class  messages  at 99% or more")
    for group, spam in sorted({(trial.group, trial.spam) for trial in trials}):
        chosen = [t for t in trials if (t.group, t.spam) == (group, spam)]
        tagged = sum(model.calibration.log_odds(t.linear, t.fisher) >= judges.AT_99 for t in chosen)
        print(f"{group:26}{'spam' if spam else 'ham':5}{len(chosen):10,}{tagged:16,}")


if __name__ == "__main__":
    main()
