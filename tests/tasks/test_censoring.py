import numpy as np
import pandas as pd
import pytest

from leanfit.errors import InputError
from leanfit.interface.running import plan_for


def study(target, event, states):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(60, 2)), columns=["a", "b"])
    return frame.assign(**{target: random.exponential(300, 60).round(), event: random.choice(states, 60)})


@pytest.mark.parametrize(
    ("target", "event", "states"),
    [
        ("time", "status", [1, 2]),
        ("time", "status", [0, 1, 2]),
        ("futime", "fustat", [0, 1]),
        ("OS_MONTHS", "OS_STATUS", ["0:LIVING", "1:DECEASED"]),
        ("SurvivalDays", "Censored", [True, False]),
        ("cycles", "result", ["broken", "run-out"]),
    ],
)
def test_censored_times_stop_the_job_and_the_event_is_named(target, event, states):
    frame = study(target, event, states)
    with pytest.raises(InputError, match=f'"{event}" seems to say.*task="regression"'):
        plan_for(frame, {"target": target})
    dataset = plan_for(frame, {"target": target, "task": "regression"}).dataset
    assert event in [column.name for column in dataset.columns]
    assert any("censored" in note for note in dataset.notes)


def test_a_mark_on_the_tests_that_ran_to_their_limit_is_found_under_any_name():
    frame = study("N", "q", [0, 1])
    with pytest.raises(InputError, match='"q" seems to say'):
        plan_for(frame.assign(N=frame.N.clip(upper=500), q=frame.N >= 500), {"target": "N"})


@pytest.mark.parametrize(
    ("target", "other", "states"),
    [("cure time", "catalyst", [0, 1]), ("price", "status", [0, 1]), ("days", "marital status", ["single", "wed"])],
)
def test_other_times_and_other_states_do_not_stop_it(target, other, states):
    assert plan_for(study(target, other, states), {"target": target}).dataset.notes == ()
