"""A weighted mean of several models on the same columns, with weights from their errors on held-out rows.

On few rows it is hard to tell which model suits a table, and their mean is usually better than a choice of one.
"""

from collections.abc import Iterator

import numpy as np
from pydantic import JsonValue

from leanfit.arrays import Arrays, Floats, Ints
from leanfit.data.fences import MARGIN
from leanfit.errors import InputError, listing
from leanfit.models.blend import members, weights
from leanfit.models.blend.holdout import Holdout
from leanfit.models.blend.members import Given, Member
from leanfit.models.blend.weights import EXACT
from leanfit.models.family import Family, Learnt, Mixture, Sample, Variance, load_family
from leanfit.models.settings import Setting
from leanfit.tasks.calibration import learn_calibration

MEMBERS = {
    "linear": ("a linear model", members.linear),
    "quadratic": ("a quadratic", members.quadratic),
    "process": ("a Gaussian process", members.process),
    "kernel": ("kernel ridge", members.kernel),
    "trees": ("extra trees", members.trees),
    "boosting": ("boosting", members.boosting),
}
WITH_FORMULA = ("linear", "quadratic")
"""The simpler first."""
USUAL = ("linear", "kernel", "trees")
"""Where some weights are given, these others are 1, and the rest 0."""
FAMILY_NAMES = ("ridge", "logistic", "quadratic", "gaussian-process", "kernel-ridge", "extra-trees", "boosting")
AS_GOOD = {False: (0.03, 0.1), True: (-0.05, -0.05)}
"""A member with a formula is as good if it is behind by one standard error, held between these shares of the blend's.

The first are for a quantity. For classes it must be ahead, as the blend's own folds flatter the linear model.
"""
TAME = 4.0
"""Where an input lies more deviations out, a quadratic alone may blow up on new rows."""
MOST_PAIRED = 12
"""With more inputs, the quadratic has too many terms to choose from."""
MOST_TREE_ROWS = 5000
"""Above this, extra trees cost far more than boosting, in time and in the model's size, and add little."""


class Blend(Mixture):
    """Its arrays are its members', each under `family.`, with that member's `share`.

    Trees and kernels level off past the training rows. Beyond `bounds`, which only a long tail's wide fences let an
    input pass, the blend therefore goes on with the linear member's slope.
    """

    name = "blend"
    settings = (
        *(Setting(member, None, (0, 1)) for member in MEMBERS),
        Setting("penalty", None, (1e-8, 1e8), tuned=(1e-2, 1e3), log=True),
        Setting("alpha", None, (0, 1e8), tuned=(1e-4, 1e1), log=True),
        Setting("gamma", None, tuned=(1e-4, 1.0), log=True),
        Setting("sharpness", 1.0, (0, 100)),
    )
    keeps_rows = True

    def validate(self, settings: Floats, weights: Floats) -> None:
        if not any(_given_weights(self._named(settings)).values()):
            message = f"Every member of the blend has the weight 0. Raise one of {listing(MEMBERS)}."
            raise InputError(message, "params.linear")

    def describe(self, params: dict[str, JsonValue]) -> str:
        shares = {words: share for key, (words, _) in MEMBERS.items() if isinstance(share := params.get(key), float)}
        ordered = sorted((words for words in shares if shares[words]), key=lambda words: -shares[words])
        if len(ordered) == 1:
            return f"{ordered[0]} (a blend of one)"
        return f"a blend of {', '.join(f'{words} ({shares[words] / sum(shares.values()):.0%})' for words in ordered)}"

    def fit(self, sample: Sample, settings: Floats, seed: int) -> Arrays:
        return self.learn(sample, settings, seed, None, tested=False, simplest=False).arrays

    def learn(
        self, sample: Sample, settings: Floats, seed: int, units: Ints | None, *, tested: bool, simplest: bool
    ) -> Learnt:
        holdout, given = Holdout(sample, seed, units), self._named(settings)
        weighed = all(np.isnan(given[name]) for name in MEMBERS)
        shares = dict.fromkeys(_worth_trying(holdout, given), 1.0) if weighed else _given_weights(given)
        if sample.classes and not any(share for name, share in shares.items() if name != "quadratic"):
            raise ValueError("a quadratic cannot predict classes")
        tried = {
            name: MEMBERS[name][1](holdout, given)
            for name, share in shares.items()
            if share and not (sample.classes and name == "quadratic")
        }
        mean = None
        if weighed or tested:
            rows, each = holdout.tested, {name: member.held_out() for name, member in tried.items()}
            each = {name: own for name, own in each.items() if np.isfinite(own[rows]).all()}
            shares = _learnt_weights(holdout, each) if weighed and each else shares
            mean = np.average([*each.values()], 0, [shares[name] for name in each]) if each else None
            if weighed and simplest and mean is not None and (name := _as_good(holdout, each, mean)):
                return Learnt(tried[name].family, tried[name].settings, tried[name].fit(), each[name])
        used = {name: member for name, member in tried.items() if shares.get(name)}
        learnt = given | {name: shares[name] if name in used else 0.0 for name in MEMBERS}
        learnt |= {key: value for member in used.values() for key, value in member.tuned.items()}
        arrays = _arrays(sample, used, shares) | {"sharpness": settings[-1:]}
        return Learnt(self, np.array([*learnt.values()]), arrays, None if mean is None else _sharpened(mean, arrays))

    def _named(self, settings: Floats) -> Given:
        return {setting.name: value for setting, value in zip(self.settings, settings.tolist(), strict=True)}

    def predict(self, arrays: Arrays, x: Floats) -> Floats:
        held = x.clip(*arrays["bounds"][..., None]) if "bounds" in arrays else x
        mean: Floats = np.sum([share * member.predict(own, held) for member, share, own in _fitted(arrays)], axis=0)
        if "bounds" in arrays:
            mean += (x - held).T @ arrays["ridge.coefficients"]
        return _sharpened(mean, arrays)

    def variance(self, arrays: Arrays, x: Floats) -> Variance | None:
        """The weighted mean of those members' that have one."""
        known = [(share, found) for member, share, own in _fitted(arrays) if (found := member.variance(own, x))]
        if not (total := sum(share for share, _ in known)):
            return None
        model = np.sum([share * found.model for share, found in known], axis=0)
        return Variance(model / total, sum(share * found.noise for share, found in known) / total)

    def complexity(self, arrays: Arrays) -> float:
        """Members."""
        return sum(f"{name}.share" in arrays for name in FAMILY_NAMES)

    def check(self, arrays: Arrays, inputs: int, outputs: int) -> bool:
        checks = [member.check(own, inputs, outputs) for member, _, own in _fitted(arrays)]
        if "bounds" in arrays and not (arrays["bounds"].shape == (2, inputs) and "ridge.share" in arrays):
            return False
        return bool(checks) and all(checks) and np.shape(arrays.get("sharpness", ())) == (1,)


