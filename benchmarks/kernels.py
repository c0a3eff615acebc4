"""The default job's three hottest kernels, against the limits of one x86 core: python -m benchmarks.kernels"""

import platform
import re
import time
import timeit
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest import mock

import numba
import numpy as np
from llvmlite.binding import get_host_cpu_name

from leanfit.arrays import Arrays, Floats, Ints
from leanfit.data.folds import Folds
from leanfit.models.family import Batch, CrossValidation, Sample, load_family
from leanfit.models.kernel import kernel_ridge_solver
from leanfit.models.settings import encode_settings
from leanfit.models.trees import boosting_solver, grower, splits
from leanfit.models.trees.nodes import LEAF
from leanfit.native.memory import borrow, few
from leanfit.native.products import exponentiate, multiply
from leanfit.native.simd import fma, largest, spread, total
from leanfit.native.simd_f32 import add_four, fill

RESULTS = Path(__file__).with_name("results") / "kernels.md"
INPUTS, FOLDS, CANDIDATES, MIN_LEAF, TURNS = 16, 5, 10, 10, 1_000_000
ROWS = (100, 300, 1000, 10_000)
ARITHMETIC = re.compile(r"\tv?(?:(?:add|sub|mul|div|min|max|cmp|fn?madd)\w*?(p|s)[sd]|(p)(?:add|sub)d)\t")
"""An instruction on floats, or on packed integers. Its group is `p` if it is packed, and `s` if it is scalar."""

METHOD = f"""Synthetic regression on {INPUTS} inputs, on one thread of `{{cpu}}`.
A time is the least CPU time of a whole fit with its set-up or, for `kernel-ridge`, of a candidate's {FOLDS} folds.
The work is only what the main loop must do.
Its limit is the rate of a bare loop of those operations, in registers or the first cache."""
LOOPS_METHOD = "Each routine is compiled alone. These are the arithmetic instructions in all of its loops."


@dataclass(frozen=True)
class Work:
    seconds: float
    operations: float


def least_time(run: Callable[[], Any], repeat: int = 7) -> float:
    run()
    return min(timeit.repeat(run, timer=time.thread_time, number=1, repeat=repeat))


@numba.njit
def multiply_adds(factor: float) -> float:
    """Five vectors of eight, which is enough to hide the wait for each result."""
    a, b, c, d, e = spread(1.0), spread(2.0), spread(3.0), spread(4.0), spread(5.0)
    for _ in few(TURNS):
        a, b, c = fma(factor, factor, a), fma(factor, factor, b), fma(factor, factor, c)
        d, e = fma(factor, factor, d), fma(factor, factor, e)
    return float(total(a + b + c + d + e))


@numba.njit
def lane_operations(one: float) -> float:
    """Six vectors of 16. Adding and multiplying may have separate units."""
    step, a, b, c = fill(one), fill(2.0), fill(3.0), fill(4.0)
    d, e, f = a, b, c
    for _ in few(TURNS):
        a, b, c, d, e, f = a + step, b + step, c + step, d * step, e * step, f * step
    return float(largest(a + b + c + d + e + f))


@numba.njit
def cell_additions(arrays: Any) -> None:
    """Eight cells a turn, none of which waits for an earlier one."""
    work = borrow(arrays)
    for turn in few(TURNS):
        for place in range(8):
            add_four(work.tallies, 32 * (turn & 63) + 4 * place, work.cells, 0)


def sample_of(rows: int) -> Sample:
    random = np.random.default_rng(0)
    x = random.normal(size=(INPUTS, rows))
    y = x[0] + np.sin(2 * x[1]) + x[2] * x[3] + 0.5 * random.normal(size=rows)
    return Sample(x, y / y.std(), np.ones(rows), 0)


def node_sizes(trees: Arrays, x: Floats) -> Ints:
    """How many rows pass through each node."""
    sizes, values = np.zeros(len(trees["child"]), np.int64), x.astype(np.float32)
    nodes, rows = (each.ravel() for each in np.meshgrid(trees["roots"], np.arange(x.shape[1])))
    while len(nodes):
        sizes += np.bincount(nodes, minlength=len(sizes))
        nodes, rows = (each[trees["feature"][nodes] != LEAF] for each in (nodes, rows))
        nodes = trees["child"][nodes] + (values[trees["feature"][nodes], rows] > trees["threshold"][nodes])
    return sizes


def fitter(name: str, sample: Sample, **params: Any) -> Callable[[], Arrays]:
    family = load_family(name)
    return lambda: family.fit(sample, encode_settings(family.settings, params), 0)


def boosting(rows: int) -> Work:
    """A root's rows are added to each input's bins, and so are a smaller child's, if its sibling can be split."""
    sample = sample_of(rows)
    run = fitter("boosting", sample, trees=50, min_leaf=MIN_LEAF)
    trees = run()
    sizes, left = node_sizes(trees, sample.x), trees["child"][trees["feature"] != LEAF]
    smaller, larger = np.sort([sizes[left], sizes[left + 1]], axis=0)
    added = sizes[trees["roots"]].sum() + smaller[larger >= 2 * MIN_LEAF].sum()
    return Work(least_time(run), INPUTS * added)


def extra_trees(rows: int) -> Work:
    """In a node that is split, each value takes a minimum, a maximum, a comparison, and three masked additions."""
    sample = sample_of(rows)
    run = fitter("extra-trees", sample, trees=25, max_features=1.0)
    trees = run()
    return Work(least_time(run), 9 * INPUTS * node_sizes(trees, sample.x)[trees["feature"] != LEAF].sum())


