"""Comparing settings: a job for each, on the same outer folds, and paired tests between them."""
