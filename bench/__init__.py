"""Benchmarks: each prints figures that the docs quote. Not part of the installed package."""
