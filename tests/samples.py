"""Harmless files for tests: the right headers around nothing that could run."""

import io
import struct
import tarfile
import zipfile
import zlib

EXE = (b"MZ\x90\0".ljust(60, b"\0") + struct.pack("<I", 128)).ljust(128, b"\0") + b"PE\0\0" * 50
ELF = b"\x7fELF\2\1\1".ljust(16, b"\0") + b"\2\0" + bytes(60)
MACH_O = b"\xcf\xfa\xed\xfe" + bytes(60)
SHORTCUT = b"L\0\0\0\x01\x14\x02\0" + bytes(4) + b"\xc0" + bytes(6) + b"F" + bytes(60)
ISO = bytes(32_768) + b"\1CD001\1" + bytes(2_041)
ONENOTE = bytes.fromhex("e4525c7b8cd8a74daeb15378d02996d3") + bytes(60)
MSI_CLASS = bytes.fromhex("84100c0000000000c000000000000046")
SOURCES = {"tool/main.c": b"int x;\n", "tool/main.h": b"int x;\n", "tool/README.md": b"# Tool\n"}


def zipped(files, method=zipfile.ZIP_DEFLATED, encrypted=False):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", method) as archive:
        for name, data in files.items():
            archive.writestr(zipfile.ZipInfo(name), data, method)
        for entry in archive.infolist():
            entry.flag_bits |= encrypted
    return buffer.getvalue()


def tarred(files, compression="", format=tarfile.GNU_FORMAT):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode=f"w:{compression}", format=format) as archive:
        for name, data in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
    return buffer.getvalue()


def rar4(files, encrypted=False, hidden=False):
    def block(kind, flags, fields=b""):
        header = struct.pack("<BHH", kind, flags, 7 + len(fields)) + fields
        return struct.pack("<H", zlib.crc32(header) & 0xFFFF) + header

    out = b"Rar!\x1a\x07\0" + block(0x73, 0x80 * hidden, bytes(6))
    for name, data in files.items():
        size, name = len(data), name.encode()
        fields = struct.pack(
            "<IIBIIBBHI", size, size, 2, zlib.crc32(data), 0, 20, 48, len(name), 32
        )
        out += block(0x74, 0x8000 | 4 * encrypted, fields + name) + data
    return out + block(0x7B, 0)


def rar5(files, encrypted=False, hidden=False):
    def number(value):
        return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + number(value >> 7)

    def block(fields):
        header = number(len(fields)) + fields
        return struct.pack("<I", zlib.crc32(header)) + header

    out = b"Rar!\x1a\x07\1\0" + block(b"\4\0\0\0\x0f" + bytes(16) if hidden else b"\1\0\0")
    extra = b"\x24\1\0\0\x0f" + bytes(32) if encrypted else b""
    for name, data in files.items():
        size, name = number(len(data)), name.encode()
        start = b"\2\3" + number(len(extra)) if extra else b"\2\2"
        fields = b"\4" + size + b"\x20" + struct.pack("<I", zlib.crc32(data)) + b"\0\0"
        out += block(start + size + fields + number(len(name)) + name + extra) + data
    return out + block(b"\5\0\0")


def seven_zip(files):
    """Store files that are not empty in one folder, under a plain header."""

    def number(value):
        return bytes([value]) if value < 128 else b"\xff" + struct.pack("<Q", value)

    body, count = b"".join(files.values()), number(len(files))
    sizes = b"".join(number(len(data)) for data in list(files.values())[:-1])
    names = b"\0" + "".join(f"{name}\0" for name in files).encode("utf-16-le")
    header = b"\1\4\6\0\1\x09" + number(len(body)) + b"\0\7\x0b\1\0\1\1\0\x0c" + number(len(body))
    header += b"\0\x08\x0d" + count + b"\x09" + sizes + b"\0\0"
    header += b"\5" + count + b"\x11" + number(len(names)) + names + b"\0\0"
    start = struct.pack("<QQI", len(body), len(header), zlib.crc32(header))
    return b"7z\xbc\xaf\x27\x1c\0\4" + struct.pack("<I", zlib.crc32(start)) + start + body + header


