"""leanfit from Python: running and loading jobs, and turning keywords and splitters into a spec."""
