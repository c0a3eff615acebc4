"""Synthetic spectra of mixtures: overlapping peaks, and if asked for, light scatter and a drifting baseline."""

import numpy as np
import pandas as pd


def mixtures(rows, wavelengths=60, scatter=0.0, drift=0.0, noise=0.002, seed=0):
    """`y` is the share of the first substance. The substances are the same whatever the seed."""
    axis, shapes, random = (
        np.linspace(0, 1, wavelengths),
        np.random.default_rng(wavelengths),
        np.random.default_rng(seed),
    )
    centres, widths, heights = (shapes.uniform(*span, (5, 3, 1)) for span in ((0, 1), (0.03, 0.12), (0.3, 1)))
    pure = (heights * np.exp(-0.5 * ((axis - centres) / widths) ** 2)).sum(axis=1) + 0.3
    shares = random.dirichlet(np.full(5, 6.0), rows)
    x = shares @ pure * np.exp(scatter * random.normal(size=(rows, 1)))
    x += drift * random.normal(size=(rows, 3)) @ np.array([axis**0, axis - 0.5, (axis - 0.5) ** 2])
    x += noise * random.normal(size=x.shape)
    frame = pd.DataFrame(x, columns=[f"nm{1100 + 4 * at}" for at in range(wavelengths)])
    return frame.assign(y=100 * shares[:, 0] + 0.2 * random.normal(size=rows))
