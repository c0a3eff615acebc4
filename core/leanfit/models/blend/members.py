"""The members of a blend. Each gives its predictions for held-out rows in the cheapest way that it has."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, partial

import numpy as np

from leanfit.arrays import Arrays, Floats
from leanfit.models.blend.holdout import FOLDS, MOST_ROWS, Holdout
from leanfit.models.family import Family, Sample, load_family, settings_grid
from leanfit.models.settings import encode_settings

TREES = 60
MOST_TRIED = 32
"""The most inputs that a node of the extra trees tries."""
CENTRES = 500
"""Of kernel ridge."""
EXACT_ROWS, PROCESS_CENTRES = 600, 200
"""Past so many rows, the process is approximated with so many centres."""
STEPS = 10
"""Further steps cost time, and leave the process's error as it is."""
TAUGHT = (100, 250)
"""The process learns its length scales from a quarter of the rows, within these bounds."""


@dataclass(frozen=True, eq=False)
class Member:
    """Nothing is computed until it is asked for, and then only once."""

    family: Family
    settings: Floats
    fit: Callable[[], Arrays]
    held_out: Callable[[], Floats]
    """(rows, outputs), of which `Holdout.tested` are known."""
    tuned: dict[str, float] = field(default_factory=dict)
    """Its settings under the blend's names."""


Given = dict[str, float]
"""The blend's settings; NaN leaves one to be tuned."""


def linear(holdout: Holdout, given: Given) -> Member:
    power = -1 if holdout.sample.classes else 1  # C is the inverse of a penalty
    family = load_family("logistic" if holdout.sample.classes else "ridge")
    cross = Holdout.cross_predict if holdout.sample.classes else _ridge_crossed
    member = _tuned(holdout, family, given["penalty"] ** power, cross=cross)
    member.tuned["penalty"] = member.settings[0] ** power
    return member


def quadratic(holdout: Holdout, _: Given) -> Member:
    return _tuned(holdout, load_family("quadratic"))


def kernel(holdout: Holdout, given: Given) -> Member:
    member = _tuned(holdout, load_family("kernel-ridge"), given["alpha"], given["gamma"], CENTRES)
    member.tuned.update(alpha=member.settings[0], gamma=member.settings[1])
    return member


def boosting(holdout: Holdout, _: Given) -> Member:
    return _refitted(holdout, family := load_family("boosting"), encode_settings(family.settings, {}))


def trees(holdout: Holdout, _: Given) -> Member:
    from leanfit.models.trees.grower import grow_in_bags
    from leanfit.models.trees.splits import Growth

    sample, bags = holdout.sample, min(holdout.folds.blocks, FOLDS)
    tried = max(min(int((0.7 if sample.classes else 1.0) * len(sample.x)), MOST_TRIED), 1)
    growth = Growth(TREES, tried, 1 + len(sample.y) // 2000, random_cuts=True, bags=bags)
    grown = cache(lambda: grow_in_bags(sample, growth, holdout.folds.block_of[0] % bags - (bags == 1), holdout.seed))
    return Member(load_family("extra-trees"), np.empty(0), lambda: grown()[0], lambda: grown()[1])


def process(holdout: Holdout, _: Given) -> Member:
    from leanfit.models.kernel.gaussian_process import FAMILY, arrays_of
    from leanfit.models.kernel.posterior import Process, fit_process

    def fitted(sample: Sample, start: Floats | None = None) -> Process:
        (x, y, weights, classes), steps = sample, STEPS if start is None else 0
        centres = PROCESS_CENTRES if len(y) > EXACT_ROWS else len(y)
        return fit_process(x, y, weights, steps=steps, start=start, centres=centres, classes=classes, seed=holdout.seed)

    def arrays(sample: Sample) -> Arrays:
        return arrays_of(whole() if sample is holdout.sample else fitted(sample, taught.parameters), sample.classes)

    def held_out() -> Floats:
        """Leaving out one row would leave its relatives in."""
        alone = holdout.units is None and not holdout.sample.classes and len(holdout.sample.y) <= MOST_ROWS
        return whole().left_out_means if alone else holdout.refit(FAMILY, arrays)

    few = holdout.at_most(int(np.clip(len(holdout.sample.y) // 4, *TAUGHT)))
    taught = fitted(few.sample)
    whole = cache(lambda: taught if few is holdout else fitted(holdout.sample, taught.parameters))
    return Member(FAMILY, np.empty(0), partial(arrays, holdout.sample), held_out)


def _ridge_crossed(holdout: Holdout, family: Family, grid: Floats) -> Floats:
    from leanfit.models.linear.ridge import left_out

    return (
        left_out(holdout.sample, grid[:, 0])[..., None]
        if holdout.units is None
        else holdout.cross_predict(family, grid)
    )


def _tuned(
    holdout: Holdout,
    family: Family,
    *first: float,
    cross: Callable[[Holdout, Family, Floats], Floats] = Holdout.cross_predict,
) -> Member:
    """The best point of the family's grid. Its `first` settings are held at these values, unless NaN."""
    fixed = {setting.name: value for setting, value in zip(family.settings, first, strict=False) if not np.isnan(value)}
    grid, few = settings_grid(family, dict(fixed), len(holdout.sample.x), holdout.sample.classes), holdout
    if holdout.tall:
        few = holdout.at_most(family.tuning_rows)
    crossed = cache(lambda: cross(few, family, grid))
    best = int(few.errors(crossed()).argmin()) if len(grid) > 1 else 0
    if few is not holdout:
        return _refitted(holdout, family, grid[best])
    return Member(
        family, grid[best], partial(family.fit, holdout.sample, grid[best], holdout.seed), lambda: crossed()[best]
    )


def _refitted(holdout: Holdout, family: Family, settings: Floats) -> Member:
    fit = partial(family.fit, settings=settings, seed=holdout.seed)
    return Member(family, settings, partial(fit, holdout.sample), partial(holdout.refit, family, fit))
