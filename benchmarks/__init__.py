"""Benchmarks: each is run as `python -m benchmarks.NAME` and writes to benchmarks/results."""
