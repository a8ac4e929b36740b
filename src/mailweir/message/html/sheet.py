"""The rules of a document's <style> elements, and which of them reach an element.

A rule is certain if its selector is a tag, classes and an id, outside any @-rule. Any other rule
might apply, so it can show text again but never hides any.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from mailweir.message import limits
from mailweir.message.html.declarations import (
    Declaration,
    UnreadableStyleError,
    parse_declarations,
)
from mailweir.message.html.visibility import might_hide

_STRING = r"""\"(?:[^"\\\n]++|\\.)*+"?|'(?:[^'\\\n]++|\\.)*+'?"""
_COMMENT = re.compile(rf"({_STRING}|url\([^)\"']*+\))|/\*.*?(?:\*/|\Z)", re.S | re.I)
_UP_TO_BRACE = re.compile(rf"((?:[^{{}}\"'\\]++|\\.?|{_STRING})*+)([{{}}]|\Z)", re.S)
_STATEMENTS = re.compile(rf"(?:\s++|<!--|-->|@(?:[^;\"'(]++|{_STRING}|\([^)]*+\)?)*+;)*+")
_COMPOUND = re.compile(r"([a-zA-Z][\w-]*+|\*)?((?:[.#][\w-]++)*+)")
_BRACKETED = re.compile(r"\[[^\[\]]*+\]|\([^()]*+\)")
# Older templates write td[class=wide] for td.wide.
_CLASS_ATTRIBUTE = re.compile(r"""\[class~?=["']?([\w-]++)["']?\]""")
_COMBINATOR = re.compile(r"[\s>+~]")
_NAMES = re.compile(r"[.#][\w-]+")
_NO_RULES_INSIDE = ("@font-face", "@page", "@keyframes", "@-")
_UNCERTAIN_RANK = (10**6, 0, 0)  # Unknown specificity: above every certain rule.


class Rule(NamedTuple):
    rank: tuple[int, int, int]
    order: int
    needs: frozenset[str]  # "p", ".note", "#top"
    declarations: tuple[Declaration, ...]

    @property
    def certain(self) -> bool:
        return self.rank != _UNCERTAIN_RANK


class Sheet:
    def __init__(self, ignore_case: bool) -> None:
        self.ignore_case = ignore_case  # Of classes and ids, as browsers do in quirks mode.
        self.rules: defaultdict[str, list[Rule]] = defaultdict(list)
        self._work = 0

    def add(self, css: str, conditional: bool) -> None:
        for selectors, body, certain in self._blocks(css):
            if declarations := parse_declarations(body):
                self._add_rules(selectors, declarations, certain and not conditional)

    def matching(self, tag: str, classes: str | None, id_: str | None) -> list[Rule]:
        """Return the rules that might reach an element, from weakest to strongest."""
        names = [f".{name}" for name in classes.split()] if classes else []
        if id_:
            names.append(f"#{id_}")
        has = {tag, "*", *(map(str.lower, names) if self.ignore_case else names)}
        candidates = [rule for name in has for rule in self.rules.get(name, ())]
        found = sorted(rule for rule in candidates if rule.needs <= has)
        self._spend((len(candidates) + sum(len(rule.declarations) for rule in found)) // 10)
        return found

    def _add_rules(self, selectors: str, all_: tuple[Declaration, ...], certain: bool) -> None:
        showing = None
        if "[" in selectors or "(" in selectors:
            selectors = _CLASS_ATTRIBUTE.sub(r".\1:x", selectors)
            selectors = _BRACKETED.sub(":x", _BRACKETED.sub(":x", selectors))
        for selector in map(str.strip, selectors.split(",")):
            self._spend(1)
            if certain and selector and (simple := _COMPOUND.fullmatch(selector)):
                names = _NAMES.findall(simple[2])
                ids = simple[2].count("#")
                rank = (ids, len(names) - ids, int(simple[1] not in (None, "*")))
                self._file(simple[1], names, rank, all_)
                continue
            if showing is None:
                showing = tuple(each for each in all_ if not might_hide(each))
            # The last compound names the element; whatever else is asked of it might hold.
            last = _COMBINATOR.split(selector)[-1]
            if showing and (simple := _COMPOUND.match("" if "\\" in selector else last)):
                self._file(simple[1], _NAMES.findall(simple[2]), _UNCERTAIN_RANK, showing)

    def _file(
        self,
        tag: str | None,
        names: list[str],
        rank: tuple[int, int, int],
        declarations: tuple[Declaration, ...],
    ) -> None:
        needs = [(tag or "*").lower(), *(map(str.lower, names) if self.ignore_case else names)]
        self.rules[needs[-1]].append(Rule(rank, self._work, frozenset(needs), declarations))

    def _blocks(self, css: str) -> Iterator[tuple[str, str, bool]]:
        """Yield (selectors, declarations, certain) for each rule, at any depth."""
        if "/*" in css:
            css = _COMMENT.sub(r"\1", css)
        opened: list[str] = []
        nested = False
        for text, brace in (match.groups() for match in _UP_TO_BRACE.finditer(css)):
            self._spend(1)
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

    def _spend(self, work: int) -> None:
        self._work += work
        if self._work > limits.STYLE_WORK.most:
            raise UnreadableStyleError
