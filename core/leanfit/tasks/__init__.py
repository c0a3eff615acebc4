"""One class a task, with all that depends on the kind of target."""
