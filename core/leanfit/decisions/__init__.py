"""From a model or a table to a decision: the best settings, and the trials to run next."""
