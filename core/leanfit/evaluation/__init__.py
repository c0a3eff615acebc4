"""Requests, the pure function that answers them, and the local thread pool."""
