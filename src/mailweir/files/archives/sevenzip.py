"""7z, after 7zFormat.txt of the LZMA SDK: every name, and the contents under common methods.

A "folder" there is a run of files that were compressed as one stream.
"""

import lzma
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial

from mailweir.files import unpack
from mailweir.files.archives.member import HIDDEN_LISTING, Cursor, Member
from mailweir.files.budget import FILE_SIZE, MEMBERS, Budget, UnreadableError

_END, _HEADER, _MAIN_STREAMS, _FILES, _PACK_INFO, _UNPACK_INFO, _SUBSTREAMS = 0, 1, 4, 5, 6, 7, 8
_SIZE, _CRC, _FOLDER, _UNPACK_SIZE, _FILE_COUNTS, _EMPTY_STREAM = 9, 10, 11, 12, 13, 14
_EMPTY_FILE, _NAMES, _ENCODED_HEADER = 15, 17, 23
_START = 32  # Offsets count from the end of the signature header.
_COPY, _LZMA, _LZMA2, _X86 = b"\0", b"\3\1\1", b"\x21", b"\3\3\1\3"
_DEFLATE, _BZIP2, _AES = b"\4\1\x08", b"\4\2\2", b"\6\xf1\7\1"
_PLAIN_METHODS = {_COPY: None, _DEFLATE: unpack.DEFLATE, _BZIP2: unpack.BZIP2}
_MAX_STREAMS = 8  # In one folder. 7-Zip's most elaborate method, encrypted, has eight coders.
_MAX_PROPERTIES = 64
_MAX_HEADER = 2**23


