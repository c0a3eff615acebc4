"""Real services to measure and to break, for `benchmarks.scale`, `benchmarks.soak` and the tests of faults."""
