"""Files to tables, tables to problems, and their folds and coding."""
