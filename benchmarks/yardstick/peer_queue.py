"""Fill the cache of the peers' results, most useful first. Several processes may run at once.

`python -m benchmarks.yardstick peers` starts it in the environment that the peers need.
"""

import argparse
import fcntl
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from pathlib import Path

from benchmarks.yardstick.records import (
    AUTOGLUON,
    GA_PEERS,
    PEER_RESULTS,
    RELEASE,
    TEXTBOOK,
    Outcome,
    append,
    load,
    measure,
)
from benchmarks.yardstick.splits import Split
from benchmarks.yardstick.suites import SUITES, splits_of
from benchmarks.yardstick.tables import HALVES, Table


def jobs(peers: list[str], suites: list[str], halves: list[str]) -> Iterator[tuple[str, Table, str]]:
    """(split, table, peer): the cheap peers first, and every table's first split before any second one."""
    wanted = [
        (peer in GA_PEERS, place + 3 * (name == "full"), split, table, peer)
        for half, name in product(halves, suites)
        for (place, split), table, peer in product(enumerate(SUITES[name].splits), SUITES[name].half(half), peers)
        if peer in SUITES[name].peers and (table.is_regression or peer not in TEXTBOOK)
    ]
    return (job[2:] for job in sorted(wanted, key=lambda job: job[:2]))


def _fitter(peer: str, data: Path) -> Callable[[Split], Outcome]:
    """Each module imports in one environment only."""
    if peer == AUTOGLUON:
        from benchmarks.yardstick.autogluon_fit import fit_autogluon

        return fit_autogluon
    if peer == RELEASE:
        from benchmarks.yardstick.leanfit_fit import fit_leanfit, warm_up

        warm_up(data)
        return fit_leanfit
    from benchmarks.yardstick.peer_fits import fit_peer

    return partial(fit_peer, peer)


def _cached() -> set[tuple[str, str, str]]:
    return {key for key, record in load(PEER_RESULTS).items() if not record.unclipped}


def fill(data: Path, peers: list[str], suites: list[str], halves: list[str], cpu_minutes: float) -> None:
    locks = Path(tempfile.gettempdir()) / "leanfit-yardstick-locks"
    locks.mkdir(exist_ok=True)
    cached, fitters = _cached(), {peer: _fitter(peer, data) for peer in peers}
    for name, table, peer in jobs(peers, suites, halves):
        key = (peer, table.name, name)
        if key in cached:
            continue
        if time.process_time() > 60 * cpu_minutes:
            return
        with (locks / "-".join(key)).open("w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                continue
            cached = _cached()
            for split in splits_of(table, () if key in cached else (name,), data):
                # HYBparsimony switches warnings back on, so they are caught rather than filtered.
                with warnings.catch_warnings(record=True):
                    record = measure(peer, split, fitters[peer])
                append(PEER_RESULTS, record)
                print(*key, record.failed or f"{record.cpu:.1f} s", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("data", type=Path)
    parser.add_argument("cpu_minutes", type=float)
    parser.add_argument("--peers", nargs="+")
    parser.add_argument("--suites", nargs="+", choices=SUITES)
    parser.add_argument("--halves", nargs="+", choices=HALVES)
    options = parser.parse_args()
    fill(options.data, options.peers, options.suites, options.halves, options.cpu_minutes)
