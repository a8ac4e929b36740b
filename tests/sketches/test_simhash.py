from hypothesis import given
from hypothesis import strategies as st

from mailweir.sketches.simhash import simhash

MASK = 2**64 - 1


def word_hash(word):
    z = 0xCBF29CE484222325
    for byte in word.encode():
        z = (z ^ byte) * 0x100000001B3 & MASK
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 & MASK
    z = (z ^ z >> 27) * 0x94D049BB133111EB & MASK
    return z ^ z >> 31


@given(st.text("abAÉé1中 _'-.", max_size=40))
def test_simhash_follows_its_definition(text):
    words = "".join(char if char.isalnum() else " " for char in text).split()
    hashes = [word_hash(word.lower()) for word in words]
    bits = [bit for bit in range(64) if sum(1 if h >> bit & 1 else -1 for h in hashes) > 0]
    assert simhash(text) == (sum(1 << bit for bit in bits) if words else None)
