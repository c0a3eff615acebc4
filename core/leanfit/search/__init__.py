"""A file or a folder for each strategy, and what they share."""
