"""Split text into normalised words, in any script."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from itertools import compress
from operator import not_

from mailweir.text.confusables import unmix
from mailweir.text.normalise import fold_digits

MAX_WORD = 64  # Characters. A longer run is a code or padding, and is cut.

# Thai, Lao, Burmese, Khmer, kana and Han: written without spaces, so split by dictionary.
_UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005-\u3007\u3040-\u30ff\u3400-\u9fff"
    "\uf900-\ufaff\U00020000-\U000323af"
)
_UNSPACED_RUN = re.compile(f"[{_UNSPACED}]{{1,1000}}")
_KEEP = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789'"
_ASCII_SEPARATORS = bytes(byte if byte in _KEEP or byte > 0x7F else 0x20 for byte in range(256))
_APOSTROPHE_OUTSIDE_WORD = re.compile(r"(?<![^\W\d])'|'(?![^\W\d])")
_CACHED_LENGTH = 60  # Bytes.


@dataclass(slots=True)
class Disguise:
    """How often a text was written so that a person reads one word and a filter another."""

    invisible: int = 0
    mixed: int = 0
    leet: int = 0


def split_words(text: str, disguise: Disguise | None = None) -> list[str]:
    """Return the lower-case words of cleaned text, counting the disguised ones in `disguise`.

    A word is a run of letters, marks and digits, with any apostrophe between two letters.
    """
    if not text.isascii():
        text = _space_out(text.replace("’", "'"))
    spaced = text.encode().translate(_ASCII_SEPARATORS)
    tokens = spaced.split()
    if not tokens:
        return []
    # Most tokens are ASCII letters and only need lowering. Python looks at the others alone.
    plain = b" ".join(tokens).lower().decode().split(" ")
    unusual: Iterable[int] = range(len(tokens))
    if max(map(len, tokens)) <= MAX_WORD:
        unusual = compress(unusual, map(not_, map(bytes.isalpha, tokens)))
    words: list[str] = []
    done = 0
    for place in unusual:
        token = tokens[place]
        found, mixed, leet = (_cached_words if len(token) < _CACHED_LENGTH else _words)(token)
        words += plain[done:place]
        words += found
        done = place + 1
        if disguise and (mixed or leet):
            disguise.mixed += mixed
            disguise.leet += leet
    return words + plain[done:]


def _space_out(text: str) -> str:
    runs = _UNSPACED_RUN.findall(text)
    if not runs:
        return text
    from icu4py.breakers import WordBreaker  # 40 MB of dictionaries that most mail never needs.

    # Setting a breaker up costs more than a run, so all the runs share one.
    spaced = iter(" ".join(WordBreaker("\n".join(runs), "und")).split("\n"))
    return _UNSPACED_RUN.sub(lambda _: f" {next(spaced)} ", text)


def _words(encoded: bytes) -> tuple[tuple[str, ...], int, int]:
    token = encoded.decode()
    if not token.isalnum():
        token = _APOSTROPHE_OUTSIDE_WORD.sub(" ", token)
        token = token.translate({ord(char): " " for char in set(token) if _separates(char)})
    words, mixed, leet = [], 0, 0
    for piece in token.split():
        written = piece[:MAX_WORD]
        if not any(map(str.isalnum, written)):  # Marks with no letter under them.
            continue
        unmixed = written if written.isascii() else unmix(written)
        lower = unmixed.replace("İ", "i").lower()
        # Random codes mix cases; a disguised word is typed like any other.
        typed = written.isupper() or written[1:].islower()
        word = fold_digits(lower) if typed else lower
        mixed += unmixed != written
        leet += word != lower
        words.append(word)
    return tuple(words), mixed, leet


_cached_words = lru_cache(maxsize=16_384)(_words)


def _separates(char: str) -> bool:
    return not (char.isalnum() or char == "'" or unicodedata.category(char)[0] == "M")
