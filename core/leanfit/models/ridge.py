"""Ridge regression with a free intercept; for classes, on their indicators."""

from leanfit.arrays import Arrays, Floats
from leanfit.models.family import Sample
from leanfit.models.least_squares import solve_primal, targets_of
from leanfit.models.linear import Linear
from leanfit.models.settings import Setting


class Ridge(Linear):
    name = "ridge"
    settings = (Setting("alpha", 1.0, tuned=(1e-5, 1e5), log=True),)

    def fit(self, sample: Sample, settings: Floats, seed: int) -> Arrays:
        coefficients, intercept = solve_primal(sample.x, targets_of(sample), sample.weights, settings[0])
        return {"coefficients": coefficients, "intercept": intercept}


FAMILY = Ridge()
