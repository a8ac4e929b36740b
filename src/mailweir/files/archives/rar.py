"""The names in a RAR archive, versions 4 and 5, and the bytes of files that are only stored.

`rarfile` is not used: for a compressed comment it writes a temporary file and runs unrar on it.
"""

from collections.abc import Iterator
from functools import partial

from mailweir.files.archives.member import HIDDEN_LISTING, Cursor, Member
from mailweir.files.budget import MEMBERS, Budget, UnreadableError
from mailweir.files.unpack import unpack

_SIGNATURE_5 = b"Rar!\x1a\x07\x01\0"
_MAIN_4, _FILE_4, _END_4 = 0x73, 0x74, 0x7B
_FILE_5, _ENCRYPTION_5, _END_5 = 2, 4, 5
_MAX_RECORDS = 16  # RAR 5 defines seven kinds of extra record for a file.


def members(data: bytes, budget: Budget) -> Iterator[Member]:
    return _version_5(data, budget) if data.startswith(_SIGNATURE_5) else _version_4(data, budget)


def _version_4(data: bytes, budget: Budget) -> Iterator[Member]:
    archive = Cursor(data, 7)
    while archive.left > 0:
        budget.spend(MEMBERS)
        _, kind, flags, header_size = (archive.fixed(size) for size in (2, 1, 2, 2))
        header = Cursor(archive.take(header_size - 7))
        if kind == _END_4:
            return
        if kind == _MAIN_4 and flags & 0x80:
            yield HIDDEN_LISTING
            return
        packed = header.fixed(4) if flags & 0x8000 or kind == _FILE_4 else 0
        body = memoryview(data)[archive.position : archive.position + packed]
        archive.position += packed
        if kind == _FILE_4 and flags & 0xE0 != 0xE0:  # All three bits mark a folder.
            size, _, method, name_size, _ = (header.fixed(size) for size in (4, 10, 1, 2, 4))
            header.take(8 if flags & 0x100 else 0)  # The high halves of both sizes.
            # A plain name comes first, then perhaps a NUL and a Unicode one.
            name = header.take(name_size).partition(b"\0")[0]
            yield _member(name, size, body if method == 0x30 else None, bool(flags & 4), budget)


def _version_5(data: bytes, budget: Budget) -> Iterator[Member]:
    archive = Cursor(data, len(_SIGNATURE_5))
    while archive.left > 0:
        budget.spend(MEMBERS)
        archive.take(4)
        header = Cursor(archive.take(_number(archive)))
        kind, flags = _number(header), _number(header)
        if kind == _END_5:
            return
        if kind == _ENCRYPTION_5:
            yield HIDDEN_LISTING
            return
        extra_size = _number(header) if flags & 1 else 0
        packed = _number(header) if flags & 2 else 0
        body = memoryview(data)[archive.position : archive.position + packed]
        archive.position += packed
        if kind != _FILE_5:
            continue
        file_flags, size, _ = _number(header), _number(header), _number(header)
        header.take(4 * (file_flags & 0b110).bit_count())  # A time and a checksum.
        stored = not _number(header) & 0x380
        _number(header)
        name = header.take(_number(header))
        encrypted = _has_encryption_record(header.data[len(header.data) - extra_size :])
        if not file_flags & 1:  # Not a folder.
            yield _member(name, size, body if stored else None, encrypted, budget)


def _has_encryption_record(extra: bytes) -> bool:
    records = Cursor(extra)
    for _ in range(_MAX_RECORDS):
        if records.left and records.take(_number(records)).startswith(b"\x01"):
            return True
    return False


def _member(
    name: bytes, size: int, stored: memoryview | None, encrypted: bool, budget: Budget
) -> Member:
    read = None if stored is None or encrypted else partial(unpack, None, stored, budget=budget)
    return Member(name.decode(errors="replace"), size, read, encrypted)


def _number(cursor: Cursor) -> int:
    """Read seven bits to a byte, lowest first."""
    value = 0
    for shift in range(0, 70, 7):
        byte = cursor.fixed(1)
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            return value
    raise UnreadableError("the archive is damaged or cut short")
