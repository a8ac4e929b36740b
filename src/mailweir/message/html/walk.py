"""One walk over an HTML tree: its shown text, its hidden text, its link targets and its build."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import turbohtml
from turbohtml import Doctype, Document, Element, Node, Text

from mailweir.message import limits
from mailweir.message.html.declarations import (
    Declaration,
    UnreadableStyleError,
    parse_declarations,
)
from mailweir.message.html.sheet import Sheet
from mailweir.message.html.visibility import DEFAULT_FONT, UNREADABLE_FONT, Look, computed, look_of
from mailweir.message.model import Markup

# The HTML Standard's section 15, "Rendering".
_DISPLAY = {
    **dict.fromkeys(
        """
        address article aside blockquote body br caption center dd details dialog dir
        div dl dt fieldset figcaption figure footer form h1 h2 h3 h4 h5 h6 header hgroup
        hr html legend li listing main menu nav ol optgroup option p plaintext pre
        search section summary text textarea ul xmp
        """.split(),
        "block",
    ),
    **dict.fromkeys(["table", "tbody", "td", "tfoot", "th", "thead", "tr"], "table"),
}
_NOT_TEXT = frozenset({
    "script", "style", "title", "template", "iframe", "noembed", "noframes", "datalist", "desc",
    "metadata",
})  # fmt: skip
_TARGET_ATTRIBUTE = {
    "a": "href", "area": "href", "form": "action", "button": "formaction", "input": "formaction",
    "iframe": "src", "frame": "src", "embed": "src", "object": "data",
}  # fmt: skip
_NOTABLE = frozenset({*_TARGET_ATTRIBUTE, *_NOT_TEXT, "img", "meta", "base"})
_OWN_FONT = frozenset({"button", "input", "select", "textarea"})
_RESET_FONT = Declaration("font-size", "medium", False)
_RESET_COLOUR = Declaration("color", "black", False)
_REFRESH = re.compile(r"""\s*+[\d.]*+\s*+[;,]?\s*+(?:url\s*+=\s*+)?["']?([^"']+)""", re.I)
_TINY = frozenset({"0", "1", "2", "0px", "1px", "2px"})
_BREAK = "\0"  # The parser lets no NUL into text, so it can mark where a line ends.
_MAX_LINK_TEXT = 500


class Target(NamedTuple):
    href: str  # As written: perhaps relative, perhaps no web address at all.
    text: str
    hidden: bool


@dataclass(slots=True)
class Page:
    text: str = ""
    hidden_text: str = ""
    base: str = ""
    targets: list[Target] = field(default_factory=list)
    markup: Markup = field(default_factory=Markup)


class _Inherited(NamedTuple):
    hidden: bool = False  # For any of the reasons below.
    removed: bool = False
    invisible: bool = False
    transparent: bool = False
    font_size: float = DEFAULT_FONT

    def under(self, look: Look) -> "_Inherited":
        removed = self.removed or look.removed
        invisible = self.invisible if look.invisible is None else look.invisible
        transparent = self.transparent if look.transparent is None else look.transparent
        size = self.font_size * look.font_factor if look.font_size is None else look.font_size
        hidden = removed or invisible or transparent or size <= UNREADABLE_FONT
        return _Inherited(hidden, removed, invisible, transparent, size)


def read_page(html: str, overruns: limits.Overruns) -> Page:
    document = turbohtml.parse(html, positions=False, allow_declarative_shadow_roots=False)
    try:
        return _Walk(document, styled=True).run()
    except UnreadableStyleError:
        overruns.note(limits.STYLE_WORK)
        return _Walk(document, styled=False).run()


class _Walk:
    def __init__(self, document: Document, styled: bool) -> None:
        self.document, self.styled = document, styled
        self.page = Page()
        self.shown: list[str] = []
        self.hidden: list[str] = []
        self.cuts: set[int] = set()  # Places in `shown` where hidden text was left out.
        self.quirks = not any(type(node) is Doctype for node in document)
        self.sheet = Sheet(ignore_case=self.quirks)
        for style in document.iter_elements("style") if styled else ():
            self.sheet.add(style.text, conditional=not _always_applies(style))

    def run(self) -> Page:
        shown, hidden = self.shown, self.hidden
        has_rules = bool(self.sheet.rules)
        # Templates repeat a few dozen looks over thousands of elements.
        known: dict[tuple[object, ...], tuple[_Inherited, bool]] = {}
        stack: list[tuple[Iterator[Node], _Inherited, bool, tuple[str, int] | None]] = []
        children: Iterator[Node] = iter(self.document)
        state = _Inherited()
        while True:
            for node in children:
                if type(node) is Text:
                    if not state.hidden:
                        shown.append(node.data)
                    elif (data := node.data).isspace():
                        # A blank between two links that undo their parent's zero font.
                        (hidden if state.removed else shown).append(" ")
                    else:
                        hidden.append(data)
                        self.cuts.add(len(shown))
                elif type(node) is Element:
                    tag, attr = node.tag, node.attr
                    key: tuple[object, ...] = (state, tag, attr("style"), attr("hidden"))
                    if has_rules:
                        key += (attr("class"), attr("id"))
                    if tag == "font" or tag == "a":
                        key += (attr("size"), attr("color"), attr("href") is None)
                    if (found := known.get(key)) is None:
                        look = self._look(node, tag)
                        found = (state.under(look), look.block)
                        if not look.first_line_away:
                            known[key] = found
                        elif node.find() is None:  # With no tags inside, it has no other line.
                            found = (state.under(Look(removed=True)), look.block)
                    inner, block = found
                    anchor = self._note(node, tag, inner) if tag in _NOTABLE else None
                    if tag in _NOT_TEXT:
                        continue
                    if block and not inner.removed:
                        shown.append(_BREAK)
                    if inner.hidden and (block or not state.hidden):
                        hidden.append(" ")
                    stack.append((children, state, block, anchor))
                    children, state = iter(node), inner
                    break
            else:
                if not stack:
                    return self._finish()
                inner = state
                children, state, block, anchor = stack.pop()
                if anchor:
                    self._close_anchor(*anchor, inner)
                if block:
                    (hidden if inner.removed else shown).append(" " if inner.removed else _BREAK)

    def _look(self, element: Element, tag: str) -> Look:
        display = _DISPLAY.get(tag, "inline")
        if not self.styled:
            return Look(block=display != "inline")
        attr = element.attr
        declarations = self._defaults(element, tag)
        if self.sheet.rules:
            declarations += self.sheet.matching(tag, attr("class"), attr("id"))
        if style := attr("style"):
            declarations += parse_declarations(style)
        if not declarations and attr("hidden") is None:
            return Look(block=display != "inline")
        values = computed(declarations)
        if attr("hidden") is not None:
            values.setdefault("display", "none")
        if tag in ("html", "body"):
            # Their overflow belongs to the window, so it clips nothing.
            values |= {"overflow-x": "visible", "overflow-y": "visible"}
        return look_of(values, display)

    def _defaults(self, element: Element, tag: str) -> list[Declaration]:
        """Return what the browser's own sheet and the old attributes undo."""
        if tag in _OWN_FONT or (tag == "table" and self.quirks):
            return [_RESET_FONT, _RESET_COLOUR]
        if tag == "a" and element.attr("href") is not None:
            return [_RESET_COLOUR]
        if tag == "font":
            resets = (("size", _RESET_FONT), ("color", _RESET_COLOUR))
            return [reset for name, reset in resets if element.attr(name)]
        return []

    def _note(self, element: Element, tag: str, state: _Inherited) -> tuple[str, int] | None:
        """Record what an element adds apart from text. For an anchor, return where it opens."""
        attr, page, markup = element.attr, self.page, self.page.markup
        target = attr(_TARGET_ATTRIBUTE[tag]) if tag in _TARGET_ATTRIBUTE else None
        if tag == "a":
            target = target or attr("xlink:href")
            return (target, len(self.shown)) if target else None
        if tag == "img":
            if state.removed or (attr("width") in _TINY and attr("height") in _TINY):
                markup.tracking_pixels += (attr("src") or "").lower().startswith(("http", "//"))
            else:
                markup.images += 1
                self.shown.append("")  # Tells its anchor that it shows something.
        elif tag == "input":
            kind = (attr("type") or "").lower()
            markup.password_fields += kind == "password"
            if kind in ("submit", "button") and not state.hidden:
                self.shown.append(f" {attr('value') or ''} ")
        elif tag == "meta" and (attr("http-equiv") or "").lower() == "refresh":
            refresh = _REFRESH.match(attr("content") or "")
            target = refresh and refresh[1]
        elif tag == "base":
            page.base = page.base or attr("href") or ""
        markup.forms += tag == "form"
        markup.scripts += tag == "script" and "json" not in (attr("type") or "")
        if target:
            page.targets.append(Target(target, "", state.removed))
        return None

    def _close_anchor(self, href: str, start: int, state: _Inherited) -> None:
        pieces = self.shown[start : start + _MAX_LINK_TEXT]
        text = " ".join("".join(pieces)[: 20 * _MAX_LINK_TEXT].replace(_BREAK, " ").split())
        unseen = state.removed or not (text or "" in pieces or _BREAK in pieces)
        self.page.targets.append(Target(href, text[:_MAX_LINK_TEXT], unseen))

    def _finish(self) -> Page:
        shown, page = self.shown, self.page
        page.markup.split_words = sum(
            0 < cut < len(shown) and shown[cut - 1][-1:].isalpha() and shown[cut][:1].isalpha()
            for cut in self.cuts
        )
        lines = map(str.strip, " ".join("".join(shown).split()).split(_BREAK))
        page.text = "\n".join(filter(None, lines))
        page.hidden_text = " ".join("".join(self.hidden).split())
        return page


def _always_applies(style: Element) -> bool:
    media = (style.attr("media") or "all").strip().lower()
    kind = (style.attr("type") or "text/css").strip().lower()
    if media not in ("all", "screen") or kind != "text/css" or style.attr("title"):
        return False
    return style.closest("template, noscript") is None