class _Header(Cursor):
    def number(self) -> int:
        """Read a number whose first byte has a leading one for each byte that follows."""
        first = self.fixed(1)
        following = 8 - (first ^ 0xFF).bit_length()
        return self.fixed(following) | (first & (0x7F >> following)) << (8 * following)

    def count(self, most: int) -> int:
        if (count := self.number()) > most:
            raise UnreadableError(Budget.over(MEMBERS))
        return count

    def has(self, mark: int) -> bool:
        found = self.data.startswith(bytes([mark]), self.position)
        self.position += found
        return found

    def expect(self, mark: int) -> None:
        if not self.has(mark):
            raise UnreadableError("the archive is damaged or cut short")

    def bits(self, count: int) -> list[bool]:
        packed = self.take((count + 7) // 8)
        return [bool(packed[index // 8] & 0x80 >> index % 8) for index in range(count)]

    def checksums(self, count: int) -> list[bool]:
        """Pass over any checksums of `count` streams, and tell which had one."""
        if not self.has(_CRC):
            return [False] * count
        present = [True] * count if self.fixed(1) else self.bits(count)
        self.take(4 * sum(present))
        return present


@dataclass(slots=True)
class _Folder:
    coders: dict[bytes, bytes] = field(default_factory=dict)  # Each method's properties.
    inputs: int = 0
    outputs: int = 0
    final_output: int = 0
    size: int = 0
    file_sizes: list[int] = field(default_factory=list)
    packed: memoryview | bytes = b""
    unpacked: bytes = b""
    asked: int = 0

    @property
    def readable(self) -> bool:
        methods = self.coders.keys() - {_X86}
        return len(methods) == 1 and methods <= {_LZMA, _LZMA2, *_PLAIN_METHODS}

    def read(self, start: int, size: int, budget: Budget, most: int) -> bytes:
        end = start + min(size, most)
        if end > self.asked and self.asked < FILE_SIZE.most:
            # A stream can only be read from its start, so reach well past this file.
            self.asked = min(max(end, 4 * self.asked), FILE_SIZE.most)
            longer = unpack.unpack(self._method(), self.packed, self.asked, budget)
            self.unpacked = max(self.unpacked, longer, key=len)
        if end > FILE_SIZE.most:
            budget.note(FILE_SIZE.reason)
        return self.unpacked[start:end]

    def _method(self) -> unpack.Method | None:
        branches = [{"id": lzma.FILTER_X86}] if _X86 in self.coders else []
        if _LZMA in self.coders:
            # Without an end mark the branch filter would hold back the last bytes.
            return unpack.raw_lzma(unpack.lzma1_filter(self.coders[_LZMA]))
        if _LZMA2 in self.coders:
            window = max(min(self.size, FILE_SIZE.most), 2**12)
            return unpack.raw_lzma(*branches, {"id": lzma.FILTER_LZMA2, "dict_size": window})
        return next(_PLAIN_METHODS[method] for method in self.coders if method != _X86)


def members(data: bytes, budget: Budget) -> Iterator[Member]:
    start = Cursor(data, 12)
    header = _Header(Cursor(data, _START + start.fixed(8)).take(start.fixed(8)))
    if header.has(_ENCODED_HEADER):
        folders = _streams(header, data, budget)
        if any(_AES in folder.coders for folder in folders):
            yield HIDDEN_LISTING
            return
        if len(folders) != 1 or not folders[0].readable:
            raise UnreadableError("the list of files is packed by a method that is not read")
        header = _Header(folders[0].read(0, folders[0].size, budget, _MAX_HEADER))
    if not header.left:  # An empty archive.
        return
    header.expect(_HEADER)
    contents = _contents(
        _streams(header, data, budget) if header.has(_MAIN_STREAMS) else [], budget
    )
    if header.has(_FILES):
        for name, has_content in _files(header, budget):
            member = next(contents, Member("", 0)) if has_content else Member("", 0)
            yield member._replace(name=name)


def _contents(folders: list[_Folder], budget: Budget) -> Iterator[Member]:
    for folder in folders:
        start = 0
        for size in folder.file_sizes:
            read = partial(folder.read, start, size, budget) if folder.readable else None
            yield Member("", size, read, _AES in folder.coders)
            start += size


def _streams(header: _Header, data: bytes, budget: Budget) -> list[_Folder]:
    most = budget.available(MEMBERS)
    packs: list[memoryview] = []
    if header.has(_PACK_INFO):
        position, count = _START + header.number(), header.count(most)
        header.expect(_SIZE)
        for _ in range(count):
            packs.append(memoryview(data)[position : (position := position + header.number())])
        header.checksums(count)
        header.expect(_END)
    folders: list[_Folder] = []
    checked: list[bool] = []
    if header.has(_UNPACK_INFO):
        header.expect(_FOLDER)
        count = header.count(most)
        header.expect(0)  # The folders follow here, not in another stream.
        folders = [_folder(header) for _ in range(count)]
        header.expect(_UNPACK_SIZE)
        used = 0
        for folder in folders:
            folder.size = [header.number() for _ in range(folder.outputs)][folder.final_output]
            folder.file_sizes = [folder.size]
            folder.packed = packs[used] if used < len(packs) else b""
            used += folder.inputs
        checked = header.checksums(count)
        header.expect(_END)
    if header.has(_SUBSTREAMS):
        _divide(header, folders, checked, most)
    header.expect(_END)
    return folders


def _folder(header: _Header) -> _Folder:
    folder = _Folder()
    for _ in range(header.count(_MAX_STREAMS)):
        flags = header.fixed(1)
        method = header.take(flags & 0x0F)
        folder.inputs += header.count(_MAX_STREAMS) if flags & 0x10 else 1
        folder.outputs += header.count(1) if flags & 0x10 else 1
        folder.coders[method] = header.take(header.number()) if flags & 0x20 else b""
    # All outputs but one feed another coder; the inputs that remain come from the archive.
    bound = [(header.number(), header.number())[1] for _ in range(folder.outputs - 1)]
    folder.inputs -= len(bound)
    if folder.inputs < 1 or not folder.outputs:
        raise UnreadableError("the archive is damaged or cut short")
    folder.final_output = min(set(range(folder.outputs)) - set(bound))
    for _ in range(folder.inputs if folder.inputs > 1 else 0):
        header.number()
    return folder


def _divide(header: _Header, folders: list[_Folder], checked: list[bool], most: int) -> None:
    """Read how many files each folder holds, and their sizes."""
    given = header.has(_FILE_COUNTS)
    counts = [header.number() if given else 1 for _ in folders]
    if sum(counts) > most:
        raise UnreadableError(Budget.over(MEMBERS))
    sized = header.has(_SIZE)
    for folder, count in zip(folders, counts, strict=True):
        sizes = [header.number() for _ in range(count - 1)] if sized else []
        folder.file_sizes = [*sizes, max(0, folder.size - sum(sizes))] if count else []
    known = sum(count == 1 and has for count, has in zip(counts, checked, strict=True))
    header.checksums(sum(counts) - known)
    header.expect(_END)


def _files(header: _Header, budget: Budget) -> Iterator[tuple[str, bool]]:
    """Yield each file's name, and whether it has content. Directories are left out."""
    count = header.number()
    budget.spend(MEMBERS, count)
    properties = {}
    for _ in range(_MAX_PROPERTIES):
        if (mark := header.fixed(1)) == _END:
            break
        properties[mark] = header.take(header.number())
    none = bytes(count)
    empty = _Header(properties.get(_EMPTY_STREAM, none)).bits(count)
    empty_files = iter(_Header(properties.get(_EMPTY_FILE, none)).bits(sum(empty)))
    names = properties.get(_NAMES, b"")[1:].decode("utf-16-le", "replace").split("\0", count)
    for index, is_empty in enumerate(empty):
        if not is_empty or next(empty_files):
            yield names[index] if index < len(names) else "", not is_empty
