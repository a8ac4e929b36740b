import bz2
import gzip
import lzma
import os
import random
import shutil
import subprocess
import tarfile
import zipfile
from functools import partial

import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import EXE, cabinet, rar4, rar5, seven_zip, tarred, zipped

from mailweir.files import archives, unpack
from mailweir.files.budget import Budget, UnreadableError
from mailweir.files.kinds import kind_of

PACKERS = {
    "zip": zipped,
    "zip-bzip2": partial(zipped, method=zipfile.ZIP_BZIP2),
    "zip-lzma": partial(zipped, method=zipfile.ZIP_LZMA),
    "tar": tarred,
    "pax": partial(tarred, format=tarfile.PAX_FORMAT),
    "rar4": rar4,
    "rar5": rar5,
    "7z": seven_zip,
    "cab": cabinet,
}
FILES = st.dictionaries(
    st.text("abcé請 .", min_size=1, max_size=60), st.binary(min_size=1, max_size=300), min_size=1
)
FOLDER = {"a.txt": b"Hello\n" * 900, "empty": b"", "sub/setup.exe": EXE, "sub/é.txt": b"Bye"}


def listing(data, kind=None):
    found = archives.members(kind or kind_of(data), "a", data, Budget())
    return {member.name: member.read and member.read(2**20) for member in found}


@pytest.fixture
def seven():
    """Run 7-Zip, which knows nothing of our readers or our samples."""
    if not (program := shutil.which("7zz")):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("7zz is not installed")
    return lambda *words, cwd: subprocess.run(
        [program, *words], cwd=cwd, check=True, capture_output=True, env={"LC_ALL": "C.UTF-8"}
    )


@pytest.mark.parametrize("packer", PACKERS)
@given(files=FILES)
def test_what_is_packed_is_listed(packer, files):
    assert listing(PACKERS[packer](files)) == (dict.fromkeys(files) if packer == "cab" else files)


@pytest.mark.parametrize("packer", PACKERS)
@given(changes=st.dictionaries(st.integers(0, 600), st.integers(0, 255)), cut=st.integers(0, 200))
def test_damage_ends_a_listing_with_a_reason(packer, changes, cut):
    whole = PACKERS[packer]({"a.txt": b"Hello", "b.exe": EXE[:70]})
    data = bytearray(whole[: max(8, len(whole) - cut)])
    for place, value in changes.items():
        data[place % len(data)] = value
    try:
        outcome = len(listing(bytes(data), kind_of(whole)))
    except UnreadableError as error:
        outcome = len(str(error))
    assert outcome < len(whole) + 100


@pytest.mark.parametrize(
    ("method", "module"), [(unpack.GZIP, gzip), (unpack.BZIP2, bz2), (unpack.XZ, lzma)]
)
@given(pieces=st.lists(st.binary(max_size=50), min_size=1, max_size=3), most=st.integers(0, 200))
def test_joined_streams_unpack_up_to_the_size_asked(method, module, pieces, most):
    packed = b"".join(
        module.compress(piece, **{"preset" if module is lzma else "compresslevel": 1})
        for piece in pieces
    )
    assert unpack.unpack(method, packed, most, Budget()) == b"".join(pieces)[:most]


@pytest.mark.parametrize(
    ("method", "module"), [(unpack.GZIP, gzip), (unpack.BZIP2, bz2), (unpack.XZ, lzma)]
)
def test_streams_longer_than_a_step(method, module):
    data = random.Random(1).randbytes(20_000) + bytes(3 * 2**20) + b"end"
    assert unpack.unpack(method, module.compress(data) * 2, 2**24, Budget()) == data * 2


@pytest.mark.parametrize(
    ("options", "readable"),
    [
        ("", True),
        ("-ms=off", True),
        ("-mhc=off", True),
        ("-mf=off -m0=lzma", True),
        ("-mf=BCJ", True),
        ("-mf=off -m0=copy", True),
        ("-mf=off -m0=bzip2", True),
        ("-mf=off -m0=deflate", True),
        ("-mf=BCJ2", False),
        ("-m0=ppmd", False),
        ("-psecret", False),
        ("-psecret -mf=BCJ2", False),
        ("-psecret -mhe=on", False),
        ("-tzip", True),
        ("-tzip -psecret -mem=AES256", False),
    ],
)
def test_archives_written_by_7zip(seven, tmp_path, options, readable):
    (tmp_path / "in/sub").mkdir(parents=True)
    for name, data in FOLDER.items():
        (tmp_path / "in" / name).write_bytes(data)
    seven("a", *options.split(), "../out.7z", ".", cwd=tmp_path / "in")
    data = (tmp_path / "out.7z").read_bytes()
    members = list(archives.members(kind_of(data), "out.7z", data, Budget()))
    assert any(member.encrypted for member in members) == ("-psecret" in options)
    found = {name: content or b"" for name, content in listing(data).items()}
    names = [""] if "-mhe" in options else FOLDER
    assert found == (FOLDER if readable else dict.fromkeys(names, b""))


@pytest.mark.parametrize("packer", ["7z", "cab"])
def test_7zip_accepts_the_samples(seven, tmp_path, packer):
    (tmp_path / "sample").write_bytes(PACKERS[packer]({"a.txt": b"Hello", "b.exe": EXE}))
    assert seven("e", "-so", "sample", "b.exe", cwd=tmp_path).stdout == EXE
