import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mailweir import ModelError, Scanner
from mailweir.classifier import first
from mailweir.classifier.bundled import load_bundled
from mailweir.classifier.features import Features
from mailweir.classifier.first import judge_plainly
from mailweir.classifier.judgement import judge
from mailweir.classifier.site import SiteModel
from mailweir.message import read_message
from support import ROOT

EXAMPLES = sorted((ROOT / "examples").glob("*.eml"))
TEXTS = [read_message(path.read_bytes()).words for path in EXAMPLES]
PASSAGES = st.tuples(st.sampled_from(TEXTS), st.slices(200)).map(lambda pair: pair[0][pair[1]])


@given(
    st.lists(PASSAGES, max_size=8),
    st.lists(st.sampled_from(["html:only", "pat:money", "s:urgent", "unknown"])),
    st.sampled_from([*load_bundled().messages, "cy"]) | st.just("en"),
    st.sampled_from(["combined", "fisher"]),
)
def test_the_judgement_is_the_same_without_numpy(passages, facts, language, method):
    features = Features([word for passage in passages for word in passage], facts)
    plain = judge_plainly(features, language, method)
    usual = judge(features, language, load_bundled(), SiteModel(), method, lambda: False)
    assert plain.log_odds == pytest.approx(usual.log_odds, abs=1e-6)
    assert (plain.confidence, plain.clues) == (usual.confidence, usual.clues)


def first_scan(path):
    script = (
        "import mailweir, sys; result = mailweir.scan(sys.stdin.buffer.read());"
        "print('numpy' in sys.modules, result)"
    )
    printed = subprocess.check_output([sys.executable, "-c", script], input=path.read_bytes())
    return printed.decode().strip()


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.name)
def test_a_first_scan_loads_no_numpy(path):
    assert first_scan(path) == f"False {Scanner().scan(path.read_bytes())}"


def test_a_first_scan_heeds_the_sites_training():
    path, scanner = ROOT / "examples/meeting.eml", Scanner()
    untaught = scanner.scan(path.read_bytes())
    scanner.learn(path.read_bytes(), "spam")
    taught = scanner.scan(path.read_bytes())
    assert taught.probability > untaught.probability
    assert first_scan(path) == f"True {taught}"


@pytest.mark.parametrize(("written", "changed"), [(b'"<f2"', b'"<g2"'), (b", 2]", b", 1]")])
def test_a_damaged_model_gives_no_judgement(written, changed, tmp_path, monkeypatch):
    path = tmp_path / "bundled.model"
    path.write_bytes(first.BUNDLED.read_bytes().replace(written, changed, 1))
    monkeypatch.setattr(first, "BUNDLED", path)
    with pytest.raises(ModelError, match="damaged"):
        judge_plainly(Features(["word"], []), "en", "combined")
