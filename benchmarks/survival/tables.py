"""The tables and their splits. Both environments import this, so it needs only NumPy and pandas."""

import hashlib
import json
from pathlib import Path

import numpy as np
import pandas as pd

ROOT = Path(__file__).parents[2]
FOLDER = ROOT / ".venv-survival" / "tables"
PEER_RESULTS = ROOT / "benchmarks" / "results" / "survival-peers.jsonl"
COUNTS = {"held-out": {True: 3, False: 7}, "tuning": {True: 3, False: 9}}
"""Of wide tables, and of the others."""
RULE = """A table of SurvSet 0.2.11 (Drysdale 2022, who credits each table's authors) is eligible if its columns do not
change with time, and it has 100 to 3,000 rows and at least 30 events and 10 columns. A *wide* one has more columns than
rows. In the order of the SHA-256 of their names, the first 3 wide tables and the first 7 others are reported here. The
next 3 and 9 were used for tuning."""
SPLITS, TESTED = 5, 1 / 3
SPEED = {"rows": 100, "columns": 30, "size": 5, "folds": 5, "candidates": 50}


def export():
    """Run in the peer's environment, which has the tables."""
    from SurvSet.data import SurvLoader

    loader, eligible = SurvLoader(), {True: [], False: []}
    listed = loader.df_ds.query("not is_td and 100 <= n <= 3000 and n_fac + n_num >= 10").ds
    for name in sorted(listed, key=lambda name: hashlib.sha256(name.encode()).hexdigest()):
        frame = loader.load_dataset(name)["df"].drop(columns="pid")
        if frame.event.sum() >= 30:
            eligible[frame.shape[1] - 2 > len(frame)].append((name, frame))
    FOLDER.mkdir(exist_ok=True)
    halves = {half: [] for half in COUNTS}
    for half, counts in COUNTS.items():
        for wide, count in counts.items():
            taken, eligible[wide] = eligible[wide][:count], eligible[wide][count:]
            for name, frame in taken:
                frame.to_csv(FOLDER / f"{name}.csv", index=False)
                halves[half].append(name)
    (FOLDER / "halves.json").write_text(json.dumps(halves))


def names(half):
    return json.loads((FOLDER / "halves.json").read_text())[half]


def splits(name):
    """(training rows, test rows), each with the same share of events."""
    frame = pd.read_csv(FOLDER / f"{name}.csv")
    frame = frame.astype({column: "category" for column in frame if column.startswith("fac_")})
    for seed in range(SPLITS):
        order = np.lexsort((np.random.default_rng(seed).random(len(frame)), frame.event))
        tested = np.zeros(len(frame), bool)
        tested[order[:: round(1 / TESTED)]] = True
        yield frame[~tested], frame[tested]


def concordance(frame, risks):
    """Harrell's, of `risks` (..., rows), pair by pair, so that both sides have one judge."""
    time, event = frame.time.to_numpy(), frame.event.to_numpy() == 1
    first = event[:, None] & ((time[:, None] < time) | ((time[:, None] == time) & ~event))
    earlier, later = np.nonzero(first)
    return 0.5 + np.sign(risks[..., earlier] - risks[..., later]).mean(axis=-1) / 2


def synthetic(rows, columns, causes, seed):
    """The first `causes` columns raise the hazard. Times are whole numbers, so some tie, and a third are censored."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(size=(rows, columns))).add_prefix("x")
    life = random.exponential(100, rows) * np.exp(-0.6 * frame.to_numpy()[:, :causes].sum(axis=1))
    watched = random.uniform(0, 300, rows)
    return frame.assign(time=np.ceil(np.minimum(life, watched)), event=(life <= watched).astype(int))


def speed_case():
    """A table, and the columns of each candidate."""
    random = np.random.default_rng(1)
    subsets = [
        np.sort(random.choice(SPEED["columns"], SPEED["size"], replace=False)) for _ in range(SPEED["candidates"])
    ]
    return synthetic(SPEED["rows"], SPEED["columns"], 5, 0), subsets
