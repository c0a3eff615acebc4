"""How far a job is, and whether its time is up."""

import struct
import time
from collections.abc import Callable
from dataclasses import dataclass

from leanfit.errors import JobError
from leanfit.native.compiling import compile_clock
from leanfit.study.scheduler import AnswerLog

SEARCH_SHARE = 0.8
"""Of a time limit, what the searches may use. The rest is for fitting their winners."""
OVERRUN = 1.5
GRACE_SECONDS = 3.0
"""A job whose last fits are still running at OVERRUN times its limit, plus this, fails."""
WATCH_SECONDS = 0.05
CLOCK_KEY = b"clock".ljust(16)
"""Under this key the log holds the job's seconds so far, those of them at work, and the share that is searched."""
CLOCK_SECONDS = 0.25
_CLOCK = struct.Struct("<3d")


@dataclass(frozen=True)
class Progress:
    fraction: float
    best_score: float | None
    """The search score so far on all rows, in the job's metric. It is optimistic."""
    seconds: float
    seconds_left: float | None


class Tracker:
    """Gathers the searches' reports, and passes them to `watch`. Times and progress carry on from `log`."""

    def __init__(
        self,
        time_limit: float | None,
        watch: Callable[[Progress], None] | None,
        excused: Callable[[], float] | None = None,
        log: AnswerLog | None = None,
    ) -> None:
        self.share = SEARCH_SHARE
        """Of the time limit, after which timed work is stopped."""
        self.cut_short = False
        """Whether a search had to make way for the next."""
        self._log, self._logged = log, time.monotonic()
        clock = None if log is None else log.recall(CLOCK_KEY)
        self._earlier_seconds, self._earlier_work, self._earlier_share = _CLOCK.unpack(clock or bytes(_CLOCK.size))
        self.working = 0.0
        """The seconds of this run that count against the time limit."""
        self._excused = excused
        self._limit = time_limit
        self._watch = watch
        self._began, self._compiled = time.monotonic(), compile_clock.seconds
        self._watched = -WATCH_SECONDS
        self._shares: list[float] = []
        self._best: float | None = None

    @property
    def seconds(self) -> float:
        return float(self._earlier_seconds + time.monotonic() - self._began)

    def reporter(self, shown: bool) -> Callable[[float, float | None], None]:
        """The `report` of one more search; if `shown`, its score is the one that the user sees."""
        place = len(self._shares)
        self._shares.append(0.0)

        def report(share: float, best: float | None) -> None:
            self._shares[place] = share
            if shown and best is not None:
                self._best = best

        return report

    def makes_way(self, place: int, share: float) -> bool:
        """Whether the search at `place` has reported something, and `share` of the searches' time has gone."""
        over = bool(self._limit and self._shares[place] and self.working > share * self._limit * SEARCH_SHARE)
        self.cut_short |= over
        return over

    def note_time(self) -> None:
        """Put the clock in the log, beside the answers that have just gone there."""
        if self._log is not None and time.monotonic() - self._logged >= CLOCK_SECONDS:
            self._logged, worked = time.monotonic(), self._earlier_work + self.working
            self._log.record(CLOCK_KEY, _CLOCK.pack(self.seconds, worked, self.searched))

    def tick(self) -> bool:
        seconds = time.monotonic() - self._began
        working = seconds - (compile_clock.seconds - self._compiled) - (self._excused() if self._excused else 0.0)
        self.working = working
        if self._watch and seconds - self._watched >= WATCH_SECONDS:
            self._watched = seconds
            self._watch(self._progress())
        if self._limit is None:
            return False
        if working > self._limit * OVERRUN + GRACE_SECONDS:
            raise self.nothing_finished()
        return working > self._limit * self.share

    def nothing_finished(self) -> JobError:
        return JobError(
            f"Nothing finished within the time limit of {self._limit:g} s. Raise it, or choose a faster model."
        )

    @property
    def searched(self) -> float:
        """It does not fall back while a resumed job replays its log."""
        return float(max(sum(self._shares) / max(len(self._shares), 1), self._earlier_share))

    def _progress(self) -> Progress:
        fraction, worked = self.searched, self._earlier_work + max(self.working, 0.0)
        if self._limit:
            fraction = max(fraction, min(worked / (self._earlier_work + self._limit * SEARCH_SHARE), 1.0))
        fraction *= 0.97  # the winners are still to be fitted
        left = worked * (1 - fraction) / fraction if fraction > 0.02 else None
        return Progress(fraction, self._best, self.seconds, left)
