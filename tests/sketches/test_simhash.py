import pytest
from hypothesis import given
from hypothesis import strategies as st

from mailweir.sketches.simhash import bands, simhash

MASK = 2**64 - 1


def word_hash(word):
    z = 0xCBF29CE484222325
    for byte in word.encode():
        z = (z ^ byte) * 0x100000001B3 & MASK
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 & MASK
    z = (z ^ z >> 27) * 0x94D049BB133111EB & MASK
    return z ^ z >> 31


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("a", 0x02C0BDBF481420F8),
        ("Hello, WORLD hello", 0x16FE05A1C75BCD0F),
        ("Größe 中文 x_y 42", 0x2E38AAC077B41BAA),
        (" -- ", None),
    ],
)
def test_fixed_vectors(text, value):
    assert simhash(text) == value


@given(st.text("abAÉé1中 _'-.", max_size=40))
def test_simhash_follows_its_definition(text):
    words = "".join(char if char.isalnum() else " " for char in text).split()
    hashes = [word_hash(word.lower()) for word in words]
    bits = [bit for bit in range(64) if sum(1 if h >> bit & 1 else -1 for h in hashes) > 0]
    assert simhash(text) == (sum(1 << bit for bit in bits) if words else None)


@given(st.lists(st.text("abcé中", min_size=1, max_size=30), min_size=20, max_size=60))
def test_many_words_of_any_length_hash_as_one_does(words):
    hashes = [word_hash(word) for word in words]
    bits = [bit for bit in range(64) if sum(1 if h >> bit & 1 else -1 for h in hashes) > 0]
    assert simhash(" ".join(words)) == sum(1 << bit for bit in bits)


@given(st.integers(0, MASK), st.sets(st.integers(0, 63), max_size=3))
def test_hashes_within_three_bits_share_a_band(value, flipped):
    assert set(bands(value)) & set(bands(value ^ sum(1 << bit for bit in flipped)))


def test_equal_bits_in_different_bands_are_different_buckets():
    assert len(set(bands(0))) == 4
