"""The accuracy benchmark: leanfit and its peers on the same train/test splits of public tables."""
