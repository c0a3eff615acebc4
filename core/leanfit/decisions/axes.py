"""The values that one setting may take, from what was tried and what the user allows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime

import numpy as np

from leanfit.arrays import Floats
from leanfit.data.factors import Factor, is_design, resolution_of
from leanfit.decisions.entries import Entry, Limit, joined
from leanfit.errors import InputError
from leanfit.result import Label
from leanfit.spec.messages import Message, Remedy

FEWEST_STEPS = 8
"""A number that is not whole gets a further digit if its range would have fewer."""
_HAIR = 1e-9


@dataclass(frozen=True, eq=False)
class Axis:
    """One of the rising `choices` or, without them, `low` and whole `step`s up to `high`."""

    factor: Factor
    low: float
    high: float
    step: float = 0.0
    choices: Floats | None = None
    as_tried: bool = False
    """Whether a number is held to its few tried values, though the user did not ask for that."""

    @classmethod
    def among(cls, factor: Factor, values: Sequence[float] | Floats, as_tried: bool = False) -> "Axis":
        choices = np.unique(np.array(values, np.float64))
        return cls(factor, float(choices[0]), float(choices[-1]), choices=choices, as_tried=as_tried)

    @property
    def name(self) -> str:
        return self.factor.name

    @property
    def is_number(self) -> bool:
        return self.factor.kind == "number"

    @property
    def _by_ratio(self) -> bool:
        return self.factor.logarithmic and self.low > 0

    def held(self) -> "Axis":
        """At the allowed value that is nearest to the typical one."""
        return Axis.among(self.factor, self.snap(np.array([self.factor.typical])))

    def position(self, values: Floats) -> Floats:
        """From 0 at `low` to 1 at `high`."""
        if self._by_ratio:
            return np.log(values / self.low) / (math.log(self.high / self.low) or 1.0)
        return (values - self.low) / (self.high - self.low or 1.0)

    def deviations(self, values: Floats) -> Floats:
        """How far each is from the typical trial. Many tried values are taken to be spread evenly over their range."""
        whole = Axis(self.factor, self.factor.low, self.factor.high)
        tried = whole.position(np.array(self.factor.tried or [self.factor.typical]))
        gaps: Floats = np.abs(whole.position(values.clip(whole.low, whole.high)) - tried.mean())
        return gaps / (float(tried.std()) or math.sqrt(1 / 12))

    def at(self, positions: Floats) -> Floats:
        if self._by_ratio:
            return self.low * (self.high / self.low) ** positions
        return self.low + (self.high - self.low) * positions

    def draw(self, random: np.random.Generator, count: int) -> Floats:
        """Not yet snapped. Each end gets a tenth."""
        if self.choices is not None:
            return random.choice(self.choices, count)
        return self.at(random.uniform(-0.125, 1.125, count))

    def snap(self, values: Floats) -> Floats:
        """The nearest allowed values, with no more digits than they need."""
        if self.choices is not None:
            return self.choices[np.searchsorted((self.choices[1:] + self.choices[:-1]) / 2, values)]
        values = values.clip(self.low, self.high)
        if self._by_ratio:
            unit = _third_digit(values)
            values = (np.rint(values / unit) * unit).clip(self.low, self.high)
        snapped = self.low + np.rint((values - self.low) / self.step) * self.step
        return np.round(snapped, 11 - math.floor(math.log10(max(-self.low, self.high, self.step)))) + 0.0

    def spelt(self, value: float) -> Label:
        return spelt(self.factor, value)


def spelt(factor: Factor, value: float) -> Label:
    """A value as its user would write it."""
    if factor.levels:
        return factor.levels[int(value)]
    if factor.kind == "date":
        return datetime.fromtimestamp(value, UTC).strftime("%Y-%m-%d %H:%M:%S").removesuffix(" 00:00:00")
    if factor.duration and value >= 0:
        minutes, seconds = divmod(round(value, 6), 60)
        return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:" + f"{seconds:09.6f}".rstrip("0").rstrip(".")
    return int(value) if value.is_integer() and abs(value) < 2**53 else float(f"{value:.15g}")


def step_of(entries: Sequence[Entry], factor: Factor) -> float | None:
    """The step that the user gave, if any."""
    steps = [entry for entry in entries if entry.field == "step"]
    if not steps:
        return None
    if factor.kind != "number":
        raise steps[0].fault("gives a step to a column that does not hold numbers")
    if len({entry.number() for entry in steps}) > 1:
        raise InputError(f"{steps[-1]} contradicts {steps[0]}: give one step.", "step")
    if steps[0].number() < 1e-11 * max(abs(factor.low), abs(factor.high), 1e-100):
        raise steps[0].fault("must be above zero, and not far smaller than the column's digits")
    return steps[0].number()


def limit_of(entries: Sequence[Entry], factor: Factor) -> Limit:
    """All that the user's entries on this setting allow, but for a step."""
    own = [entry for entry in entries if entry.field != "step"]
    if own and factor.kind == "date":
        raise own[0].fault("limits a date, which is always held at the latest")
    limit = joined(own, factor.levels)
    for entry in own:
        if entry.field == "fix" and len(entry.limit(factor.levels).among or ()) != 1:
            raise entry.fault('gives more than one value: use "range"')
    return limit


