"""From characters to words: normalising, patterns, splitting and language."""
