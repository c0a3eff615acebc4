import numpy as np
import pytest

from benchmarks.papers.page import publish
from benchmarks.papers.significance import ratio, winners


def test_winners_are_the_best_and_those_not_shown_to_be_worse():
    # The rows differ far more than the models, so only a paired test finds the small steady loss.
    best, swing = np.arange(100.0), np.resize([1.0, -1.0], 100)
    steadily_worse, noisily_worse = best + 0.5 + 0.1 * swing, best + 0.6 + 20 * swing
    assert winners(np.array([steadily_worse, best, noisily_worse, best])).tolist() == [False, True, True, True]


def test_a_loss_that_is_significant_alone_is_not_among_many_pairs():
    best, swing = np.zeros(100), np.resize([1.0, -1.0], 100)
    worse = 0.22 + swing  # t = 2.19, p = 0.031
    assert winners(np.array([best, worse])).tolist() == [True, False]
    assert winners(np.array([best, worse, 0.01 + 50 * swing])).all()


def test_a_ratio_counts_each_table_once():
    logs = np.array([[0.0, 0.2], [0.1, 0.3], [0.6, 0.0]])  # means of 0.1, 0.2 and 0.3
    found, margin = ratio(7 * np.exp(logs), np.full((3, 2), 7.0)), 4.3027 * 0.1 / np.sqrt(3)
    assert np.log([found.value, found.low, found.high]) == pytest.approx([0.2, 0.2 - margin, 0.2 + margin], abs=1e-4)
    assert found.p == pytest.approx(1 - np.sqrt(12 / 14))  # Student's t with two degrees of freedom, t² = 12


def test_publishing_replaces_only_its_own_place(tmp_path):
    page, rest = tmp_path / "page.md", "<!-- end -->\nProse.\n<!-- b -->\nkept\n<!-- end -->\n"
    page.write_text(f"# Title\n<!-- a -->\nold\n{rest}")
    publish(page, {"a": r"new \1"})
    assert page.read_text() == f"# Title\n<!-- a -->\n\nnew \\1\n\n{rest}"
    with pytest.raises(SystemExit, match="no place"):
        publish(page, {"c": "lost"})
