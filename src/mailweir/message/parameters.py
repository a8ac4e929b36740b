"""The value and parameters of Content-Type and Content-Disposition."""

import re
from itertools import islice
from urllib.parse import unquote_to_bytes

from mailweir.message import charsets
from mailweir.message.headers import decode_value

_VALUE = re.compile(rb"(?:[\s\"']|\([^()]*+\))*+([\w.+-]++(?:\s*+/\s*+[\w.+-]++)?)")
# An unquoted value runs to the semicolon, as clients read it, or to the next parameter.
_PARAMETER = re.compile(
    rb"""(?<![\w*-])([\w-]++)(?:\*(\d{1,4}))?(\*)?\s*+=\s*+
        (?:"((?:[^"\\]++|\\.)*+)"?|((?:[^;\s]++|\s++(?![\w*-]++=))*+))""",
    re.X | re.S,
)
_TOKEN = re.compile(rb"[\w.:-]+")
_MAX_PARAMETERS = 2_000  # Room for a long file name in one-letter sections.


class Parameters:
    __slots__ = ("_plain", "_sections", "value")

    def __init__(self, field: bytes) -> None:
        match = _VALUE.match(field) if field else None
        self.value = b"".join(match[1].split()).decode().lower() if match else ""
        self._plain: dict[bytes, bytes] = {}
        self._sections: dict[bytes, dict[int, tuple[bytes, bool]]] = {}
        if b"=" not in field:
            return
        for found in islice(_PARAMETER.finditer(field), _MAX_PARAMETERS):
            name, number, escaped, quoted, bare = found.groups()
            value = bare.rstrip() if quoted is None else quoted
            if quoted and b"\\" in quoted:
                value = re.sub(rb'\\(["\\])', rb"\1", quoted)
            if number is None and escaped is None:
                self._plain.setdefault(name.lower(), value)
            else:
                sections = self._sections.setdefault(name.lower(), {})
                sections.setdefault(int(number or 0), (value, escaped is not None))

    def raw(self, name: bytes) -> bytes:
        if name in self._plain or name not in self._sections:
            return self._plain.get(name, b"")
        return self._joined(name)[0]

    def token(self, name: bytes) -> str:
        """Return a one-word parameter such as a charset, without a comment after it."""
        word = _TOKEN.search(self.raw(name))
        return word[0].decode().lower() if word else ""

    def text(self, name: bytes) -> str:
        """Return a parameter that people read, such as a file name."""
        if name not in self._sections:
            # RFC 2047 forbids encoded words here, and every client accepts them.
            return decode_value(self._plain[name]) if name in self._plain else ""
        data, label = self._joined(name)
        return charsets.decode(data, label) if label else decode_value(data)

    def _joined(self, name: bytes) -> tuple[bytes, str]:
        """Join the sections of an RFC 2231 parameter, and return its charset too."""
        pieces: list[bytes] = []
        label = b""
        for _, (value, escaped) in sorted(self._sections[name].items()):
            if escaped and not pieces and value.count(b"'") >= 2:
                label, _, value = value.split(b"'", 2)
            pieces.append(unquote_to_bytes(value) if escaped else value)
        return b"".join(pieces), label.decode("latin-1")
