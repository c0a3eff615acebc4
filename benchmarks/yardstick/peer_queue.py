"""Fill the cache of the peers' results, most useful first. Several processes may run at once.

Runs in the peers' environment; `python -m benchmarks.yardstick peers` starts it there.
"""

import argparse
import fcntl
import tempfile
import time
import warnings
from collections.abc import Iterator
from functools import partial
from itertools import product
from pathlib import Path

from benchmarks.yardstick.peer_fits import fit_peer
from benchmarks.yardstick.records import GA_PEERS, OTHER_PEERS, PEER_RESULTS, append, load, measure
from benchmarks.yardstick.splits import REGIMES, make_split
from benchmarks.yardstick.tables import HALVES, Table, divide


def jobs(halves: list[str]) -> Iterator[tuple[str, Table, str]]:
    """(split, table, peer): the cheap peers, then the GA peers split by split, at full size last."""
    tables = divide()
    every = [table for half in halves for table in tables[half]]
    yield from product(REGIMES["small"] + REGIMES["full"], every, OTHER_PEERS)
    for half in halves:
        yield from product(REGIMES["small"], tables[half], GA_PEERS)
    yield from product(REGIMES["full"], every, GA_PEERS)


def _cached() -> set[tuple[str, str, str]]:
    return {key for key, record in load(PEER_RESULTS).items() if not record.unclipped}


def fill(data: Path, halves: list[str], cpu_minutes: float) -> None:
    locks = Path(tempfile.gettempdir()) / "leanfit-yardstick-locks"
    locks.mkdir(exist_ok=True)
    cached = _cached()
    for name, table, peer in jobs(halves):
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
            if key not in cached and (split := make_split(table, table.read(data), name)):
                # HYBparsimony switches warnings back on, so they are caught rather than filtered.
                with warnings.catch_warnings(record=True):
                    record = measure(peer, split, partial(fit_peer, peer))
                append(PEER_RESULTS, record)
                print(*key, record.failed or f"{record.cpu:.1f} s", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("data", type=Path)
    parser.add_argument("cpu_minutes", type=float)
    parser.add_argument("halves", nargs="+", choices=HALVES)
    options = parser.parse_args()
    fill(options.data, options.halves, options.cpu_minutes)
