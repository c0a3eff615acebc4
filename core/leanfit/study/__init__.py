"""Outer folds, repeats and the scheduler: from a table and a spec to a result."""
