"""A Gaussian process with a length scale for each input, which it learns from the rows."""

import numpy as np
from pydantic import JsonValue

from leanfit.arrays import Arrays, Floats
from leanfit.models.family import Family, Sample, Variance
from leanfit.models.kernel.evidence import Rows, log_likelihood
from leanfit.models.kernel.posterior import CENTRES, PRIOR_DEVIATION, STEPS, Posterior, Process, fit_process, prior_for
from leanfit.models.settings import Setting
from leanfit.tasks.softmax import softmax

NO_ROOT = np.empty((0, 0))


class GaussianProcess(Family):
    name = "gaussian-process"
    settings = (
        Setting("steps", STEPS, limits=(0, 1000), integer=True),
        Setting("prior_deviation", PRIOR_DEVIATION, limits=(0.01, 10), tuned=(0.3, 3.0), log=True),
        Setting("centres", CENTRES, limits=(1, 2000), integer=True),
    )
    keeps_rows = True
    ranks_inputs = True

    def fit(self, sample: Sample, settings: Floats, seed: int) -> Arrays:
        (steps, deviation, centres), (x, y, weights, classes) = settings, sample
        process = fit_process(
            x, y, weights, prior_deviation=deviation, steps=int(steps), centres=int(centres), classes=classes, seed=seed
        )
        return arrays_of(process, classes)

    def predict(self, arrays: Arrays, x: Floats) -> Floats:
        """A quantity as it is. Each class's chance against the rest, scaled so that they add up to 1."""
        means = _posterior(arrays).means(x)
        if "root" in arrays:
            return means
        return softmax(-np.logaddexp(0, np.hstack([means, -means]) if means.shape[1] == 1 else -means))

    def variance(self, arrays: Arrays, x: Floats) -> Variance | None:
        posterior = _posterior(arrays)
        return Variance(posterior.moments(x)[1], posterior.noise) if "root" in arrays else None

    def evidence(self, x: Floats, targets: Floats, weights: Floats, settings: Floats) -> float:
        prior, start = prior_for(len(x), False, settings[1])
        rows = Rows(np.ascontiguousarray(x), targets, weights, False)
        return log_likelihood(rows, prior, start, int(settings[0]))

    def describe(self, params: dict[str, JsonValue]) -> str:
        return "a Gaussian process"

    def complexity(self, arrays: Arrays) -> float:
        """The sum of the inverse length scales: how fast it can bend."""
        return float(np.exp(-arrays["parameters"][:-3]).sum())

    def importance(self, arrays: Arrays) -> Floats:
        """Each input's spread over its length scale. A constant input's scale is only the prior's."""
        relevance: Floats = arrays["centres"].std(axis=1) * np.exp(-arrays["parameters"][:-3])
        return relevance

    def check(self, arrays: Arrays, inputs: int, outputs: int) -> bool:
        shapes = {name: array.shape for name, array in arrays.items() if array.dtype == np.float64}
        count = max((*shapes.get("dual", ())[:1], 1))
        wanted = {"parameters": (inputs + 3,), "centres": (inputs, count), "dual": (count, outputs - (outputs == 2))}
        return len(shapes) == len(arrays) and shapes == wanted | ({"root": (count, count)} if outputs == 1 else {})


def arrays_of(process: Process, classes: int) -> Arrays:
    arrays = {"parameters": process.parameters, "centres": process.centres, "dual": process.dual}
    return arrays if classes else arrays | {"root": process.root}


def _posterior(arrays: Arrays) -> Posterior:
    return Posterior(arrays["parameters"], arrays["centres"], arrays["dual"], arrays.get("root", NO_ROOT))


FAMILY = GaussianProcess()
