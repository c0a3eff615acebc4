import pytest

from leanfit.report import summary, verdicts
from leanfit.report.methods import methods_paragraph
from tests.trials import CAUSES, forming, quick_run, run_on


@pytest.fixture(scope="module")
def depth():
    return run_on(forming(), "depth", CAUSES, metric="rmse").result


@pytest.mark.parametrize(
    ("value", "text"),
    [(0, "0"), (1.2345, "1.23"), (-0.012345, "-0.0123"), (123456.7, "123,457"), (2e12, "2e+12"), (3e-9, "3e-09")],
)
def test_numbers_have_three_digits_and_rarely_an_exponent(value, text):
    assert summary.number(value) == text


def test_rounding_up_to_a_power_of_ten_adds_no_digit():
    assert [summary.number(value) for value in (0.9996, -9.996, 99.96, 999.6)] == ["1.00", "-10.0", "100", "1,000"]


def test_the_estimate_stands_beside_guessing_in_the_targets_units(depth):
    expected, guessing, _ = summary.estimate_sentences(depth)
    assert f'(RMSE) of {depth.estimate.value:.2f}, in the units of "depth"' in expected
    assert guessing == f"Always guessing the average gives {depth.baselines.constant.value:.2f}."


def test_a_metric_in_other_units_is_followed_by_the_error_in_the_targets(depth):
    result = run_on(forming(), "depth", CAUSES, metric="mse").result
    assert f'{depth.estimate.value:.2f}, in the units of "depth"' in summary.estimate_sentences(result)[-1]


def test_the_task_and_the_positive_class_are_stated(depth):
    result = run_on(forming(), "quality", CAUSES).result
    assert '"BAD" counts as positive' in summary.task_sentence(result)
    assert 'of the "BAD" rows (sensitivity)' in summary.estimate_sentences(result)[-1]
    assert "regression" in summary.task_sentence(depth)


def test_the_target_in_other_units_is_questioned_first():
    frame = forming().assign(inches=lambda frame: frame.depth / 25.4)
    assert verdicts.brief(quick_run(frame, "depth").result, None)[0].endswith('drop="inches"')


def test_a_model_that_holds_training_rows_says_so(depth):
    neighbours = depth.model_copy(update={"model": depth.model.model_copy(update={"keeps_rows": True})})
    assert "holds training rows" in summary.model_sentence(neighbours)
    assert "holds no training rows" in summary.model_sentence(depth)


def test_without_outer_folds_no_figure_is_promised():
    result = run_on(forming(), "depth", CAUSES, outer="none").result
    assert summary.estimate_sentences(result) == []
    assert "no estimate" in verdicts.verdict_sentence(result)


def test_a_blend_is_described_by_the_members_that_it_uses(depth):
    params = {"linear": 1.0, "kernel": 0.0, "trees": 1.0, "boosting": 0.0, "gamma": 0.15}
    blend = depth.model_copy(update={"model": depth.model.model_copy(update={"family": "blend", "params": params})})
    assert "a blend of a linear model (50%), extra trees (50%)." in summary.model_sentence(blend)


def test_a_blends_only_member_is_named_in_the_summary_and_the_methods(depth):
    params = {"linear": 0.0, "process": 1.0}
    blend = depth.model_copy(update={"model": depth.model.model_copy(update={"family": "blend", "params": params})})
    for text in (summary.model_sentence(blend), methods_paragraph(blend)):
        assert " is a Gaussian process (a blend of one)." in text


def test_choosing_no_column_does_not_claim_that_none_matters(depth):
    assert "these rows do not show" in verdicts.headline(depth.model_copy(update={"features": []}))


def test_the_cost_stands_beside_the_budget():
    result = run_on(forming(), "depth", CAUSES, costs={"thickness_mm": 5}, budget=9).result
    assert "cost 7 to measure, of a budget of 9" in summary.model_sentence(result)
