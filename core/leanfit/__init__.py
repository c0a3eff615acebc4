"""Find the few columns that predict a target, fit the model, and say honestly how well it will do."""
