"""Student's t distribution. SciPy has it too, but takes a tenth of a small job's time to import."""

import math
from functools import cache


@cache
def t_quantile(freedom: int, probability: float) -> float:
    """For a probability of a half or more.

    The angle atan(t / sqrt(freedom)) has a density in proportion to cos ** (freedom - 1). Its integral is concave,
    so Newton's steps rise to the root from 0.
    """
    angle = 0.0
    while True:
        share, area = _cosine_integral(freedom - 1, angle)
        step = (2 * probability - 1 - share) * area / math.cos(angle) ** (freedom - 1)
        angle += step
        if step <= 1e-10 * angle:
            return math.sqrt(freedom) * math.tan(angle)


def _cosine_integral(power: int, angle: float) -> tuple[float, float]:
    """The share of the area under cos ** power, from 0 to pi / 2, that lies below `angle`; and that area."""
    sine, cosine = math.sin(angle), math.cos(angle)
    share, area = (sine, 1.0) if power % 2 else (2 * angle / math.pi, math.pi / 2)
    for lower in range(2 + power % 2, power + 1, 2):  # by parts
        area *= (lower - 1) / lower
        share += sine * cosine ** (lower - 1) / (lower * area)
    return share, area
