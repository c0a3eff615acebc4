"""Extremely randomised trees (Geurts et al. 2006): a forest whose trees see every row and cut at random places."""

from leanfit.models.forest import Forest


class ExtraTrees(Forest):
    name = "extra-trees"
    random_cuts = True


FAMILY = ExtraTrees()
