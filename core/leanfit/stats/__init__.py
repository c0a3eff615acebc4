"""Metrics, estimates, stability and significance tests."""