def _worth_trying(holdout: Holdout, given: Given) -> Iterator[str]:
    """For classes, kernel ridge does as well as the process in half of the time."""
    sample = holdout.sample
    yield "linear"
    if not sample.classes:
        yield from ("quadratic", "process")[len(sample.x) > MOST_PAIRED :]
    if sample.classes or not np.isnan([given["alpha"], given["gamma"]]).all():
        yield "kernel"
    if len(sample.y) <= MOST_TREE_ROWS:
        yield "trees"
    if holdout.tall:
        yield "boosting"


def _given_weights(given: Given) -> dict[str, float]:
    return {name: float(name in USUAL) if np.isnan(given[name]) else given[name] for name in MEMBERS}


def _learnt_weights(holdout: Holdout, held_out: dict[str, Floats]) -> dict[str, float]:
    """A few rows' classes say so little that any weights but equal ones do worse."""
    stacked, rows = np.array([*held_out.values()]), holdout.tested
    if holdout.tall:
        found = weights.by_least_squares(
            (stacked - holdout.ideal)[:, rows] * np.sqrt(holdout.sample.weights[rows, None])
        )
    else:
        found = weights.by_error(np.ones(len(stacked)) if holdout.sample.classes else holdout.errors(stacked))
    return dict(zip(held_out, found.tolist(), strict=True))


def _as_good(holdout: Holdout, held_out: dict[str, Floats], mean: Floats) -> str | None:
    rows, classes = holdout.tested, holdout.sample.classes
    y, weights, ideal = holdout.sample.y[rows], holdout.sample.weights[rows], holdout.ideal[rows]

    def errors(outputs: Floats) -> Floats:
        own = learn_calibration(outputs[rows], y, weights).apply(outputs[rows]) if classes else outputs[rows]
        squares: Floats = np.square(own - ideal).sum(axis=1) * weights
        return squares

    blended = errors(mean)
    least, most = np.array(AS_GOOD[bool(classes)]) * blended.mean() + EXACT
    for name in WITH_FORMULA[: None if np.abs(holdout.sample.x).max(initial=0) <= TAME else 1]:
        if name in held_out:
            excess = errors(held_out[name]) - blended
            if excess.mean() <= np.clip(excess.std() / np.sqrt(len(rows)), least, most):
                return name
    return None


def _arrays(sample: Sample, used: dict[str, Member], shares: dict[str, float]) -> Arrays:
    arrays, total = dict[str, Floats](), sum(shares[name] for name in used)
    for name, member in used.items():
        fitted = member.fit() | {"share": np.array([shares[name] / total])}
        arrays |= {f"{member.family.name}.{key}": array for key, array in fitted.items()}
    if "linear" in used and not sample.classes:
        least, most = sample.x.min(axis=1), sample.x.max(axis=1)
        arrays["bounds"] = np.stack([least - MARGIN * (most - least), most + MARGIN * (most - least)])
    return arrays


def _sharpened(mean: Floats, arrays: Arrays) -> Floats:
    if mean.shape[1] == 1:
        return mean
    odds: Floats = (mean / mean.max(axis=1, keepdims=True)) ** arrays["sharpness"]
    sharpened: Floats = odds / odds.sum(axis=1, keepdims=True)
    return sharpened


def _fitted(arrays: Arrays) -> Iterator[tuple[Family, float, Arrays]]:
    parts: dict[str, Arrays] = {name: {} for name in FAMILY_NAMES}
    for key, array in arrays.items():
        name, _, part = key.partition(".")
        if name in parts:
            parts[name][part] = array
    for name, own in parts.items():
        if own:
            yield load_family(name), own.pop("share").item(), own


FAMILY = Blend()
