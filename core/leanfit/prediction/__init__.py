"""A finished model at work: predictions, intervals, scores on other tables, formulas, and its file."""
