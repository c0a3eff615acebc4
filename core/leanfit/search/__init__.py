"""One module a strategy, and the operators that they share."""
