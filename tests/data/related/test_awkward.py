import numpy as np
import pandas as pd
import pytest

from leanfit.errors import InputError
from leanfit.interface.running import plan_for


def awkward_column(random, rows):
    unit = np.arange(rows) // random.integers(1, 6)
    numbers = [
        random.normal(size=rows),
        random.normal(size=rows)[unit],
        random.normal(size=rows).cumsum(),
        random.integers(random.choice([2, 4, 30]), size=rows),
        unit,
        np.arange(rows) % 7,
        np.arange(rows) == 3,
    ]
    kind = random.integers(len(numbers) + 3)
    if kind < len(numbers):
        column = pd.Series(numbers[kind] * random.choice([1.0, 1.0, 1.0, 1e-200, 1e200]))
    else:
        others = [[f"B{each}" for each in unit], [f"S{each}_{row}" for row, each in enumerate(unit)]]
        column = pd.Series([*others, pd.Timestamp(2024, 1, 1) + pd.to_timedelta(unit, "D")][kind - len(numbers)])
    return column.mask(random.random(rows) < random.choice([0, 0, 0.03, 0.7]))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(150))
def test_what_is_found_in_an_awkward_table_never_stops_a_job_that_could_run(seed):
    random = np.random.default_rng(seed)
    rows = random.choice([6, 12, 24, 60, 150])
    frame = pd.DataFrame({f"c{at}": awkward_column(random, rows) for at in range(random.choice([1, 2, 4, 12]))})
    y = [random.normal(size=rows).cumsum(), random.normal(size=rows)[np.arange(rows) // 4]][seed % 2]
    frame["y"] = y if seed % 3 else y > np.quantile(y, random.choice([0.5, 0.85]))
    try:
        plain = plan_for(frame, {"target": "y", "groups": "none", "time": "none"})
    except InputError:
        with pytest.raises(InputError):
            plan_for(frame, {"target": "y"})
        return
    assert plan_for(frame, {"target": "y"}).problem.y.tolist() == plain.problem.y.tolist()
