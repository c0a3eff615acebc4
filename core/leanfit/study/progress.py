"""How far a job is, and whether its time is up."""

import time
from collections.abc import Callable
from dataclasses import dataclass

from leanfit.compiled import compile_clock
from leanfit.errors import JobError

SEARCH_SHARE = 0.8
"""Of a time limit, what the searches may use. The rest is for fitting their winners."""
OVERRUN = 1.5
GRACE_SECONDS = 3.0
"""A job whose last fits are still running at OVERRUN times its limit, plus this, fails."""
WATCH_SECONDS = 0.05


@dataclass(frozen=True)
class Progress:
    fraction: float
    best_score: float | None
    """The search score so far on all rows, in the job's metric. It is optimistic."""
    seconds: float
    seconds_left: float | None


class Tracker:
    """Gathers the searches' reports, and passes them to `watch`."""

    def __init__(
        self,
        time_limit: float | None,
        watch: Callable[[Progress], None] | None,
        excused: Callable[[], float] | None = None,
    ) -> None:
        self.share = SEARCH_SHARE
        """Of the time limit, after which timed work is stopped."""
        self._excused = excused
        self._limit = time_limit
        self._watch = watch
        self._began, self._compiled = time.monotonic(), compile_clock.seconds
        self._watched = -WATCH_SECONDS
        self._shares: list[float] = []
        self._best: float | None = None

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._began

    def reporter(self, shown: bool) -> Callable[[float, float | None], None]:
        """The `report` of one more search; if `shown`, its score is the one that the user sees."""
        place = len(self._shares)
        self._shares.append(0.0)

        def report(share: float, best: float | None) -> None:
            self._shares[place] = share
            if shown and best is not None:
                self._best = best

        return report

    def tick(self) -> bool:
        seconds = self.seconds
        working = seconds - (compile_clock.seconds - self._compiled) - (self._excused() if self._excused else 0.0)
        if self._watch and seconds - self._watched >= WATCH_SECONDS:
            self._watched = seconds
            self._watch(self._progress(seconds, working))
        if self._limit is None:
            return False
        if working > self._limit * OVERRUN + GRACE_SECONDS:
            raise self.nothing_finished()
        return working > self._limit * self.share

    def nothing_finished(self) -> JobError:
        return JobError(
            f"Nothing finished within the time limit of {self._limit:g} s. Raise it, or choose a faster model."
        )

    def _progress(self, seconds: float, working: float) -> Progress:
        fraction = sum(self._shares) / max(len(self._shares), 1)
        if self._limit:
            fraction = max(fraction, min(working / (self._limit * SEARCH_SHARE), 1.0))
        fraction *= 0.97  # the winners are still to be fitted
        left = max(working, 0.0) * (1 - fraction) / fraction if fraction > 0.02 else None
        return Progress(fraction, self._best, seconds, left)
