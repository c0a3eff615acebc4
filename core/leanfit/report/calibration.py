"""The figure of the chances that were given, against the shares that came true."""

from leanfit.report.axes import share_axis
from leanfit.report.figures import Plot, Series


def calibration_plot(titles: tuple[str, str], said: list[float], seen: list[float], caption: str) -> Plot:
    across, up = (share_axis(title, max(*said, *seen)) for title in titles)
    ends = [0, max(across.ticks)]
    tips = [f"Said {one:.0%}, happened {other:.0%}" for one, other in zip(said, seen, strict=True)]
    series = [Series("line", ends, ends, "guide"), Series("line", said, seen), Series("dots", said, seen, tips=tips)]
    return Plot("Calibration", across, up, series, caption)
