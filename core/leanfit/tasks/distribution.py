"""What a quantity may turn out to be in each row: Student's t around the prediction, perhaps on a log scale."""

from dataclasses import dataclass

import numpy as np

from leanfit.arrays import Floats
from leanfit.errors import InputError
from leanfit.student import t_quantile

LEVEL = 0.9
"""The level at which intervals are calibrated, and their default."""
NORMAL_QUANTILE = 1.645
"""The half-width at that level, in standard deviations."""
LEVELS = (0.5, 0.999)
MOST_LOG = 100.0


def checked_level(level: float) -> float:
    if isinstance(level, bool) or not isinstance(level, int | float) or not LEVELS[0] <= level <= LEVELS[1]:
        span = f"from {LEVELS[0]} to {LEVELS[1]}"
        raise InputError(f'"level" cannot be {level!r:.30}: it should be {span}, such as 0.95 for 95%.', "level")
    return float(level)


def percent(level: float) -> str:
    return f"{100 * level:.10g}%"


@dataclass(frozen=True, eq=False)
class Distribution:
    """Arrays are (rows,). If `log`, spreads are in units of the logarithm."""

    centre: Floats
    half_widths: Floats
    """Those of the intervals at `LEVEL`."""
    own_share: Floats
    """The share of the variance that is doubt about the model, and not the scatter of a measurement."""
    freedom: int
    log: bool = False
    least: float = -np.inf
    """What would fall below this is taken to be this."""

    @property
    def deviation(self) -> Floats:
        """That of the normal distribution with the same interval at `LEVEL`."""
        return self.half_widths / NORMAL_QUANTILE

    def ends(self, level: float = LEVEL) -> tuple[Floats, Floats]:
        reach = self.half_widths * (
            t_quantile(self.freedom, (1 + level) / 2) / t_quantile(self.freedom, (1 + LEVEL) / 2)
        )
        return self._shifted(-reach), self._shifted(reach)

    def _shifted(self, shift: Floats) -> Floats:
        values = self.centre * np.exp(shift.clip(max=MOST_LOG)) if self.log else self.centre + shift
        return np.maximum(values, self.least)


def gaps(values: Floats, others: Floats, log: bool) -> Floats:
    return np.log(np.maximum(values, 1e-300)) - np.log(np.maximum(others, 1e-300)) if log else values - others
