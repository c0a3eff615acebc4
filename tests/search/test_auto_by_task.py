import numpy as np
import pandas as pd
import pytest

import leanfit
from leanfit.search.auto import ranking

RANDOM = np.random.default_rng(0)
X = pd.DataFrame(RANDOM.normal(size=(80, 30))).add_prefix("x")
SCORE = 3 * X.x0 + RANDOM.normal(size=len(X))


@pytest.mark.parametrize(("y", "reaches"), [(SCORE, False), (np.where(SCORE > 0, "high", "low"), True)])
def test_only_classes_are_tried_on_24_columns_where_one_suffices(y, reaches):
    front = leanfit.run(X.assign(y=y), "y", workers=1).front
    assert any(len(point.features) == 24 for point in front) == reaches


@pytest.mark.parametrize(("keys", "asked"), [({"drop": "event"}, True), ({"event": "event"}, False)])
def test_trees_do_not_rank_the_columns_of_times_to_an_event(keys, asked, monkeypatch):
    calls, by_trees = [], ranking._by_trees
    monkeypatch.setattr(ranking, "_by_trees", lambda *given: calls.append(given) or by_trees(*given))
    table = X.iloc[:, :6].assign(y=np.exp(SCORE / 3), event=1 * (X.x29 < 0.5))
    assert "x0" in leanfit.run(table, "y", workers=1, **keys).features
    assert bool(calls) == asked
