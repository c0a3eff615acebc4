"""`network`: one layer of tanh neurons and linear outputs, as in Villar et al. (2012).

docs/kernels.md says how it is trained.
"""

import warnings

import numpy as np

from leanfit.arrays import Arrays, Floats, Ints
from leanfit.models.family import Batch, CrossPredictions, CrossValidation, Family, Sample, one_fold
from leanfit.models.settings import Setting
from leanfit.stopping import check, interruptible
from leanfit.tasks.softmax import softmax

MOST_ORDER = 500
INVERSE_TEMPERATURE = 2.0
MOST_ACTIVATIONS = 2**20


class Network(Family):
    name = "network"
    settings = (
        Setting("hidden", None, (1, 1000), tuned=(1, 10), integer=True),
        Setting("decay", 0.0, (0, 1e12), tuned=(1e-3, 10), log=True),
        Setting("validation", 0.15, (0, 0.5)),
        Setting("epochs", 200, (1, 1e6), integer=True),
    )

    def resolve(self, settings: Floats, sizes: Ints, classes: int) -> Floats:
        return np.where(np.isnan(settings), np.clip(2 * sizes - 4, 4, 10)[:, None], settings)

    def fit(self, sample: Sample, settings: Floats, seed: int) -> Arrays:
        inputs, rows = sample.x.shape
        batch = Batch.of_one(inputs, settings)
        if _order(sample, batch) > MOST_ORDER:
            return _fit_by_adam(sample, settings, seed)
        weights = _cross_train(CrossValidation(sample, one_fold(rows), seed), batch)[2]
        hidden = int(settings[0])
        first, second = np.split(weights[: _count_weights(sample, batch)[0]].copy(), [hidden * (inputs + 1)])
        return _arrays(sample, first.reshape(hidden, -1), _contrasts(sample).T @ second.reshape(_outputs(sample), -1))

    def predict(self, arrays: Arrays, x: Floats) -> Floats:
        first, second = arrays["hidden"], arrays["output"]
        outputs, step = np.empty((x.shape[1], len(second))), max(MOST_ACTIVATIONS // len(first), 1)
        for at in range(0, len(outputs), step):
            check()
            activations = np.tanh(x[:, at : at + step].T @ first[:, :-1].T + first[:, -1])
            outputs[at : at + step] = activations @ second[:, :-1].T + second[:, -1]
        return _probabilities(outputs) if arrays["classes"][0] else outputs

    def complexity(self, arrays: Arrays) -> float:
        return float((arrays["hidden"] ** 2).sum() + (arrays["output"] ** 2).sum())

    def check(self, arrays: Arrays, inputs: int, outputs: int) -> bool:
        hidden = arrays["hidden"].size // (inputs + 1) if "hidden" in arrays else 0
        shapes = {
            "hidden": (hidden, inputs + 1),
            "output": (outputs if outputs > 2 else 1, hidden + 1),
            "classes": (1,),
        }
        fits = hidden > 0 and {name: array.shape for name, array in arrays.items()} == shapes
        return fits and bool(arrays["classes"] == (outputs if outputs > 1 else 0))

    def cross_predict(self, cv: CrossValidation, batch: Batch) -> CrossPredictions:
        if _order(cv.sample, batch) <= MOST_ORDER:
            outputs, complexity, _ = _cross_train(cv, batch)
            if cv.sample.classes:
                outputs = _probabilities(np.einsum("csk,kl->csl", outputs, _contrasts(cv.sample)))
            return CrossPredictions(outputs, complexity)
        if len(batch.settings) == 1:
            return super().cross_predict(cv, batch)
        # One at a time, so that a large candidate does not change how a small one is computed.
        parts = [
            self.cross_predict(cv, Batch(batch.starts[c : c + 2], batch.inputs, batch.settings[c : c + 1]))
            for c in range(len(batch.settings))
        ]
        return CrossPredictions(
            np.concatenate([part.predictions for part in parts]),
            np.concatenate([part.complexity for part in parts]),
            max(part.failure for part in parts),
        )


def _arrays(sample: Sample, hidden: Floats, output: Floats) -> Arrays:
    """Each row of `hidden` and `output` holds a unit's weights and then its bias."""
    return {"hidden": hidden, "output": output, "classes": np.array([sample.classes])}


def _outputs(sample: Sample) -> int:
    """Those that Levenberg-Marquardt trains."""
    return max(sample.classes - 1, 1)


def _contrasts(sample: Sample) -> Floats:
    """(trained outputs, the model's outputs): Helmert's orthonormal rows, which sum to zero for many classes."""
    if sample.classes <= 2:
        return np.ones((1, 1))
    ranks = np.arange(1, sample.classes)[:, None]
    rows = np.tri(len(ranks), sample.classes) - ranks * np.eye(len(ranks), sample.classes, 1)
    contrasts: Floats = rows / np.sqrt(ranks * (ranks + 1))
    return contrasts


def _plain_targets(sample: Sample) -> Floats:
    """(the model's outputs, rows)"""
    if not sample.classes:
        return sample.y[None]
    signs = np.where(sample.y == np.arange(sample.classes)[:, None], 1.0, -1.0)
    return signs[1:] if sample.classes == 2 else signs


def _targets(sample: Sample) -> Floats:
    """(trained outputs, rows)"""
    if sample.classes <= 2:
        return _plain_targets(sample)
    return 2 * _contrasts(sample).take(sample.y.astype(np.int64), axis=1)


def _probabilities(outputs: Floats) -> Floats:
    if outputs.shape[-1] == 1:
        second = 0.5 + 0.5 * np.tanh(INVERSE_TEMPERATURE / 2 * outputs)
        return np.concatenate([1 - second, second], axis=-1)
    return softmax(INVERSE_TEMPERATURE * outputs)


def _count_weights(sample: Sample, batch: Batch) -> Ints:
    hidden = batch.settings[:, 0].astype(np.int64)
    counts: Ints = hidden * (np.diff(batch.starts) + 1) + _outputs(sample) * (hidden + 1)
    return counts


def _order(sample: Sample, batch: Batch) -> int:
    """The most unknowns that a step of any of the candidates can have."""
    return min(int(_count_weights(sample, batch).max()), len(sample.y) * _outputs(sample))


def _cross_train(cv: CrossValidation, batch: Batch) -> tuple[Floats, Floats, Floats]:
    """The held-out outputs, the complexities, and the weights of the last fit."""
    from leanfit.models.network.levenberg_marquardt import cross_train, make_workspace  # predicting needs no Numba

    sample, folds, targets = cv.sample, cv.folds, _targets(cv.sample)
    rows, inputs, hidden = len(sample.y), int(np.diff(batch.starts).max()), int(batch.settings[:, 0].max())
    room = make_workspace(rows, inputs, hidden, len(targets), _order(sample, batch))
    outputs = np.empty((len(batch.settings), len(folds.test_rows), len(targets)))
    complexity = np.zeros(len(outputs))
    cross_train(sample.x, targets, sample.weights, folds, cv.seed, batch, room, outputs, complexity)
    check()
    return outputs, complexity / folds.total, room.best


def _fit_by_adam(sample: Sample, settings: Floats, seed: int) -> Arrays:
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.neural_network import MLPRegressor

    from leanfit.models.network.levenberg_marquardt import MOST_FAILURES

    hidden, decay, validation, epochs = settings
    rows, batch_size = len(sample.y), min(64, len(sample.y) // 2)
    model = MLPRegressor(
        hidden_layer_sizes=(int(hidden),),
        activation="tanh",
        alpha=decay * batch_size / rows,  # it is charged once a mini-batch
        batch_size=batch_size,
        learning_rate_init=0.003,
        max_iter=int(epochs),
        early_stopping=bool(validation * rows >= 2),
        validation_fraction=validation,
        n_iter_no_change=MOST_FAILURES,
        random_state=seed % 2**32,
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning), interruptible():  # `epochs` is a limit
        model.fit(sample.x.T, _plain_targets(sample).T.squeeze(), sample_weight=sample.weights)
    first, second = (np.column_stack([w.T, b]) for w, b in zip(model.coefs_, model.intercepts_, strict=True))
    return _arrays(sample, first, second)


FAMILY = Network()
