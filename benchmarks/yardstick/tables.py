"""The benchmark's tables, and the rule that divides them into a tuning and a held-out half."""

import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

HALVES = ("tuning", "held-out")
IDLE = "idle_"


@dataclass(frozen=True)
class Table:
    """`width` counts candidate columns. Tables with the same `kin` share rows or a study.

    `idle` of the columns are synthetic: uniform noise that is added to the file's own.
    """

    path: str
    target: str
    task: str
    width: int
    groups: str | None = None
    drop: tuple[str, ...] = ()
    kin: str | None = None
    idle: int = 0

    @property
    def name(self) -> str:
        return Path(self.path).name + ("+idle" if self.idle else "")

    @property
    def is_regression(self) -> bool:
        return self.task == "regression"

    @property
    def metrics(self) -> tuple[str, ...]:
        return ("mse",) if self.is_regression else ("error", "brier")

    def read(self, data: Path) -> pd.DataFrame:
        frame = pd.read_csv(data / f"{self.path}.csv").drop(columns=list(self.drop))
        noise = np.random.RandomState(zlib.crc32(self.name.encode())).uniform(size=(self.idle, len(frame))).round(4)
        return frame.assign(**{f"{IDLE}{name}": column for name, column in zip("abcdefghijkl", noise, strict=False)})

    def features(self, frame: pd.DataFrame) -> pd.DataFrame:
        return frame[[name for name in frame.columns if name not in (self.target, self.groups)]]


_CRIME_CODES = ("county", "community", "fold")
_CRIME_IDS = ("state", "communityname", *_CRIME_CODES)
_CYLINDER_IDS = ("timestamp", "cylinder_number", "job_number")

TABLES = (
    Table("paper/wpbc_recurrent", "time", "regression", 32, kin="wpbc"),
    Table("paper/wpbc_full", "time", "regression", 33, kin="wpbc"),
    Table("paper/forestfires_x3y4", "area", "regression", 10, kin="forestfires"),
    Table("paper/forestfires_full", "area", "regression", 12, kin="forestfires"),
    Table("paper/crime_state36", "ViolentCrimesPerPop", "regression", 100, drop=_CRIME_CODES, kin="crime"),
    Table("paper/crime_full", "ViolentCrimesPerPop", "regression", 122, drop=_CRIME_IDS, kin="crime"),
    Table("clean/ailerons", "goal", "regression", 40),
    Table("clean/auto_mpg", "mpg", "regression", 7),
    Table("clean/bank", "rej", "regression", 32),
    Table("clean/bodyfat", "bodyfat", "regression", 14),
    Table("clean/concrete", "strength", "regression", 8),
    Table("clean/cpu_act", "usr", "regression", 21),
    Table("clean/eyedata", "TRIM32", "regression", 200),
    Table("clean/gasoline_nir", "octane", "regression", 401),
    Table("clean/meta", "norm_error", "regression", 21),
    Table("clean/no2", "no2_concentration", "regression", 7, kin="oslo_air"),
    Table("clean/pm10", "pm10_concentration", "regression", 7, kin="oslo_air"),
    Table("clean/puma32h", "thetadd6", "regression", 32),
    Table("clean/pyrim", "activity", "regression", 27),
    Table("clean/residential_building", "sale_price", "regression", 107),
    Table("clean/riboflavin", "log_production_rate", "regression", 4088),
    Table("clean/slump", "slump", "regression", 7),
    Table("clean/space_ga", "ln_votes_per_pop", "regression", 6),
    Table("clean/strike", "volume", "regression", 6),
    Table("clean/tecator_fat", "fat", "regression", 100),
    Table("clean/triazines", "activity", "regression", 60),
    Table("clean/wine_quality_red", "quality", "regression", 11),
    Table("clean/colon", "tissue", "binary", 2000),
    Table("clean/cylinder_bands", "band_type", "binary", 36, drop=_CYLINDER_IDS),
    Table("clean/german_credit", "class", "binary", 20),
    Table("clean/heart_cleveland", "num", "binary", 13),
    Table("clean/ionosphere", "class", "binary", 34),
    Table("clean/leukemia", "class", "binary", 3051),
    Table("clean/lsvt", "class", "binary", 310, groups="subject"),
    Table("clean/musk1", "class", "binary", 166, groups="molecule"),
    Table("clean/parkinsons", "status", "binary", 22, groups="subject"),
    Table("clean/sonar", "Class", "binary", 60),
    Table("clean/arrhythmia", "class", "multiclass", 279),
    Table("clean/steel_plates_faults", "fault", "multiclass", 27),
    Table("clean/vehicle", "Class", "multiclass", 18),
    Table("clean/wine", "class", "multiclass", 13),
)

_CAMPAIGNS = (
    ("agnp", "loss", 5, ()),
    ("alkox", "conversion", 4, ()),
    ("benzylation", "impurity", 4, ()),
    ("buchwald_a", "yield", 4, ()),
    ("crossed_barrel", "toughness", 4, ()),
    ("fullerenes", "product", 3, ()),
    ("lnp3", "drug_loading", 5, ("encap_efficiency", "particle_diameter")),
    ("oer_plate_3496", "overpotential", 6, ()),
    ("photo_pce10", "degradation", 4, ()),
    ("suzuki_i", "yield", 4, ("turnover",)),
)
LABORATORY = tuple(
    Table(f"lab/{name}", target, "regression", width + idle, drop=others, kin=name, idle=idle)
    for name, target, width, others in _CAMPAIGNS
    for idle in (0, 8)
)


def divide(tables: tuple[Table, ...] = TABLES) -> dict[str, list[Table]]:
    """Deal the tables, ordered by task, width and name, each to the half that has fewer so far.

    Ties go to the tuning half, and a table takes its kin with it. The rule was fixed before any result.
    """
    halves: dict[str, list[Table]] = {half: [] for half in HALVES}
    kin: dict[str, list[Table]] = {}
    for table in sorted(tables, key=lambda table: (table.task, table.width, table.name)):
        kin.setdefault(table.kin or table.name, []).append(table)
    for related in kin.values():
        min(halves.values(), key=len).extend(related)
    return halves