def origin_of(entries: Sequence[Entry]) -> float:
    """Steps are counted from the low end of a range that the user gave, or else from 0."""
    lows = [entry.limit().low for entry in entries if entry.field == "range"]
    return max((low for low in lows if math.isfinite(low)), default=0.0)


def axis_of(factor: Factor, entries: Sequence[Entry], is_part: bool = False) -> Axis:
    """`entries` are those on this setting. A range may pass the trials; a requirement only narrows them."""
    limit, step = limit_of(entries, factor), step_of(entries, factor)
    if factor.kind == "date":
        return Axis.among(factor, [factor.high])
    if limit.among is not None:
        values = np.array(sorted(limit.among))
        return Axis.among(factor, values[limit.admits(values)])
    if factor.levels:
        return Axis.among(factor, factor.tried)
    ranged = joined([entry for entry in entries if entry.field == "range"])
    low = max(ranged.low if math.isfinite(ranged.low) else factor.low, limit.low)
    high = min(ranged.high if math.isfinite(ranged.high) else factor.high, limit.high)
    if low > high:
        raise InputError(
            Message(
                f"{entries[0]} lies outside the trials, in which it ran from {factor.low:g} to {factor.high:g}: "
                "to go there, give both ends in ",
                Remedy("range"),
                ".",
            ),
            entries[0].field,
        )
    if step is None and not is_part and _keeps_to_tried(factor, ranged):
        tried = np.array(factor.tried)
        if len(tried := tried[(low <= tried) & (tried <= high)]):
            return Axis.among(factor, tried, as_tried=factor.high - factor.low > factor.resolution * (len(tried) - 1))
    origin = 0.0 if step is None else origin_of(entries)
    span = _to_three_digits(low, high) if factor.logarithmic and low > 0 and not (step or is_part) else (low, high)
    if axis := stepped(factor, limit, span, step or _usual_step(factor, high - low), origin):
        return axis
    if step is None:
        return Axis.among(factor, [(low + high) / 2])
    raise InputError(f'No multiple of {step:g} lies between {low:g} and {high:g}, the ends of "{factor.name}".', "step")


def stepped(factor: Factor, limit: Limit, span: tuple[float, float], step: float, origin: float = 0.0) -> Axis | None:
    """The steps from `origin` that lie in the `span`, if any do."""
    first, last = math.ceil((span[0] - origin) / step - _HAIR), math.floor((span[1] - origin) / step + _HAIR)
    low, high = (float(f"{origin + count * step:.12g}") for count in (first, last))
    first, last = first + (low < limit.low), last - (high > limit.high)  # as the end itself is barred by < or >
    low, high = (float(f"{origin + count * step:.12g}") for count in (first, last))
    if first >= last:
        return Axis.among(factor, [low]) if first == last else None
    return Axis(factor, low, high, step)


def refined(axis: Axis, step: float) -> Axis:
    """With a finer step, of which its own is a multiple."""
    return replace(axis, step=min(axis.step, step))


def _third_digit(values: Floats) -> Floats:
    """What 1 is worth in that place of each."""
    units: Floats = 10.0 ** (np.floor(np.log10(values)) - 2)
    return units


def _to_three_digits(low: float, high: float) -> tuple[float, float]:
    """Inwards, if that leaves a span. The best setting is often at an end."""
    fine, coarse = _third_digit(np.array([low, high])).tolist()
    first, last = math.ceil(low / fine - _HAIR) * fine, math.floor(high / coarse + _HAIR) * coarse
    return (first, last) if first < last else (low, high)


def _keeps_to_tried(factor: Factor, ranged: Limit) -> bool:
    tried = np.array(factor.tried)
    if not len(tried) or -math.inf < ranged.low < factor.low or factor.high < ranged.high < math.inf:
        return False
    if len(tried) <= 2:
        return ranged == Limit()
    return not is_design(tried)


def _usual_step(factor: Factor, span: float) -> float:
    """As the trials were written. Whole numbers stay whole, but for a design's coded levels, such as -1, 0 and 1."""
    step = factor.resolution
    whole = step >= 1 and factor.low != -factor.high and span >= 1
    if span and not factor.logarithmic:
        step = max(step, resolution_of(np.array([math.pi]), span) / 10)
    while span and span / step < FEWEST_STEPS and not (whole and step <= 1):
        step = 10.0 ** round(math.log10(step) - 1)
    return step
