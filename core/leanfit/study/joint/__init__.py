"""A job with several targets: a layer over one plan and one study for each."""