def kernel_ridge(rows: int) -> Work:
    """The distances, the factor, and either each fold's factor of the rows after it or its block of the inverse."""
    family, sample, blocks = load_family("kernel-ridge"), sample_of(rows), np.arange(rows) * FOLDS // rows
    folds = Folds(blocks[None], FOLDS, False, np.arange(rows), blocks.searchsorted(np.arange(FOLDS + 1)))
    task = CrossValidation(sample, folds, 0, family.prepare(sample, folds))
    settings = [encode_settings(family.settings, {"gamma": 0.01 * (at + 1)}) for at in range(CANDIDATES)]
    batch = Batch(np.arange(CANDIDATES + 1) * INPUTS, np.tile(np.arange(INPUTS), CANDIDATES), np.array(settings))
    seconds = least_time(lambda: family.cross_predict(task, batch)) / CANDIDATES
    stepwise, inverting = sum((later / FOLDS) ** 3 for later in range(FOLDS)) / 6, 1 / 6 + 1 / (4 * FOLDS)
    for_folds = stepwise if rows >= kernel_ridge_solver.MANY_ROWS else inverting
    return Work(seconds, rows**2 * INPUTS / 2 + rows**3 * (1 / 6 + for_folds))


def arguments_of(module: Any, name: str, run: Callable[[], Any]) -> Any:
    with mock.patch.object(module, name, wraps=getattr(module, name)) as spy:
        run()
    return spy.call_args.args


def instructions(routine: Callable[..., Any], *arguments: Any) -> tuple[int, int]:
    """The packed and the scalar arithmetic that lies between a label and a jump back to it."""
    compiled = numba.njit(error_model="numpy")(routine)
    compiled.compile(tuple(map(numba.typeof, arguments)))
    lines = compiled.inspect_asm(compiled.signatures[0]).splitlines()
    labels, looped = {}, set[int]()
    for at, line in enumerate(lines):
        if line.endswith(":"):
            labels[line[:-1]] = at
        elif line.startswith("\tj") and line.split()[-1] in labels:
            looped.update(range(labels[line.split()[-1]], at))
    kinds = [found[1] or found[2] for at in looped if (found := ARITHMETIC.match(lines[at]))]
    return kinds.count("p"), kinds.count("s")


def loop_table(boosting_work: Any, growing_work: Any) -> list[str]:
    node, matrix = splits.Node(0, 1, 1.0, 0.0, 1.0, 1), np.zeros((1, 1))
    routines: dict[str, tuple[Any, ...]] = {
        "`boosting`: adding rows to bins": (lambda w, n: boosting_solver._tally(borrow(w), n, n, n), boosting_work, 0),
        "`boosting`: summing bins": (lambda w, n: boosting_solver._accumulate(borrow(w), n, n, n), boosting_work, 0),
        "`boosting`: scoring cuts": (lambda w, n: boosting_solver._scan(borrow(w), n, n, n, n, 1.0), boosting_work, 0),
        "`kernel-ridge`: products": (
            lambda m, n: multiply(m, 1.0, 1.0, m, m, range(n), range(n), range(n), n), matrix, 0
        ),
        "`kernel-ridge`: exponentials": (lambda m, n: exponentiate(m[n], 2.0), matrix, 0),
        "`extra-trees`: scoring cuts": (
            lambda w, node, n: largest(splits._gains(borrow(w), node, n, fill(n), n)), growing_work, node, 0
        ),
    }  # fmt: skip
    lines = ["| Routine | Packed | Scalar |", "|---|--:|--:|"]
    for title, (routine, *arguments) in routines.items():
        packed, scalar = instructions(routine, *arguments)
        if packed <= scalar:
            raise SystemExit(f"{title} has {packed} packed instructions and {scalar} scalar ones.")
        lines.append(f"| {title} | {packed} | {scalar} |")
    return lines


def limit_table(boosting_work: Any) -> list[str]:
    kernels = (
        ("boosting", boosting, ROWS, "cells added in memory", 8, lambda: cell_additions(boosting_work)),
        ("kernel-ridge", kernel_ridge, ROWS[:3], "float64 multiply-adds", 40, lambda: multiply_adds(0.5)),
        ("extra-trees", extra_trees, ROWS, "float32 operations", 96, lambda: lane_operations(1.0)),
    )
    lines = ["| Kernel | Work | Rows | Time, ms | Work a ns | Limit | Share of it |", "|---|---|--:|--:|--:|--:|--:|"]
    for name, measure, sizes, unit, each_turn, bare_loop in kernels:
        limit = each_turn * TURNS / least_time(bare_loop, 300) / 1e9
        for rows in sizes:
            work = measure(rows)
            rate = work.operations / work.seconds / 1e9
            figures = f"{rows:,} | {work.seconds * 1e3:.3g} | {rate:.3g} | {limit:.3g} | {rate / limit:.0%}"
            lines.append(f"| `{name}` | {unit} | {figures} |")
    return lines


def main() -> None:
    if platform.machine().lower() not in ("x86_64", "amd64"):
        raise SystemExit("This benchmark reads x86 assembly.")
    small = sample_of(ROWS[0])
    boosting_work = arguments_of(boosting_solver, "_boost", fitter("boosting", small))[0]
    growing_work = arguments_of(grower, "_grow_trees", fitter("extra-trees", small, max_features=1.0))[0]
    limits, loops = limit_table(boosting_work), loop_table(boosting_work, growing_work)
    page = "\n".join([METHOD.format(cpu=get_host_cpu_name()), "", *limits, "", LOOPS_METHOD, "", *loops, ""])
    print(page)
    RESULTS.write_text(page)


if __name__ == "__main__":
    main()
