"""L2 logistic regression, binary and multinomial."""

from leanfit.arrays import Arrays, Floats
from leanfit.models.family import Batch, CrossPredictions, CrossValidation, Sample, one_fold
from leanfit.models.linear.base import Linear
from leanfit.models.linear.logistic_solver import cross_fit
from leanfit.models.linear.narrowing import cross_narrowed, narrowed, widened
from leanfit.models.settings import Setting


class Logistic(Linear):
    name = "logistic"
    settings = (Setting("C", 1.0, limits=(1e-8, 1e8), tuned=(1e-4, 1e4), log=True, grid=(0.1, 1, 10)),)
    tasks = ("classification",)

    def fit(self, sample: Sample, settings: Floats, seed: int) -> Arrays:
        x = narrowed(sample.x)
        found = cross_fit(sample._replace(x=x), one_fold(len(sample.y)), Batch.of_one(len(x), settings))[1]
        found = found * [-0.5, 0.5] if sample.classes == 2 else found.copy()
        return {"coefficients": widened(found[1:], x, sample.x), "intercept": found[0]}

    def cross_predict(self, cv: CrossValidation, batch: Batch) -> CrossPredictions:
        return cross_narrowed(cross_fit, cv, batch)


FAMILY = Logistic()
