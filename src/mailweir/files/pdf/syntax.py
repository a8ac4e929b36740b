"""PDF objects from bytes (ISO 32000-1 section 7.3). Names become str, strings stay bytes."""

import re
from typing import Any, NamedTuple

from mailweir.files.budget import PDF_TOKENS, UNPACKED, Budget

_BLANK = rb"[\0\t\n\f\r ]"
_REGULAR = rb"[^\0\t\n\f\r ()<>\[\]{}/%]"
_TOKEN = re.compile(
    rb"%(blank)b*+(?:/(?P<name>%(regular)b*+)"
    rb"|(?P<reference>\d{1,10}+)%(blank)b++\d{1,5}+%(blank)b++R"
    rb"|(?P<open><<|\[)|(?P<close>>>|\])|(?P<string>\()|<(?P<hex>[^<>]*+)>?"
    rb"|(?P<comment>%%[^\r\n]*+)|(?P<word>%(regular)b++|.)|\Z)"
    % {b"blank": _BLANK, b"regular": _REGULAR},
    re.S,
)
_STRING_PIECE = re.compile(rb"(?:[^()\\]++|\\.)*+([()]?)", re.S)
_ESCAPE = re.compile(rb"\\([0-7]{1,3}|\r\n|.)", re.S)
_ESCAPES = {b"n": b"\n", b"r": b"\r", b"t": b"\t", b"b": b"\b", b"f": b"\f"}
_NAME_ESCAPE = re.compile(rb"#([0-9A-Fa-f]{2})")
_NOT_HEX = bytes(set(range(256)) - set(b"0123456789abcdefABCDEF"))
_MAX_NAME = 400  # Annex C allows 127 bytes, and each may be escaped.
_SHORT_TOKEN = 32  # Bytes, which the limit on tokens bounds well enough.
_MAX_STRING = 2**16


class Reference(NamedTuple):
    number: int


class Parsed(NamedTuple):
    value: Any
    end: int
    dictionaries: list[dict[str, Any]]  # All that the value holds, however deep.


def parse(data: bytes, start: int, budget: Budget) -> Parsed:
    """Read one object. What is left open at the end of the object or the data is closed."""
    stack: list[tuple[bytes, list[Any]]] = []
    dictionaries: list[dict[str, Any]] = []
    position = start
    value: Any
    while True:
        budget.spend(PDF_TOKENS)
        token = _TOKEN.match(data, position)
        assert token is not None
        kind, value, end = token.lastgroup, None, token.end()
        if end - position > _SHORT_TOKEN:
            budget.exhaust(UNPACKED, end - position)
        ended = kind is None or (kind == "word" and token[kind] in (b"endobj", b"stream", b"obj"))
        position = position if ended else end
        if kind == "name":
            value = _name(token[kind], budget)
        elif kind == "comment":
            continue
        elif kind == "open":
            stack.append((token["open"], []))
            continue
        elif ended or kind == "close":
            if stack:
                opening, value = stack.pop()
                if opening == b"<<":
                    dictionaries.append(value := _dictionary(value))
        elif kind == "string":
            value, position = _string(data, position, budget)
        else:
            value = _simple(token)
        if not stack:
            return Parsed(value, position, dictionaries)
        stack[-1][1].append(value)


def _dictionary(items: list[Any]) -> dict[str, Any]:
    entries = {}
    remaining = iter(items)
    for key in remaining:
        if isinstance(key, str):  # Readers pass over anything else, so it cannot shift the pairs.
            entries[key] = next(remaining, None)
    return entries


def _name(written: bytes, budget: Budget) -> str:
    name = written[:_MAX_NAME]
    if escapes := written.count(b"#"):
        budget.spend(PDF_TOKENS, escapes // 4)
        name = _NAME_ESCAPE.sub(lambda escape: from_hex(escape[1]), name)
    return name.decode("latin-1")


def _simple(token: re.Match[bytes]) -> Any:
    if token["reference"]:
        return Reference(int(token["reference"]))
    if token["hex"] is not None:
        return from_hex(token["hex"])
    word = token["word"]
    return int(word) if word.isdigit() and len(word) < 19 else word == b"true"


def from_hex(written: bytes) -> bytes:
    digits = written.translate(None, _NOT_HEX)
    return bytes.fromhex(digits.decode() + "0" * (len(digits) % 2))


def _string(data: bytes, start: int, budget: Budget) -> tuple[bytes, int]:
    depth, position = 1, start
    while depth:
        budget.spend(PDF_TOKENS)
        piece = _STRING_PIECE.match(data, position)
        assert piece is not None
        budget.exhaust(UNPACKED, piece.end() - position)
        position = piece.end()
        depth = depth + 1 if piece[1] == b"(" else depth - 1 if piece[1] else 0
    written = data[start : min(position - 1, start + _MAX_STRING)]
    budget.spend(PDF_TOKENS, written.count(b"\\") // 4)
    return _ESCAPE.sub(_unescaped, written), position


def _unescaped(escape: re.Match[bytes]) -> bytes:
    code = escape[1]
    if code[0] in b"01234567":
        return bytes([int(code, 8) % 256])
    return b"" if code[0] in b"\r\n" else _ESCAPES.get(code, code)


def text_of(string: bytes) -> str:
    """Decode a text string (section 7.9.2.2)."""
    wide = string.startswith((b"\xfe\xff", b"\xff\xfe"))
    return string.decode("utf-16" if wide else "utf-8-sig", "replace")
