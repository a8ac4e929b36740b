"""One file per check: its symbols, their points, and the evidence for them."""
