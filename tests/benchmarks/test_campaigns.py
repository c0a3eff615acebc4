import numpy as np
import pandas as pd
import pytest

from benchmarks.campaigns.pools import HALVES, load
from benchmarks.campaigns.replay import BATCH, fill, read_runs, replay


@pytest.fixture
def folder(tmp_path):
    for campaign in HALVES["tuning"]:
        pd.DataFrame({"x": np.arange(200), campaign.goal: np.arange(200.0)}).to_csv(
            tmp_path / f"{campaign.name}.csv", index=False
        )
    return tmp_path


def blind(pool, seed):
    random = np.random.default_rng(seed)
    return lambda rows: random.choice(pool.settings.index.drop(rows), BATCH, replace=False).tolist()


def test_blind_picks_find_what_is_expected_of_them(folder):
    pool = load(folder, HALVES["tuning"][0], False, 0)
    assert set(pool.settings.x[list(pool.best)]) == set(range(10))
    runs = [replay("", pool, False, seed, blind) for seed in range(300)]
    assert np.mean([run.found for run in runs]) == pytest.approx(np.mean([run.blind for run in runs]), abs=0.15)


def test_the_cache_resumes_seed_by_seed(folder):
    for seeds in (1, 2):
        fill(folder / "cache", folder, blind, ["tuning"], seeds)
    assert [run.seed for run in read_runs(folder / "cache")] == [0] * 10 + [1] * 10
