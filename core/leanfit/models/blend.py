"""A weighted mean of a linear model, kernel ridge, extra trees and boosting, all on the same columns.

On few rows it is hard to tell which of them suits a table, and their mean is usually better than a choice of one.
"""

from collections.abc import Iterator

import numpy as np
from pydantic import JsonValue

from leanfit.arrays import Arrays, Floats, Ints
from leanfit.data.fences import MARGIN
from leanfit.errors import InputError, listing
from leanfit.models.family import Family, Mixture, Sample, load_family
from leanfit.models.settings import Setting, decode_settings, encode_settings

MEMBERS = {"linear": "a linear model", "kernel": "kernel ridge", "trees": "extra trees", "boosting": "boosting"}
FAMILY_NAMES = ("ridge", "logistic", "kernel-ridge", "extra-trees", "boosting")
TREES = 64
MOST_TRIED = 32
"""The most inputs that a node of the extra trees tries."""
CENTRES = 500
MOST_SHARPNESS = 100.0
MOST_TREE_ROWS = 5000
"""Above this, extra trees cost far more than boosting, in time and in the model's size, and add little."""


class Blend(Mixture):
    """Its arrays are its members', each under `family.`, with that member's `share`.

    Trees and kernels level off past the training rows. Beyond `bounds`, which only a long tail's wide fences let an
    input pass, the blend therefore goes on with the linear member's slope.
    """

    name = "blend"
    settings = (
        *(Setting(member, float(member != "boosting"), (0, 1)) for member in MEMBERS),
        Setting("penalty", 1.0, (1e-8, 1e8), tuned=(1e-2, 1e3), log=True),
        Setting("alpha", 0.15, (0, 1e8), tuned=(1e-4, 1e1), log=True),
        Setting("gamma", None, tuned=(1e-4, 1.0), log=True),
        Setting("sharpness", 1.0, (0, MOST_SHARPNESS)),
    )
    keeps_rows = True

    def validate(self, settings: Floats, weights: Floats) -> None:
        if not settings[: len(MEMBERS)].any():
            message = f"Every member of the blend has the weight 0. Raise one of {listing(MEMBERS)}."
            raise InputError(message, "params.linear")

    def resolve(self, settings: Floats, sizes: Ints, classes: int) -> Floats:
        return np.where(np.isnan(settings), 0.3 / np.maximum(sizes, 1)[:, None], settings)

    def tuned_alone(self, classes: int) -> list[Family]:
        return [load_family("logistic" if classes else "ridge"), load_family("kernel-ridge")]

    def adopt(self, tuned: list[Floats], classes: int) -> dict[str, JsonValue]:
        [strength], (alpha, gamma, _) = (settings.tolist() for settings in tuned)
        return {"penalty": 1 / strength if classes else strength, "alpha": alpha, "gamma": gamma}

    def worth_weighing(self, rows: int, params: dict[str, JsonValue]) -> list[str]:
        members = [member for member in MEMBERS if member != "trees" or rows <= MOST_TREE_ROWS]
        return [] if params.keys() & MEMBERS else members

    def weighted(self, weights: dict[str, float], inverse_temperature: float = 1.0) -> dict[str, JsonValue]:
        return {**dict.fromkeys(MEMBERS, 0), **weights, "sharpness": min(inverse_temperature, MOST_SHARPNESS)}

    def describe(self, params: dict[str, JsonValue]) -> str:
        return f"a blend: the average of {', '.join(name for key, name in MEMBERS.items() if params.get(key))}"

    def fit(self, sample: Sample, settings: Floats, seed: int) -> Arrays:
        shares = settings[: len(MEMBERS)]
        arrays = {"sharpness": settings[-1:]}
        for share, (name, params) in zip(shares / shares.sum(), self._members(sample, settings), strict=True):
            if share:
                member = load_family(name)
                own = member.resolve(encode_settings(member.settings, params)[None], np.array([1]), sample.classes)[0]
                fitted = member.fit(sample, own, seed) | {"share": np.array([share])}
                arrays |= {f"{name}.{key}": array for key, array in fitted.items()}
        if shares[0] and not sample.classes:
            least, most = sample.x.min(axis=1), sample.x.max(axis=1)
            arrays["bounds"] = np.stack([least - MARGIN * (most - least), most + MARGIN * (most - least)])
        return arrays

    def _members(self, sample: Sample, settings: Floats) -> list[tuple[str, dict[str, JsonValue]]]:
        given = decode_settings(self.settings, settings)
        penalty, tried = float(settings[len(MEMBERS)]), min(0.7 if sample.classes else 1.0, MOST_TRIED / len(sample.x))
        return [
            ("logistic", {"C": 1 / penalty}) if sample.classes else ("ridge", {"alpha": penalty}),
            ("kernel-ridge", {"alpha": given["alpha"], "gamma": given["gamma"], "centres": CENTRES}),
            ("extra-trees", {"trees": TREES, "max_features": tried, "min_leaf": 1 + len(sample.y) // 2000}),
            ("boosting", {}),
        ]

    def predict(self, arrays: Arrays, x: Floats) -> Floats:
        held = x.clip(*arrays["bounds"][..., None]) if "bounds" in arrays else x
        mean: Floats = np.sum([share * member.predict(own, held) for member, share, own in _fitted(arrays)], axis=0)
        if "bounds" in arrays:
            mean += (x - held).T @ arrays["ridge.coefficients"]
        if mean.shape[1] == 1:
            return mean
        odds: Floats = (mean / mean.max(axis=1, keepdims=True)) ** arrays["sharpness"]
        sharpened: Floats = odds / odds.sum(axis=1, keepdims=True)
        return sharpened

    def complexity(self, arrays: Arrays) -> float:
        """Members."""
        return sum(f"{name}.share" in arrays for name in FAMILY_NAMES)

    def check(self, arrays: Arrays, inputs: int, outputs: int) -> bool:
        members = [member.check(own, inputs, outputs) for member, _, own in _fitted(arrays)]
        if "bounds" in arrays and not (arrays["bounds"].shape == (2, inputs) and "ridge.share" in arrays):
            return False
        return bool(members) and all(members) and np.shape(arrays.get("sharpness", ())) == (1,)


def _fitted(arrays: Arrays) -> Iterator[tuple[Family, float, Arrays]]:
    members: dict[str, Arrays] = {name: {} for name in FAMILY_NAMES}
    for key, array in arrays.items():
        name, _, part = key.partition(".")
        if name in members:
            members[name][part] = array
    for name, own in members.items():
        if own:
            yield load_family(name), own.pop("share").item(), own


FAMILY = Blend()
