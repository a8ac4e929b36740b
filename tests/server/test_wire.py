import io
import pickle
from dataclasses import replace

import pytest

from mailweir import Config, Session
from mailweir.result import Hit, Result, Skipped
from mailweir.server import wire
from mailweir.server.jobs import Learn, Scan, Scanned, Scanners
from support import ROOT, mail

SESSION = Session(helo="mx", mail_from="", rcpt=("bö@example.com", "c@example.com"), user="ana")
RESULT = Result(1.0, "accept", None, None, (), ())


def is_pickled(value):
    return wire.frame(value).endswith(pickle.dumps(value, pickle.HIGHEST_PROTOCOL))


@pytest.mark.parametrize("path", sorted(ROOT.glob("examples/*.eml")), ids=lambda path: path.name)
@pytest.mark.parametrize("session", [Session(), SESSION], ids=["bare", "session"])
def test_a_scan_goes_the_quick_way_and_arrives_as_a_pickle_would(path, session):
    job = Scan(path.read_bytes(), session, (Skipped("clamav", "a test"),))
    answer = job.run(Scanners(Config()))
    assert not is_pickled(job)
    assert not is_pickled(answer)
    # Unlike equality, this tells 3 from 3.0.
    assert repr(wire.read(io.BytesIO(wire.frame(job)))) == repr(job)
    assert repr(wire.answer_in(wire.frame(answer))) == repr(answer)


class Points(float):
    pass


@pytest.mark.parametrize("value", [
    None,
    wire.Failure("it broke"),
    Learn(mail(), "ham", SESSION, "ana"),
    Scan(mail(), Session(user="\udcff")),
    Scanned(replace(RESULT, hits=(Hit("OWN", Points(1), ""),))),
], ids=["ready", "failure", "lesson", "surrogate", "own type"])  # fmt: skip
def test_all_else_arrives_too(value):
    arrived = wire.answer_in(wire.frame(value))
    assert (arrived, type(arrived)) == (value, type(value))


def test_a_result_of_the_wrong_types_is_a_failure_that_quotes_nothing():
    answer = wire.answer_in(wire.frame(Scanned(replace(RESULT, action="private words"))))
    assert (answer, type(answer)) == ("failed with ValidationError", wire.Failure)


def test_a_part_of_a_frame_is_no_value():
    whole = wire.frame(Scanned(RESULT))
    assert wire.is_whole(whole)
    for size in range(len(whole)):
        assert not wire.is_whole(whole[:size])
        with pytest.raises(EOFError):
            wire.read(io.BytesIO(whole[:size]))
