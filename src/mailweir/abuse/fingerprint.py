"""The bucket keys of a message. Copies of one letter share at least one; strangers share none."""

from mailweir.message import Message
from mailweir.message.letter import letter_words
from mailweir.sketches.minhash import MIN_PAIRS, Buckets, bucket_keys
from mailweir.sketches.simhash import bands, simhash


def fingerprint(message: Message, method: str = "minhash") -> Buckets | None:
    """Return four keys, or None if the text is too short to identify a letter."""
    if method == "minhash":
        return bucket_keys(letter_words(message))
    value = simhash(message.text) if len(message.words) > MIN_PAIRS else None
    return None if value is None else bands(value)
