"""Principal components."""

import numpy as np

from leanfit.arrays import Floats


def principal_axes(centred: Floats) -> tuple[Floats, Floats]:
    """The axes (components, inputs) and variances of `centred` (inputs, rows), largest first, none of them null."""
    axes, singular, _ = np.linalg.svd(centred, full_matrices=False)
    real = singular > singular[0] * 1e-12
    return axes.T[real], singular[real] ** 2 / centred.shape[1]
