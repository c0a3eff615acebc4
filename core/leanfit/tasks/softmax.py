"""From scores to probabilities."""

import numpy as np

from leanfit.arrays import Floats


def softmax(scores: Floats) -> Floats:
    """Along the last axis. One output alone is a quantity, and stays as it is."""
    if scores.shape[-1] == 1:
        return scores
    odds = np.exp(scores - scores.max(axis=-1, keepdims=True))
    probabilities: Floats = odds / odds.sum(axis=-1, keepdims=True)
    return probabilities
