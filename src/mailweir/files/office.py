"""Macros, remote templates and packaged files in Office and RTF documents.

An OLE file is searched for its directory entries, not walked: its sector chains can be made to
loop, and a search also finds the entries of documents inside it.
"""

import html
import re
from collections.abc import Iterator

from mailweir.files.archives import Member
from mailweir.files.budget import MEMBERS, PAGE_TAGS, Budget
from mailweir.files.signs import Sign, Trait

_STREAM = 2  # [MS-CFB] section 2.6.1: an entry has a name of 64 bytes, its length, then its type.
_MAX_XML = 2**20
# The Packager's record: a label, the original path, then a mark for "the file is embedded".
_PACKAGE_END = re.compile(rb"\0\0\0\x03\0(?<=\w{2}.{5})", re.S)
_PACKAGE = re.compile(rb"\x02\0([^\0-\x1f]{1,260}+)\0([^\0-\x1f]{1,260}+)\Z")
_RELATIONSHIP = re.compile(r"<(?:\w{1,30}:)?Relationship\s[^<>]*+")
_LOADED = re.compile(r"/(?:attachedTemplate|oleObject|frame|subDocument)[\"']")
_REMOTE = re.compile(r"""\sTarget\s*+=\s*+["']\s*+((?:mhtml:|https?:|ms-\w++:)[^"']*+)""", re.I)
_RTF_OBJECT = re.compile(rb"\\obj(?:data|emb|autlink|link|ocx|html)(?![a-z])")
_RTF_DATA = re.compile(rb"\\objdata(?![a-z])([^}]*+)")
_RTF_CLASS = re.compile(rb"\\objclass ([\w. ]{1,40})")
_RTF_TEMPLATE = re.compile(rb"\\\*\\template\s++(https?:[^}\s]{1,200})")
_NOT_HEX = bytes(set(range(256)) - set(b"0123456789abcdefABCDEF"))


def ole_signs(data: bytes) -> Iterator[Sign]:
    if _has_stream(data, "_VBA_PROJECT"):
        yield Sign(Trait.MACROS, "holds VBA macros")
    if _has_stream(data, "EncryptedPackage"):
        yield Sign(Trait.ENCRYPTED, "is an encrypted Office document")


def _has_stream(data: bytes, name: str) -> bool:
    stored = f"{name}\0".encode("utf-16-le")
    # Names are compared without regard to case.
    entry = re.escape(stored) + b".{%d}" % (64 - len(stored))
    entry += re.escape(bytes([len(stored), 0, _STREAM]))
    return re.search(entry, data, re.I | re.S) is not None


def packaged_files(data: bytes, budget: Budget) -> Iterator[Member]:
    """Yield the names of files that a double click on their icon in the document would open."""
    if b"Package" not in data and "Ole10Native".encode("utf-16-le") not in data:
        return
    for end in _PACKAGE_END.finditer(data):
        budget.spend(MEMBERS)
        if record := _PACKAGE.search(data, max(0, end.start() - 524), end.start()):
            yield Member(record[2].decode("latin-1"), 0)


def package_signs(members: list[Member], budget: Budget) -> Iterator[Sign]:
    """Examine the parts of an Office Open XML or OpenDocument file."""
    for member in members:
        name = member.name.lower()
        if name.endswith("vbaproject.bin"):
            yield Sign(Trait.MACROS, "holds VBA macros")
        elif name.startswith("xl/macrosheets/"):
            yield Sign(Trait.MACROS, "holds Excel 4 macro sheets")
        elif name.startswith("basic/") and not name.endswith(("script-lb.xml", "script-lc.xml")):
            yield Sign(Trait.MACROS, "holds Basic macros")
        elif name.endswith(".rels") and member.read:
            xml = member.read(_MAX_XML)
            budget.spend(PAGE_TAGS, xml.count(b"<") + xml.count(b"&"))
            yield from _remote_parts(xml)


def _remote_parts(xml: bytes) -> Iterator[Sign]:
    codec = "utf-16" if xml.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8"
    for tag in _RELATIONSHIP.findall(xml.decode(codec, "replace")):
        tag = html.unescape(tag)
        if _LOADED.search(tag) and (target := _REMOTE.search(tag)):
            yield Sign(Trait.REMOTE_TEMPLATE, f"loads {target[1][:200]} when opened")
            return


def rtf_signs(data: bytes) -> Iterator[Sign]:
    if _RTF_OBJECT.search(data):
        named = _RTF_CLASS.search(data)
        what = f"an embedded object ({named[1].decode()})" if named else "an embedded object"
        yield Sign(Trait.RTF_OBJECT, f"holds {what}")
        if b"\\objupdate" in data:
            yield Sign(Trait.RTF_SELF_LOADING, f"holds {what} that loads when it is opened")
    if template := _RTF_TEMPLATE.search(data):
        yield Sign(Trait.REMOTE_TEMPLATE, f"loads {template[1].decode('latin-1')} when opened")


def rtf_packaged_files(data: bytes, budget: Budget) -> Iterator[Member]:
    for found in _RTF_DATA.finditer(data):
        budget.spend(MEMBERS)
        digits = found[1].translate(None, _NOT_HEX)
        yield from packaged_files(bytes.fromhex(digits[: len(digits) & ~1].decode()), budget)
