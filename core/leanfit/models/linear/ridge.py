"""Ridge regression with a free intercept; for classes, on their indicators."""

from dataclasses import replace

import numpy as np

from leanfit.arrays import Arrays, Floats, Ints
from leanfit.data.folds import Folds
from leanfit.models.family import Batch, CrossPredictions, CrossValidation, Sample
from leanfit.models.kernel import kernel_ridge_solver
from leanfit.models.least_squares import (
    ALPHA,
    LEAST_ALPHA,
    FoldLayout,
    as_predictions,
    blank_scores,
    layout_of,
    targets_of,
)
from leanfit.models.linear.base import Linear
from leanfit.models.linear.ridge_solver import predict_by_fold, predict_one_out
from leanfit.native.memory import workspace

MOST_MOMENTS = 2**21


class Ridge(Linear):
    """Where one factorisation serves every fold, the complexity is that of the fit to all the rows."""

    name = "ridge"
    settings = (replace(ALPHA, grid=(0.001, 0.03, 0.5, 3, 10, 30, 100, 300)),)

    def fit(self, sample: Sample, settings: Floats, seed: int) -> Arrays:
        targets, total, roots = targets_of(sample), sample.weights.sum(), np.sqrt(sample.weights)
        centre, level = sample.x @ sample.weights / total, targets @ sample.weights / total
        y, wide = ((targets - level[:, None]) * roots).T, len(centre) > len(roots)
        # Standardised inputs are nearly centred, so a tall table's moments can be centred in place of a copy of it.
        x = sample.x - centre[:, None] if wide else sample.x
        x = x if (roots == 1).all() else x * roots
        gram = x.T @ x if wide else x @ x.T - total * centre[:, None] * centre
        gram.flat[:: len(gram) + 1] += max(settings[0], LEAST_ALPHA)
        coefficients = x @ np.linalg.solve(gram, y) if wide else np.linalg.solve(gram, x @ y)
        return {"coefficients": np.ascontiguousarray(coefficients), "intercept": level - centre @ coefficients}

    def evidence(self, x: Floats, targets: Floats, weights: Floats, settings: Floats) -> float:
        """With the noise and the penalty that make it highest, of those in the grid."""
        roots, rows = np.sqrt(weights), len(weights)
        x, targets = x * roots, targets * roots
        if len(x) <= rows:
            squares, directions = np.linalg.eigh(x @ x.T)
            pulls = np.square(directions.T @ (x @ targets.T)).sum(axis=1)
        else:
            squares, directions = np.linalg.eigh(x.T @ x)
            pulls = squares * np.square(targets @ directions).sum(axis=0)
        alphas = np.array(self.settings[0].grid)[:, None]
        noise = np.maximum(np.square(targets).sum() - (pulls / (squares + alphas)).sum(axis=1), 1e-12) / targets.size
        by_output = rows * np.log(2 * np.pi * np.e * noise) + np.log1p(squares.clip(0) / alphas).sum(axis=1)
        return float(-len(targets) / 2 * by_output.min())

    def prepare(self, sample: Sample, folds: Folds) -> tuple[FoldLayout, Floats]:
        layout, rows = layout_of(sample, folds), len(sample.y)
        width = 1 + len(sample.x) + len(layout.targets)
        shared = width < rows and folds.blocks < rows and folds.total * width**2 <= MOST_MOMENTS
        return layout, _fold_moments(sample, folds, layout) if shared else np.empty((0, 0, 0))

    def cross_predict(self, cv: CrossValidation, batch: Batch) -> CrossPredictions:
        sample, folds, (layout, shared), scores = cv.sample, cv.folds, cv.prepared, blank_scores(cv, batch)
        rows, sizes = len(sample.y), batch.starts[1:] - batch.starts[:-1]
        one_out = folds.blocks == rows and not folds.forward
        # Solve in the inputs' dimension or the rows', whichever takes fewer operations.
        wide = sizes**2 * (sizes * ((1 if one_out else folds.blocks) / 3) + 2 * rows) > rows**2 * (sizes + rows)
        if wide.any():
            kernel_ridge_solver.cross_predict(
                cv, layout, batch, np.flatnonzero(wide), np.full(len(sizes), kernel_ridge_solver.LINEAR), scores
            )
        if len(narrow := np.flatnonzero(~wide)):
            width = int(sizes[narrow].max()) + 1 + max(sample.classes, 1)
            given = sample, layout, folds, batch, narrow, workspace(width + 1, width), np.sqrt(sample.weights)
            if one_out:
                predict_one_out(*given, workspace(width + 1, rows), scores.predictions, scores.complexity)
            else:
                spaces = workspace(0 if len(shared) else rows, width), workspace(width, width)
                predict_by_fold(*given, shared, *spaces, scores.predictions, scores.complexity)
        return as_predictions(scores)


def left_out(sample: Sample, alphas: Floats) -> Floats:
    """(alphas, rows): a quantity's prediction from the other rows, through the leverages. It compiles nothing."""
    weights, roots = sample.weights, np.sqrt(sample.weights)
    x = (sample.x - (sample.x @ weights / weights.sum())[:, None]) * roots
    y = (sample.y - sample.y @ weights / weights.sum()) * roots
    wide = len(x) > len(y)
    squares, directions = np.linalg.eigh(x.T @ x if wide else x @ x.T)
    scores = directions * np.sqrt(squares.clip(0)) if wide else x.T @ directions
    gains = 1 / (squares.clip(0) + np.maximum(alphas, LEAST_ALPHA)[:, None])
    leverages = weights / weights.sum() + gains @ np.square(scores).T
    predictions: Floats = sample.y - (y - gains * (y @ scores) @ scores.T) / roots / np.maximum(1 - leverages, 1e-12)
    return predictions


def _fold_moments(sample: Sample, folds: Folds, layout: FoldLayout) -> Floats:
    """(folds, columns, columns): over each fold's training rows, of a constant, every input and the targets."""

    def moments(rows: Ints) -> Floats:
        table = np.vstack([np.ones(len(rows)), sample.x.take(rows, 1), layout.targets.take(rows, 1)])
        table *= np.sqrt(sample.weights[rows])
        products: Floats = table @ table.T
        return products

    runs = [layout.order[fold // folds.blocks, start:stop] for fold, (start, stop) in enumerate(layout.bounds)]
    if folds.forward:
        return np.cumsum([moments(rows) for rows in (folds.train(0), *runs[:-1])], axis=0)
    blocks = np.array([moments(rows) for rows in runs])
    others: Floats = blocks[: folds.blocks].sum(axis=0) - blocks
    return others


FAMILY = Ridge()
