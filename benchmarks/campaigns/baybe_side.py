"""BayBE at its defaults, in its own environment: `python -m benchmarks.campaigns.baybe_side DATA CACHE SEEDS`."""

import sys
import warnings
from pathlib import Path

import pandas as pd
import torch
from baybe import Campaign
from baybe.parameters import CategoricalParameter, NumericalDiscreteParameter
from baybe.searchspace import SearchSpace, SubspaceDiscrete
from baybe.targets import NumericalTarget

from benchmarks.campaigns.pools import HALVES, OUTCOME, Pool
from benchmarks.campaigns.replay import BATCH, Picker, fill


def baybe(pool: Pool, seed: int) -> Picker:
    """A campaign over the pool's rows. Making its search space is not timed."""
    torch.manual_seed(seed)
    parameters = [
        (NumericalDiscreteParameter if pd.api.types.is_numeric_dtype(values) else CategoricalParameter)(
            name, tuple(values.unique())
        )
        for name, values in pool.settings.items()
    ]
    campaign = Campaign(
        SearchSpace(discrete=SubspaceDiscrete.from_dataframe(pool.settings, parameters)),
        NumericalTarget(OUTCOME, minimize=not pool.maximize).to_objective(),
        allow_recommending_already_measured=False,
    )

    def pick(rows: list[int]) -> list[int]:
        campaign.add_measurements(pool.trials(rows[len(campaign.measurements) :]))
        return [int(row) for row in campaign.recommend(BATCH).index]

    return pick


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    fill(Path(sys.argv[2]), Path(sys.argv[1]), baybe, HALVES, int(sys.argv[3]))
