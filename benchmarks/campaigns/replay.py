"""One replay, and the file that keeps those that are done. Needs only NumPy and pandas."""

import json
import time
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass
from itertools import product
from pathlib import Path

import numpy as np

from benchmarks.campaigns.pools import HALVES, Pool, load

FIRST_TRIALS = 10
BATCHES = 5
BATCH = 4
SEEDS = 20

Picker = Callable[[list[int]], list[int]]
"""From the rows of the pool that have been run to the next batch."""
Adviser = Callable[[Pool, int], Picker]
"""Begins a campaign on a pool, with a seed."""


@dataclass(frozen=True)
class Run:
    """`found` of the best twentieth were among the `picks`; blind picks would find `blind` on average."""

    campaign: str
    idle: bool
    seed: int
    picks: list[int]
    found: int
    blind: float
    seconds: float


def replay(name: str, pool: Pool, idle: bool, seed: int, adviser: Adviser) -> Run:
    """Every adviser starts from the same random trials, which do not count as found."""
    first = np.random.default_rng([seed, 0]).choice(len(pool.outcome), FIRST_TRIALS, replace=False).tolist()
    picks: list[int] = []
    pick = adviser(pool, seed)
    started = time.process_time()
    for _ in range(BATCHES):
        picks += pick(first + picks)
    seconds = time.process_time() - started
    if len(set(first + picks)) != FIRST_TRIALS + BATCHES * BATCH:
        raise RuntimeError(f"{name}, seed {seed}: the batches are not {BATCH} new trials each: {picks}")
    left = pool.best - set(first)
    blind = len(picks) * len(left) / (len(pool.outcome) - FIRST_TRIALS)
    return Run(name, idle, seed, picks, len(left & set(picks)), round(blind, 4), round(seconds, 3))


def read_runs(cache: Path) -> list[Run]:
    """The runs that `cache` holds, one a line."""
    return [Run(**json.loads(line)) for line in cache.read_text().splitlines()] if cache.exists() else []


def fill(cache: Path, folder: Path, adviser: Adviser, halves: Iterable[str], seeds: int) -> None:
    """Add the runs that `cache` lacks, seed by seed, so that it is balanced wherever it is stopped."""
    done = {(run.campaign, run.idle, run.seed) for run in read_runs(cache)}
    for half in halves:
        for seed, campaign, idle in product(range(seeds), HALVES[half], (False, True)):
            if (campaign.name, idle, seed) not in done:
                run = replay(campaign.name, load(folder, campaign, idle, seed), idle, seed, adviser)
                with cache.open("a") as lines:
                    lines.write(json.dumps(asdict(run)) + "\n")
