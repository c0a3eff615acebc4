import leanfit
from leanfit.comparison.page import render_comparison
from tests.problems import QUICK, planted

TABLE = planted(60, 4, lambda x: x[:, 0] + x[:, 1]).rename(columns={"x0": "<b>x0</b>"})


def test_a_comparison_shows_its_winner_its_boxes_and_the_way_to_each_report(show, tmp_path):
    keys = QUICK | {"repeats": 3, "outer": "5-fold", "out": tmp_path}
    comparison = leanfit.compare(TABLE, "y", vary={"drop": [["<b>x0</b>"], ["x3"]]}, **keys)
    page = show((tmp_path / "report.html").read_text("utf-8"))
    assert 'drop=["x3"]; it beats all others' in page.inner_text("#answer")
    assert page.locator("tbody th").all_inner_texts() == ['["<b>x0</b>"]', '["x3"]']
    assert page.locator("tr.winner th").all_inner_texts() == ['["x3"]']
    assert page.locator("#repeats .box").count() == 2 * 2
    page.click("tr.winner a")
    assert sorted(page.locator(".chips li").all_inner_texts()) == comparison.entries[1].features


def test_a_comparison_without_outer_folds_names_no_winner(show):
    page = show(render_comparison(leanfit.compare(TABLE, "y", vary={"size": [1, 2]}, outer="none", **QUICK)))
    assert "no winners" in page.inner_text("#answer")
    assert (page.locator("tbody tr").count(), page.locator(".winner, figure").count()) == (2, 0)
