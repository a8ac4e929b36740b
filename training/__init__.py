"""Rebuilds the bundled model. Not part of the installed package."""
