"""A first set-up: the files that mailweir needs, and the lines that a mail server needs."""
