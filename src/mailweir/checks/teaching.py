"""What one message teaches the classifier and the memory."""

import numpy as np

from mailweir.brands import BrandTable
from mailweir.checks.marks import marks_of
from mailweir.checks.profile.parties import parties_of
from mailweir.classifier.features import features_of, language_key
from mailweir.classifier.keys import hashes_of
from mailweir.classifier.learning import Example, identity_of
from mailweir.message import Message
from mailweir.message.hosts import registered_domain


def example_of(message: Message, brands: BrandTable, proved: str | None = None) -> Example:
    features = features_of(message)
    parties = parties_of(message, brands)
    hashes = hashes_of(features)
    # Spam can claim any domain, so the claim is not held against the domain's owner.
    domain = registered_domain(parties.host)
    claims = (f"from:domain:{domain}", f"url:domain:{domain}")
    claimed = [place for place, name in enumerate(features.facts) if name in claims]
    return Example(
        identity_of(message),
        language_key(message),
        hashes,
        np.delete(hashes, claimed),
        parties.hang_together,
        marks_of(message, parties, proved).padded(),
    )
