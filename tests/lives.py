"""Synthetic times to an event, whose true hazards are known, and the textbook estimates written out term by term."""

import numpy as np
import pandas as pd
from scipy.optimize import minimize

SLOPES = {"x0": 0.9, "x1": -0.7}
USUAL_LIFE = 100.0


def lives(rows=200, columns=6, seed=0, slopes=SLOPES):
    """Times are whole days, so some tie. About a third are censored."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(size=(rows, columns))).add_prefix("x")
    life, watched = random.exponential(1 / hazards(frame, slopes)), random.uniform(0, 3 * USUAL_LIFE, rows)
    return frame.assign(days=np.ceil(np.minimum(life, watched)), died=(life <= watched).astype(int))


def hazards(frame, slopes=SLOPES):
    return np.exp(frame[list(slopes)].to_numpy() @ np.array(list(slopes.values()))) / USUAL_LIFE


def signed(frame):
    return np.where(frame.died == 1, frame.days, -frame.days)


def pairs_in_order(y, risks):
    """Harrell's concordance and its number of pairs."""
    first = (y > 0)[:, None] & ((y[:, None] < np.abs(y)) | (y[:, None] == -y))
    return 0.5 + np.sign(risks[:, None] - risks)[first].mean() / 2, first.sum()


def kaplan_meier(y, time):
    return np.prod([1 - np.sum(y == at) / np.sum(np.abs(y) >= at) for at in np.unique(y[(y > 0) & (y <= time)])])


def cox(x, y, alpha, time, efron=True, weights=1.0):
    """The slopes that a general optimiser finds for `x` (inputs, rows), and each row's cumulative hazard at `time`."""
    weights, ties = np.ones(len(y)) * weights, y == np.unique(y[y > 0])[:, None]

    def loss(slopes):
        hazards = weights * np.exp(slopes @ x)
        total = alpha / 2 * slopes @ slopes - (weights * (y > 0)) @ (slopes @ x)
        for tied in ties:
            at_risk, gone = hazards[np.abs(y) >= y[tied][0]].sum(), efron * np.arange(tied.sum()) / tied.sum()
            total += weights[tied].mean() * np.log(at_risk - gone * hazards[tied].sum()).sum()
        return total

    slopes = minimize(loss, np.zeros(len(x)), jac="cs", tol=1e-7).x
    hazards = np.exp(slopes @ x)
    early = np.flatnonzero((y > 0) & (y <= time))
    return slopes, hazards * sum(weights[row] / (weights * hazards)[np.abs(y) >= y[row]].sum() for row in early)
