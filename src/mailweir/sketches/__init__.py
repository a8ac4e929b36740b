"""Fingerprints of text."""
