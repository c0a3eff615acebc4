"""The campaigns, each as a pool of trials whose outcomes are known. Needs only NumPy and pandas."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

LARGEST_POOL = 600
IDLE_COLUMNS = 12
OUTCOME = "outcome"


@dataclass(frozen=True)
class Campaign:
    """A file whose outcomes come last. Of several outcomes, the first is the goal and the rest are left out."""

    name: str
    goal: str
    maximize: bool


CAMPAIGNS = (
    Campaign("agnp", "loss", False),
    Campaign("alkox", "conversion", True),
    Campaign("benzylation", "impurity", False),
    Campaign("buchwald_a", "yield", True),
    Campaign("crossed_barrel", "toughness", True),
    Campaign("fullerenes", "product", True),
    Campaign("lnp3", "drug_loading", True),
    Campaign("oer_plate_3496", "overpotential", False),
    Campaign("photo_pce10", "degradation", False),
    Campaign("suzuki_i", "yield", True),
)
# Alternate campaigns in alphabetical order, a rule that was set before any was replayed.
HALVES = {"held-out": CAMPAIGNS[1::2], "tuning": CAMPAIGNS[0::2]}


@dataclass(frozen=True)
class Pool:
    """Distinct settings, with the mean outcome of each."""

    settings: pd.DataFrame
    outcome: pd.Series
    maximize: bool

    @property
    def best(self) -> set[int]:
        """The best twentieth, with any that tie with its last."""
        merit = self.outcome if self.maximize else -self.outcome
        return set(merit.nlargest(round(len(merit) / 20), keep="all").index)

    def trials(self, rows: list[int]) -> pd.DataFrame:
        """The table of someone who has run `rows`."""
        return self.settings.loc[rows].assign(**{OUTCOME: self.outcome.loc[rows]})


def load(folder: Path, campaign: Campaign, idle: bool, seed: int) -> Pool:
    """The campaign's pool, which is the same for every seed but for the values of the idle columns."""
    table = pd.read_csv(folder / f"{campaign.name}.csv")
    factors = list(table.columns[: list(table.columns).index(campaign.goal)])
    distinct = table.groupby(factors, as_index=False)[[campaign.goal]].mean()
    distinct = distinct.sample(min(len(distinct), LARGEST_POOL), random_state=0).reset_index(drop=True)
    settings = distinct[factors]
    if idle:
        values = np.random.default_rng([seed, 1]).uniform(size=(len(settings), IDLE_COLUMNS)).round(3)
        settings = settings.assign(**{f"extra_{i + 1}": values[:, i] for i in range(IDLE_COLUMNS)})
    return Pool(settings, distinct[campaign.goal], campaign.maximize)
