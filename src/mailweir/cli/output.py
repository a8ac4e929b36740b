"""Print for people and for programs. Text from mail never steers the terminal."""

import json
import re
import textwrap
from typing import Any

from mailweir.result import printable

WIDTH = 80
# JSON escapes the other controls itself. These too can steer a terminal or end a line, and a
# file name that is not UTF-8 comes as surrogates.
_UNSAFE_IN_JSON = re.compile("[\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def print_json(value: Any) -> None:
    line = json.dumps(value, ensure_ascii=False)
    print(_UNSAFE_IN_JSON.sub(lambda char: f"\\u{ord(char[0]):04x}", line))


def print_row(label: str, text: str) -> None:
    """Print `text` after `label`, wrapped to stay to the right of it."""
    lines = textwrap.wrap(printable(text), WIDTH - len(label), break_on_hyphens=False)
    print((label + f"\n{' ' * len(label)}".join(lines)).rstrip())


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
