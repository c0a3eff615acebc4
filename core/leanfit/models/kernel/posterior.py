"""A fitted Gaussian process. Inputs are (inputs, rows), and they and a quantity are standardised by the caller."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from leanfit.arrays import Floats, Ints
from leanfit.models.kernel.evidence import Prior, Rows, learn
from leanfit.models.kernel.matern import Covariance
from leanfit.models.kernel.sparse_process import Projection

STEPS, CENTRES, PRIOR_DEVIATION = 25, 300, 1.25
EXACT_ROWS = 2
"""Up to this many rows a centre, every row is a centre."""
ALL_LEARN, MOST_LEARN = 160, 640
"""Up to the first, all rows teach the parameters. Beyond it their number grows as a square root, to the second."""
MOST_PRODUCTS = 2**28
"""On a wide table fewer rows teach them, so that their pairs times the inputs stay below this."""
SCALE = 3.0
"""The prior's shared length scale, over the root of the number of inputs."""
VARIANCES = {False: (2.0, 1.0, 0.2), True: (2.0, 2.0, 1.0)}
"""The prior's signal, linear and noise variances, for a quantity and for log odds."""
DEVIATIONS = np.array([1.25, 2.25, 2.0, 1.5])
"""Those of the logarithms of the shared scale and of the three variances."""


@dataclass(frozen=True, eq=False)
class Posterior:
    parameters: Floats
    """Logarithms: of each input's length scale, and of the signal's, linear and noise variances."""
    centres: Floats
    """(inputs, centres): the training rows, or some of them."""
    dual: Floats
    """(centres, outputs)"""
    root: Floats
    """(centres, centres): a row's covariances with the centres times this, squared, sum to its explained variance."""

    @property
    def scales(self) -> Floats:
        return np.exp(self.parameters[:-3])

    @property
    def noise(self) -> float:
        """The variance of a measurement of weight 1 around the process."""
        return Covariance(self.parameters).noise

    def means(self, x: Floats) -> Floats:
        """(rows, outputs): the quantity, or log odds."""
        means = np.empty((x.shape[1], self.dual.shape[1]))
        for part, product in Covariance(self.parameters).projected(self.dual, self.centres, x):
            means[part] = product.T
        return means

    def mean(self, x: Floats) -> Floats:
        return self.means(x)[:, 0]

    def moments(self, x: Floats) -> tuple[Floats, Floats]:
        """A quantity's mean and variance at each row, without the noise."""
        prior, (mean, variance) = Covariance(self.parameters), np.empty((2, x.shape[1]))
        for part, product in prior.projected(np.hstack([self.dual, self.root]), self.centres, x):
            mean[part] = product[0]
            variance[part] = prior.own(x[:, part]) - np.einsum("ij,ij->j", product[1:], product[1:])
        return mean, np.maximum(variance, 0.0)

    def covariance(self, left: Floats, right: Floats) -> Floats:
        """(left's rows, right's rows), without the noise. It is quick if either has few rows."""
        if left.shape[1] > right.shape[1]:
            return self.covariance(right, left).T
        prior = Covariance(self.parameters)
        matrix, basis = prior.between(left, right), self.root @ (self.root.T @ prior.between(self.centres, left))
        for part, explained in prior.projected(basis, self.centres, right):
            matrix[:, part] -= explained
        return matrix


@dataclass(frozen=True, eq=False)
class Process(Posterior):
    """A posterior, with what else its fit found."""

    log_likelihood: float
    """The log marginal likelihood of the rows that taught the parameters; of all rows, if the fit is exact."""
    _leave_out: Callable[[], Floats]

    @cached_property
    def left_out_means(self) -> Floats:
        """(rows, outputs): each row's mean given the other rows. The parameters are still those learnt with it."""
        return self._leave_out()

    @property
    def left_out(self) -> Floats:
        return self.left_out_means[:, 0]


def fit_process(
    x: Floats,
    y: Floats,
    weights: Floats | None = None,
    *,
    prior_deviation: float = PRIOR_DEVIATION,
    steps: int = STEPS,
    start: Floats | None = None,
    centres: int = CENTRES,
    classes: int = 0,
    seed: int = 0,
) -> Process:
    """`prior_deviation` is that of the log length scales around a shared one. `start` is another fit's `parameters`.

    With `classes`, `y` holds their codes, and the outputs are the log odds of each; with two, of the second alone.
    """
    inputs, count = x.shape
    targets = y == np.arange(classes == 2, classes)[:, None] if classes else y[None]
    weights = np.ones(count) if weights is None else weights
    x, targets, weights = (np.array(array, np.float64, order="C") for array in (x, targets, weights))
    rows = Rows(x, targets, weights, bool(classes))
    prior, likeliest = prior_for(inputs, rows.logistic, prior_deviation)
    start = likeliest if start is None else start
    if start.shape != (inputs + 3,):
        raise ValueError(f"start should hold {inputs + 3} parameters")
    learning = min(math.isqrt(ALL_LEARN * count), MOST_LEARN, max(math.isqrt(MOST_PRODUCTS // (inputs + 1)), 64))
    exact = count <= EXACT_ROWS * centres
    if (steps and learning < count) or not exact:
        some = _spread_out(y, min(learning, count), seed)
        taught = learn(Rows(x.take(some, 1), targets.take(some, 1), weights[some], rows.logistic), prior, start, steps)
        start, steps = taught.parameters, 0
    if exact:
        found = learn(rows, prior, start, steps)
        return Process(found.parameters, x, found.dual, found.root, found.log_likelihood, lambda: found.left_out)
    points = x.take(_spread_out(y, centres, seed + 1), 1)
    projection = Projection(rows, Covariance(start), points)
    return Process(start, points, projection.dual, projection.root(), taught.log_likelihood, projection.left_out)


def prior_for(inputs: int, logistic: bool, deviation: float = PRIOR_DEVIATION) -> tuple[Prior, Floats]:
    """The prior, and the parameters that it finds likeliest."""
    means = np.log([SCALE * math.sqrt(max(inputs, 1)), *VARIANCES[logistic]])
    return Prior(means, DEVIATIONS, float(deviation)), np.repeat(means, [inputs, 1, 1, 1])


def _spread_out(y: Floats, count: int, seed: int) -> Ints:
    """So many rows, evenly along the target's order, so that each class has its share. Ties fall at random."""
    order = np.lexsort((np.random.default_rng(seed).random(len(y)), y))
    return order[((np.arange(count) + 0.5) * len(y) / count).astype(np.int64)]
