"""What a rule or a plug-in may call a symbol."""

import re
from collections.abc import Collection

# It goes into X-Spam-Status, and must fit the commands' tables at 80 columns.
_NAME = re.compile(r"[A-Z][A-Z0-9_]{0,43}")


def require_usable(name: str, taken: Collection[str]) -> None:
    if not _NAME.fullmatch(name):
        raise ValueError(f"{name!r} is no symbol's name. Use up to 44 capitals, digits and _.")
    if name in taken:
        raise ValueError(f"there already is a symbol {name}. Choose another name.")
