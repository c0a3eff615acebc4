"""Forests, boosting and the model tree."""
