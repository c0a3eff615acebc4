"""Ridge and logistic regression."""
