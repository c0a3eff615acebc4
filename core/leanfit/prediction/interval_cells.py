"""A row's interval in spreadsheet formulas: the steps of `doubt.new_doubts` and `Interval.around`."""

from collections.abc import Callable

import numpy as np

from leanfit.models.rules import Leaf
from leanfit.prediction.combinations import Region
from leanfit.prediction.doubt import MOST_BEYOND, fence_steps
from leanfit.prediction.metadata import ModelMetadata
from leanfit.prediction.terms import Terms, exact
from leanfit.tasks.intervals import BEND, MOST_REMOTE, Interval

MOST_PRODUCTS = 200
"""With more, each axis gets a cell of its own, as a formula's length is limited."""

Add = Callable[[str, str], str]
"""Adds a cell with this heading and formula, and gives its address."""


def half_width_in_cells(interval: Interval, metadata: ModelMetadata, terms: Terms, add: Add) -> str:
    if not interval.blanks:
        return exact(interval.half_width)
    ignorance = unknown = [terms.unknown_in_cells(column) for column in range(len(interval.blanks))]
    variance = exact(interval.half_width**2)
    if metadata.region and (growth := interval.growth):
        remote = _remoteness(metadata.region, terms, unknown, add)
        remote = add("remoteness", f"MIN(MAX({remote},{exact(growth.nearest)}),{MOST_REMOTE:g})")
        variance = f"{exact(growth.base**2)}*(1+{exact(growth.rate)}*{remote}^2/(1+{remote}/{BEND:g}))"
        ignorance = [_with_beyond(blank, column, terms, add) for column, blank in enumerate(unknown)]
    extras = [f"{exact(extra)}*{amount}" for extra, amount in zip(interval.blanks, ignorance, strict=True)]
    total, squares = add("blanks_sum", "+".join(extras)), add("blanks_squares", _squares(extras))
    return add("reach", f"SQRT({variance}+MIN({total}^2,{exact(interval.overlap)}*{squares}))")


def _with_beyond(blank: str, column: int, terms: Terms, add: Add) -> str:
    step = fence_steps(terms.coding)[terms.coding.source.searchsorted(column)]
    if not np.isfinite(step):
        return blank
    beyond = f"MIN({terms.beyond_in_cells(column)}/{exact(step)},{MOST_BEYOND:.0f})"
    return add(f"unknown_{terms.columns[column].name}", f"{blank}+{beyond}")


def _remoteness(region: Region, terms: Terms, unknown: list[str], add: Add) -> str:
    centre, axes, weights, rest = region.form()
    alone = (Leaf(0.0, 1.0 * (np.arange(len(centre)) == at)) for at in range(len(centre)))
    inputs = [add(f"input_{at + 1}", terms.in_cells(leaf, add).removeprefix("0+")) for at, leaf in enumerate(alone)]
    along = [
        exact(-axis @ centre) + "".join(f"{each:+.15g}*{cell}" for each, cell in zip(axis, inputs, strict=True))
        for axis in axes
    ]
    if axes.size > MOST_PRODUCTS:
        along = [add(f"axis_{at + 1}", each) for at, each in enumerate(along)]
    distance = "".join(f"{weight:+.15g}*({each})^2" for weight, each in zip(weights, along, strict=True))
    if rest:
        offsets = [f"{cell}{-each:+.15g}" for cell, each in zip(inputs, centre, strict=True)]
        distance += f"+{exact(rest)}*({_squares(offsets)})"
    apart = f"MAX(({_squares(inputs)})/{len(unknown)},1)"
    whole = f"({distance.removeprefix('+')})/{exact(region.typical)}"
    return f"IF({'+'.join(unknown)}>0,{apart},{whole})"


def _squares(parts: list[str]) -> str:
    return "+".join(f"({part})^2" for part in parts)
