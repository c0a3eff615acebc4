"""The scales on which a quantity's errors are taken to be even."""

from dataclasses import dataclass

import numpy as np

from leanfit.arrays import Floats

POWERS = np.linspace(0.0, 2.0, 9)
"""Beyond these, Yeo and Johnson's transform is bounded, so that an interval could have no end."""
POWER_PRIOR = 0.5
"""The deviation of the power around 1, which leaves the quantity as it is."""


@dataclass(frozen=True)
class OutcomeScale:
    """The quantity itself. It is never under `least`."""

    least: float = -np.inf

    def forth(self, values: Floats) -> Floats:
        return values

    def back(self, values: Floats) -> Floats:
        return values


@dataclass(frozen=True)
class Logarithm(OutcomeScale):
    def forth(self, values: Floats) -> Floats:
        return np.where(values == -np.inf, values, np.log(np.maximum(values, 1e-300)))

    def back(self, values: Floats) -> Floats:
        return np.exp(np.minimum(values, 700.0))


@dataclass(frozen=True)
class Power(OutcomeScale):
    """Standardised, with its skew taken out (Yeo and Johnson 2000), and standardised again."""

    before: tuple[float, float] = (0.0, 1.0)
    power: float = 1.0
    after: tuple[float, float] = (0.0, 1.0)

    @classmethod
    def learn(cls, values: Floats) -> "Power":
        before = float(values.mean()), float(values.std()) or abs(float(values[0])) or 1.0
        standard = (values - before[0]) / before[1]
        bent = _bend(standard, POWERS[:, None])
        slope = (np.sign(standard) * np.log1p(np.abs(standard))).sum()
        likelihoods = (POWERS - 1) * slope - len(values) / 2 * np.log(bent.var(axis=1) + 1e-300)
        best = np.argmax(likelihoods - ((POWERS - 1) / POWER_PRIOR) ** 2 / 2)
        after = float(bent[best].mean()), float(bent[best].std()) or 1.0
        return cls(0.0 if values.min() >= 0 else -np.inf, before, float(POWERS[best]), after)

    def forth(self, values: Floats) -> Floats:
        return (_bend((values - self.before[0]) / self.before[1], self.power) - self.after[0]) / self.after[1]

    def back(self, values: Floats) -> Floats:
        bent = values * self.after[1] + self.after[0]
        power = _side_power(bent, self.power)
        sizes = np.expm1(np.minimum(np.log1p(power * np.abs(bent)) / power, 100.0))
        restored: Floats = np.maximum(np.sign(bent) * sizes * self.before[1] + self.before[0], self.least)
        return restored


def _side_power(values: Floats, power: Floats | float) -> Floats:
    """A tiny power stands for 0, which is the logarithm."""
    return np.maximum(np.where(values >= 0, power, 2 - power), 1e-9)


def _bend(values: Floats, power: Floats | float) -> Floats:
    own = _side_power(values, power)
    bent: Floats = np.sign(values) * np.expm1(own * np.log1p(np.abs(values))) / own
    return bent
