"""Synthetic experiments whose rows lie in a known place."""

import itertools

import numpy as np
import pandas as pd


def surface(x, seed):
    a, b, c = x.T
    y = 50 + 3 * a + 2 * b + c - 2 * a**2 - b**2 + 1.5 * a * b + 0.5 * np.random.default_rng(seed).normal(size=len(x))
    return pd.DataFrame({"a": a, "b": b, "c": c, "y": y})


def composite(seed=0):
    """A central composite design in three factors, with its cube run twice."""
    cube = np.array(list(itertools.product((-1.0, 1.0), repeat=3)))
    return surface(np.vstack([cube, cube, 2 * np.eye(3), -2 * np.eye(3), np.zeros((6, 3))]), seed)


def spectra(rows, step, seed=0, shift=0.0):
    """Three overlapping peaks on a baseline, at every `step`-th of 120 channels. The target is one peak's height."""
    random, channels = np.random.default_rng(seed), np.arange(0, 120, step)
    heights = random.uniform(0.5, 1.5, (rows, 3))
    peaks = np.exp(-(((channels - shift - np.array([[35], [55], [85]])) / 18) ** 2))
    x = heights @ peaks + random.uniform(0, 1, (rows, 1)) + 1e-3 * random.normal(size=(rows, len(channels)))
    return pd.DataFrame(x, columns=channels).add_prefix("c").assign(y=heights[:, 1] + 0.01 * random.normal(size=rows))
