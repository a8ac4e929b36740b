"""A structure built to outlast the reader is evidence in itself."""

from collections.abc import Iterator

from mailweir.checks.base import Check
from mailweir.message import Message
from mailweir.result import Hit, Symbol
from mailweir.session import Session

PADDED = Symbol(
    "PADDED", 3.0, "The message has more parts, levels, headers or tags than mail programs write."
)


def check(message: Message, session: Session) -> Iterator[Hit]:
    if passed := [limit for limit in message.limits if limit.only_padding_exceeds]:
        yield PADDED.hit(", ".join(f"more than {limit.most:,} {limit.name}" for limit in passed))


CHECK = Check("padding", (PADDED,), check)