def cabinet(files):
    entries, body = b"", b""
    for name, data in files.items():
        entries += struct.pack("<II8x", len(data), len(body)) + name.encode() + b"\0"
        body += data
    start = 44 + len(entries)
    header = struct.pack("<4xI4xI4xBBHH6x", start + 8 + len(body), 44, 3, 1, 1, len(files))
    block = struct.pack("<4xHH", len(body), len(body)) + body
    return b"MSCF" + header + struct.pack("<IHH", start, 1, 0) + entries + block


def ole(*streams, root_class=bytes(16), content=b""):
    """A compound file with up to three empty streams, and `content` in a spare sector."""
    free, end = 0xFFFFFFFF, 0xFFFFFFFE

    def entry(name, kind, sibling, child, kind_id=bytes(16)):
        stored = f"{name}\0".encode("utf-16-le")
        fields = (stored, len(stored), kind, 1, free, sibling, child, kind_id, end)
        return struct.pack("<64sHBBIII16s20xI8x", *fields)

    header = bytes.fromhex("d0cf11e0a1b11ae1") + bytes(16)
    header += struct.pack("<5H10xII4x5I4x", 62, 3, 0xFFFE, 9, 6, 1, 1, 4_096, end, 0, end, 0)
    directory = entry("Root Entry", 5, free, 1 if streams else free, root_class)
    for number, name in enumerate(streams, 1):
        directory += entry(name, 2, number + 1 if number < len(streams) else free, free)
    table = struct.pack("<II", 0xFFFFFFFD, end).ljust(512, b"\xff")
    return header.ljust(512, b"\xff") + table + directory.ljust(512, b"\0") + content


def packaged(name):
    """The record that Windows' Packager keeps of an embedded file."""
    return b"Package\0\2\0%b\0C:\\%b\0\0\0\3\0" % (name, name) + bytes(8)


def office(parts=()):
    base = {"[Content_Types].xml": b"<Types/>", "word/document.xml": b"<document/>"}
    return zipped(base | dict(parts))


def relationship(kind, target):
    tag = f'<Relationship Type="http://x.example/{kind}" Target="{target}" TargetMode="External"/>'
    return {"word/_rels/settings.xml.rels": f"<Relationships>{tag}</Relationships>".encode()}


def pdf(*objects, catalog=b"", page=b""):
    """One page, and `objects` numbered from 4."""
    bodies = [
        b"<</Type/Catalog/Pages 2 0 R%b>>" % catalog,
        b"<</Type/Pages/Kids[3 0 R]/Count 1>>",
        b"<</Type/Page/Parent 2 0 R/MediaBox[0 0 595 842]%b>>" % page,
        *objects,
    ]
    body = b"".join(b"%d 0 obj\n%b\nendobj\n" % each for each in enumerate(bodies, 1))
    return b"%PDF-1.7\n" + body + b"trailer\n<</Root 1 0 R>>\n%%EOF\n"


def stream(data, entries=b"", deflate=True):
    if deflate:
        data, entries = zlib.compress(data, 1), entries + b"/Filter/FlateDecode"
    return b"<<%b/Length %d>>\nstream\n%b\nendstream" % (entries, len(data), data)


def object_stream(number, body):
    index = b"%d 0 " % number
    return stream(index + body, b"/Type/ObjStm/N 1/First %d" % len(index))


def pdf_script(code):
    return pdf(b"<</S/JavaScript/JS(%b)>>" % code, catalog=b"/OpenAction 4 0 R")


def pdf_holding(name, data):
    return pdf(b"<</Type/Filespec/F(%b)/EF<</F 5 0 R>>>>" % name, stream(data))


def pdf_link(url):
    return pdf(b"<</Subtype/Link/A<</S/URI/URI(%b)>>>>" % url, page=b"/Annots[4 0 R]")


def rtf_object(data, controls=b""):
    return b"{\\rtf1{\\object\\objemb%b{\\*\\objdata %b}}}" % (controls, data.hex("\n", 8).encode())
