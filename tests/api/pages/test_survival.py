"""Times to an event, through REST and the pages."""

import io
import re

import pandas as pd
import pytest

import leanfit
from tests.api.pages.acting import text_of
from tests.lives import lives

pytestmark = pytest.mark.filterwarnings("ignore::leanfit.PredictionWarning")
TABLE = lives(120, 4).round(3).replace({"died": {0: "alive", 1: "dead"}})
KEYS = {"target": "days", "event": "died", "horizon": 50, "outer": "3-fold", "cv": "3-fold", "size": 2}
KEYS |= {"strategy": "auto", "model": "cox", "search": {}}


def test_the_service_gives_what_python_gives_at_any_horizon(rest, visitor, finished):
    job, local, rows = finished(TABLE, **KEYS), leanfit.run(TABLE, **KEYS), {"rows": TABLE.to_dict("records")}
    assert rest.get(f"/v1/jobs/{job}/result").json()["estimate"] == local.estimate.model_dump()
    predictions = rest.post(f"/v1/jobs/{job}/predict?horizon=90", json=rows).json()["predictions"]
    assert predictions == local.predict_frame(TABLE, horizon=90).to_dict("records")
    scores = rest.post(f"/v1/jobs/{job}/score?horizon=90", json=rows).json()["scores"]
    assert scores["brier"] == local.score(TABLE, horizon=90).scores["brier"].model_dump()
    assert "Risk groups" in visitor.get(f"/jobs/{job}").text

    def typed(by):
        return visitor.post(f"/jobs/{job}/what-if", data={"value-0": "1", "value-1": "0", "by": by}).text

    for by, horizon in (("", 50), ("20", 20)):
        chance = local.predict_frame(pd.DataFrame({"x0": [1], "x1": [0]}), horizon=horizon).iloc[0, 2]
        assert re.findall(r'class="score name"><b>([^<]+)</b>', typed(by)) == [f"{chance:.0%}"]
    assert "Use an earlier" in text_of(typed("9000"))
    assert "Give a number" in text_of(typed("soon"))

    def for_file(**fields):
        return visitor.post(f"/jobs/{job}/what-if/file", files={"file": ("new.csv", TABLE[:3].to_csv())}, data=fields)

    assert "p_event_by_20" in pd.read_csv(io.BytesIO(for_file(horizon="20", download="csv").content))
    assert "p_event_by_50" in text_of(for_file().text)
    assert "Use an earlier" in text_of(for_file(horizon="9000").text)
