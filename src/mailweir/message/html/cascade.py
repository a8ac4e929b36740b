"""Combine the browser's defaults, the sheet, inline styles and inheritance for one element."""

from functools import lru_cache
from typing import NamedTuple

from turbohtml import Doctype, Document, Element

from mailweir.message.html.declarations import Declaration, parse_declarations
from mailweir.message.html.sheet import Sheet
from mailweir.message.html.visibility import DEFAULT_FONT, UNREADABLE_FONT, Look, computed, look_of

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
BLOCKS = frozenset(_DISPLAY)
_PLACED_ELSEWHERE = ", ".join(f'[style*="{word}" i]' for word in ("absolute", "fixed", "relative"))
_SEARCH_COST = 50  # A search reads all that an element holds, so few may be made.
_NO_EFFECT = Look()[1:6]
_OWN_FONT = frozenset({"button", "input", "select", "textarea"})
_RESET_FONT = Declaration("font-size", "medium", False)
_RESET_COLOUR = Declaration("color", "black", False)


class Inherited(NamedTuple):
    hidden: bool = False  # For any of the reasons below.
    removed: bool = False
    invisible: bool = False
    transparent: bool = False
    font_size: float = DEFAULT_FONT

    def under(self, look: Look) -> "Inherited":
        if look[1:6] == _NO_EFFECT:
            return self
        return _inherited(
            self.removed or look.removed,
            self.invisible if look.invisible is None else look.invisible,
            self.transparent if look.transparent is None else look.transparent,
            self.font_size * look.font_factor if look.font_size is None else look.font_size,
        )

    def or_as_shown_in(self, other: "Inherited") -> "Inherited":
        return _inherited(
            self.removed and other.removed,
            self.invisible and other.invisible,
            self.transparent and other.transparent,
            max(self.font_size, other.font_size),
        )


@lru_cache(maxsize=256)
def _inherited(removed: bool, invisible: bool, transparent: bool, size: float) -> Inherited:
    hidden = removed or invisible or transparent or size <= UNREADABLE_FONT
    return Inherited(hidden, removed, invisible, transparent, size)


class Cascade:
    def __init__(self, document: Document, styled: bool) -> None:
        self._styled = styled
        self._quirks = not any(type(node) is Doctype for node in document)
        self.sheet = Sheet(ignore_case=self._quirks)
        for style in document.iter_elements("style") if styled else ():
            self.sheet.add(style.text, conditional=not _always_applies(style))
        self._has_rules = bool(self.sheet.certain or self.sheet.possible)
        self.reads_class = self.sheet.asks_class
        self.reads_id_or_hidden = self.sheet.asks_id or bool(document.select_one("[hidden]"))

    def inside(self, element: Element, outer: Inherited) -> tuple[Inherited, bool, bool]:
        """Return the state inside an element and whether it is a block.

        The third value says whether that holds for every element with the same attributes.
        """
        tag, attr, sheet = element.tag, element.attr, self.sheet
        if not self._styled:
            return outer, tag in BLOCKS, True
        names = sheet.names(tag, attr("class"), attr("id")) if self._has_rules else set()
        certain = sheet.certain_for(names) if sheet.certain else ()
        below = self._defaults(element, tag) + certain
        style, marked_hidden = attr("style") or "", attr("hidden") is not None
        look_for = _cached_look if len(style) < 1_000 and len(below) < 50 else _look
        look = look_for(tag, below, style, marked_hidden)
        reusable = not (look.first_line_away or look.placed_away)
        if not reusable and not outer.removed and self._stays_away(element, look):
            look = look._replace(removed=True)
        inner = outer.under(look)
        if inner.hidden and not outer.removed and (possible := sheet.possible_for(names)):
            other = _look(tag, below + possible, style, marked_hidden)
            away = look.removed and (other.first_line_away or other.placed_away)
            inner = inner.or_as_shown_in(outer.under(other._replace(removed=other.removed or away)))
            return inner, look.block or other.block, reusable
        return inner, look.block, reusable

    def _stays_away(self, element: Element, look: Look) -> bool:
        if not look.placed_away:
            return element.find() is None  # With no tags inside, it has no line but its first.
        self.sheet.spend(_SEARCH_COST)
        return element.select_one(_PLACED_ELSEWHERE) is None

    def _defaults(self, element: Element, tag: str) -> tuple[Declaration, ...]:
        """Return what the browser's own sheet and the old attributes undo."""
        if tag in _OWN_FONT or (tag == "table" and self._quirks):
            return _RESET_FONT, _RESET_COLOUR
        if tag == "a" and element.attr("href") is not None:
            return (_RESET_COLOUR,)
        if tag == "font":
            resets = (("size", _RESET_FONT), ("color", _RESET_COLOUR))
            return tuple(reset for name, reset in resets if element.attr(name))
        return ()


def _look(tag: str, below: tuple[Declaration, ...], style: str, marked_hidden: bool) -> Look:
    values = computed(below + parse_declarations(style))
    if marked_hidden:
        values.setdefault("display", "none")
    if tag in ("html", "body"):
        # Their overflow belongs to the window, so it clips nothing.
        values |= {"overflow-x": "visible", "overflow-y": "visible"}
    return look_of(values, _DISPLAY.get(tag, "inline"))


_cached_look = lru_cache(maxsize=4_096)(_look)


def _always_applies(style: Element) -> bool:
    media = (style.attr("media") or "all").strip().lower()
    kind = (style.attr("type") or "text/css").strip().lower()
    if media not in ("all", "screen") or kind != "text/css" or style.attr("title"):
        return False
    return style.closest("template, noscript") is None
