import pkgutil
import re
from importlib import import_module

import mailweir
from mailweir import lazy
from mailweir.memo import Memo


def test_a_pattern_is_compiled_with_its_flags():
    assert lazy.pattern("a+", re.I).findall("aA b A") == ["aA", "A"]


def test_every_late_pattern_compiles():
    names = [each.name for each in pkgutil.walk_packages(mailweir.__path__, "mailweir.")]
    values = [value for name in names for value in vars(import_module(name)).values()]
    searches = [value.search for value in values if type(value).__module__ == lazy.__name__]
    assert len(searches) > 50


def test_a_memo_works_once_and_stays_within_its_bounds():
    asked = []
    memo = Memo(lambda key: asked.append(key) or key.upper(), most=2, longest=3)
    assert [memo[key] for key in ("a", "a", "long", "long")] == ["A", "A", "LONG", "LONG"]
    assert asked == ["a", "long", "long"]
    for key in "bcdefg":
        assert memo[key] == key.upper()
        assert len(memo) <= 2
