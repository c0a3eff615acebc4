"""What the report says of a model's preprocessing steps."""

import numpy as np

from leanfit.report.axes import axis, share_axis
from leanfit.report.figures import Plot, Series
from leanfit.report.summary import counted
from leanfit.result import Result

MOST_COMPONENTS = 20


def added_inputs(result: Result, columns: str) -> str:
    """Words to follow the chosen columns, if the model has further inputs made of all the `columns`."""
    count = result.components.count if result.components else 0
    return f" and {counted(count, 'principal component')} of {columns}" if count else ""


def explained_variance(result: Result) -> Plot | None:
    components = result.components
    if not components or not components.explained_variance:
        return None
    shares = np.cumsum(components.explained_variance)[: max(components.count, MOST_COMPONENTS)]
    x = np.arange(1, len(shares) + 1)
    tips = [f"{count}: {share:.2%}" for count, share in zip(x, shares, strict=True)]
    series = [Series("line", x, shares), Series("dots", x, shares, tips=tips)]
    if 0 < components.count <= len(shares):
        used = slice(components.count - 1, components.count)
        series.append(Series("dots", x[used], shares[used], "accent", "In the model", tips[used]))
    caption = ""
    if components.kmo is not None and components.bartlett_p is not None:
        chance = "< 0.001" if components.bartlett_p < 0.001 else f"= {components.bartlett_p:.3f}"
        caption = f"KMO is {components.kmo:.3f} (above 0.6 suits components). Bartlett's test gives p {chance}."
    across = axis("Principal components", x, whole=True)
    return Plot("Explained variance", across, share_axis("Share of the variance, summed"), series, caption)
