"""A cell of the benchmark, and how its time and memory are taken. Memory is read from Linux's /proc."""

import ctypes
import re
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import pyarrow as pa

from benchmarks.allround.tables import Shape
from leanfit.native.compiling import compile_clock

BRIEF, LONG = 0.1, 1.5
"""Seconds. Work is done twice, and then again until BRIEF has passed, unless it takes over LONG."""


@dataclass(frozen=True)
class Cost:
    cpu: float
    wall: float
    megabytes: float | None = None

    def times(self, factor: float) -> "Cost":
        return replace(self, cpu=self.cpu * factor, wall=self.wall * factor)


@dataclass(frozen=True)
class Figures:
    ours: Cost
    peer: Cost | None = None
    note: str = ""


@dataclass(frozen=True)
class Target:
    """With a peer, `limit` is the least speed as a multiple of the peer's. Without, it is the most seconds."""

    title: str
    limit: float


def in_proportion(shape: Shape) -> float:
    return shape.rows * shape.columns


@dataclass(frozen=True)
class Cell:
    section: str
    subject: str
    shape: Shape
    run: Callable[[Shape], Figures]
    target: Target | None = None
    need: Callable[[Shape], float] | None = in_proportion
    """What the algorithm's time is proportional to; None if its growth is not judged."""
    by_wall: bool = False

    @property
    def series(self) -> str:
        return f"{self.section}: {self.subject}, {self.shape.title}"

    @property
    def name(self) -> str:
        return f"{self.series}, {self.shape.rows}x{self.shape.columns}"

    def seconds(self, cost: Cost) -> float:
        return cost.wall if self.by_wall else cost.cpu


def _megabytes(field: str) -> float:
    return int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) * 1024 / 1e6


def _reset_peak() -> float:
    """Gives freed memory back, or the next work would reuse it unseen. Returns what is still held."""
    pa.default_memory_pool().release_unused()
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    return _megabytes("VmRSS")


def measure(work: Callable[[], object], by_wall: bool = False) -> Cost:
    """The least time of a few runs in which nothing was compiled, and the most memory that a run added."""
    cpus: list[float] = []
    walls: list[float] = []
    spent = walls if by_wall else cpus
    while not spent or (spent[0] < LONG and (len(spent) < 2 or sum(spent[1:]) < BRIEF)):
        if len(spent) < 2:
            held = _reset_peak()
        compiling, wall, cpu = compile_clock.seconds, time.perf_counter(), time.process_time()
        work()
        if compile_clock.seconds == compiling:
            cpus.append(time.process_time() - cpu)
            walls.append(time.perf_counter() - wall)
    return Cost(min(cpus), min(walls), max(_megabytes("VmHWM") - held, 0.0))


def measure_each(work: Callable[[int], object], most: int) -> Cost:
    """The cost of an item, from as many as fit in BRIEF. `work` does the first so many."""
    one = measure(lambda: work(1))
    count = min(int(BRIEF / one.cpu), most)
    return measure(lambda: work(count)).times(1 / count) if count > 1 else one
