"""The rules of a document's <style> elements, and which of them reach an element.

A rule is certain if its selector is a tag, classes and an id, outside any @-rule. Any other rule
might apply, so it can show text again but never hides any.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import filterfalse
from typing import NamedTuple

from mailweir.message import limits
from mailweir.message.html.declarations import (
    Declaration,
    UnreadableStyleError,
    parse_declarations,
)
from mailweir.message.html.visibility import might_hide

_STRING = r"""\"(?:[^"\\\n]++|\\.)*+"?|'(?:[^'\\\n]++|\\.)*+'?"""
_COMMENT = re.compile(rf"({_STRING}|url\([^)\"']*+\)?)|/\*.*?(?:\*/|\Z)", re.S | re.I)
_UP_TO_BRACE = re.compile(rf"((?:[^{{}}\"'\\]++|\\.?|{_STRING})*+)([{{}}]|\Z)", re.S)
_STATEMENTS = re.compile(rf"(?:\s++|<!--|-->|@(?:[^;\"'(]++|{_STRING}|\([^)]*+\)?)*+;)*+")
_COMPOUND = re.compile(r"([a-zA-Z][\w-]*+|\*)?((?:[.#][\w-]++)*+)")
_BRACKETED = re.compile(r"\[[^\[\]]*+\]|\([^()]*+\)")
# Older templates write td[class=wide] for td.wide.
_CLASS_ATTRIBUTE = re.compile(r"""\[class~?=["']?([\w-]++)["']?\]""")
_DOUBTFUL = re.compile(r"[^\w\s.#,*>+~-]|[.#](?:-?\d|[^\w-]|$)|(?:^|,)\s*+(?:,|$|[\d>+~-])")
_COMBINATOR = re.compile(r"[\s>+~]")
_NAMES = re.compile(r"[.#][\w-]+")
_NO_RULES_INSIDE = ("@font-face", "@page", "@keyframes", "@-")

Declarations = tuple[Declaration, ...]


class _Rule(NamedTuple):
    rank: tuple[int, int, int]
    order: int
    needs: list[str]  # "p", ".note", "#top"
    body: str  # Parsed only if it reaches an element, which most rules of a template never do.


_Index = defaultdict[str, list[_Rule]]


class Sheet:
    def __init__(self, ignore_case: bool) -> None:
        self.ignore_case = ignore_case  # Of classes and ids, as browsers do in quirks mode.
        self.certain: _Index = defaultdict(list)
        self.possible: _Index = defaultdict(list)
        self.asks_class = self.asks_id = False
        self._work = 0

    def add(self, css: str, conditional: bool) -> None:
        for selectors, body, certain in self._blocks(css):
            if "[" in selectors or "(" in selectors:
                selectors = _CLASS_ATTRIBUTE.sub(r".\1:x", selectors)
                selectors = _BRACKETED.sub(":x", _BRACKETED.sub(":x", selectors))
            self.asks_class = self.asks_class or "." in selectors
            self.asks_id = self.asks_id or "#" in selectors
            self.spend(len(selectors) // 100)
            # A browser drops the whole rule for one selector that it does not know.
            certain = certain and not conditional and not _DOUBTFUL.search(selectors)
            for selector in selectors.split(","):
                self._file(selector.strip(), body, certain)

    def names(self, tag: str, classes: str | None, id_: str | None) -> set[str]:
        """Return all that a selector can ask of an element."""
        names = [f".{name}" for name in classes.split()] if classes else []
        if id_:
            names.append(f"#{id_}")
        return {tag, "*", *(map(str.lower, names) if self.ignore_case else names)}

    def certain_for(self, names: set[str]) -> Declarations:
        """Return the declarations that reach an element, from weakest to strongest."""
        return self._reaching(names, self.certain)

    def possible_for(self, names: set[str]) -> Declarations:
        """Return those that might reach it too, and that could only show it."""
        return tuple(filterfalse(might_hide, self._reaching(names, self.possible)))

    def _reaching(self, names: set[str], index: _Index) -> Declarations:
        if not (filed := names & index.keys()):
            return ()
        candidates = [rule for name in filed for rule in index[name]]
        found: Declarations = ()
        for rule in sorted(candidates):
            if names.issuperset(rule.needs):
                found += parse_declarations(rule.body)
                self.spend((len(rule.body) + len(found)) // 100)
        self.spend(len(candidates) // 4)
        return found

    def _file(self, selector: str, body: str, certain: bool) -> None:
        self.spend(1)
        index = self.certain
        if not (certain and selector and (simple := _COMPOUND.fullmatch(selector))):
            # The last compound names the element; whatever else is asked of it might hold.
            last = "" if "\\" in selector else _COMBINATOR.split(selector)[-1]
            simple, index = _COMPOUND.match(last), self.possible
        tag, names = simple.groups() if simple else (None, "")
        needs = _NAMES.findall(names.lower() if self.ignore_case else names)
        ids = names.count("#")
        rank = (ids, len(needs) - ids, int(tag not in (None, "*")))
        needs.insert(0, (tag or "*").lower())
        index[needs[-1]].append(_Rule(rank, self._work, needs, body))

    def _blocks(self, css: str) -> Iterator[tuple[str, str, bool]]:
        """Yield (selectors, declarations, certain) for each rule, at any depth."""
        if "/*" in css:
            css = _COMMENT.sub(r"\1", css)
        opened: list[str] = []
        nested = False
        self.spend(css.count("{") + css.count("}"))
        for text, brace in _UP_TO_BRACE.findall(css):
            if brace == "{":
                inside_rule = bool(opened) and not opened[-1].startswith("@")
                if inside_rule:  # CSS nesting: both halves are uncertain.
                    before, _, text = text.rpartition(";")
                    yield opened[-1], before, False
                    nested = True
                prelude = text[_STATEMENTS.match(text).end() :]  # type: ignore[union-attr]
                opened.append("*" if inside_rule and prelude.startswith("@") else prelude)
            elif opened:
                prelude = opened.pop()
                ignored = opened and opened[-1].lower().startswith(_NO_RULES_INSIDE)
                if not prelude.startswith("@") and not ignored:
                    yield prelude, text, not opened and not nested
                nested = nested and bool(opened)

    def spend(self, work: int) -> None:
        self._work += work
        if self._work > limits.STYLE_WORK.most:
            raise UnreadableStyleError
