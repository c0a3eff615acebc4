import numpy as np
import pandas as pd
import pytest

from leanfit.interface.running import plan_for


@pytest.mark.parametrize("seed", [1, 13])
def test_the_small_regions_of_a_class_are_not_taken_for_sets_of_repeats(seed):
    """Held out whole, they would leave nothing to learn each region from."""
    random = np.random.default_rng(seed)
    causes = random.normal(size=(200, 3))
    x = np.tanh(causes @ random.normal(size=(3, 16)) / 2) + 0.05 * random.normal(size=(200, 16))
    codes = (np.sin(2.2 * causes[:, 0]) > 0) + 2 * (np.sin(2.2 * causes[:, 1] + causes[:, 2]) > 0)
    frame = pd.DataFrame(x).add_prefix("x").assign(y=np.array(list("abcd"))[codes])
    assert len(np.unique(plan_for(frame, {"target": "y"}).problem.units)) == 200


@pytest.mark.parametrize(("moved", "groups"), [(8, "none"), (30, "q")])
def test_four_codes_are_batches_only_if_they_move_most_columns(moved, groups):
    random = np.random.default_rng(0)
    codes = random.integers(4, size=400)
    x = random.normal(size=(400, 30)) + (np.arange(30) < moved) * random.normal(size=(4, 30))[codes]
    y = np.array([0, 2, -1, 1])[codes] + random.normal(size=400)
    assert plan_for(pd.DataFrame(x).add_prefix("x").assign(q=codes + 1, y=y), {"target": "y"}).spec.groups == groups
