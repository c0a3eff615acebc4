import numpy as np

from leanfit.data.units import make_units


def test_in_a_wide_table_only_rows_that_agree_in_every_column_are_copies():
    x, y = np.random.default_rng(0).normal(size=(60, 80)), np.arange(80.0) % 2
    x[:3, 0], x[4, 0] = [np.nan, 0.0, 1e308], -1e308
    x[:, [2, 4]] = x[:, [0]]
    x[1, 2], x[59, 4] = -0.0, 7.0
    units = make_units(x, y, None)[0]
    assert units[0] == units[2]
    assert len(set(units)) == 79


def test_a_few_rows_pasted_many_times_are_still_a_few():
    cells = np.tile(np.random.default_rng(0).normal(size=(4, 7)), 6)
    assert make_units(cells[:3], cells[3], None)[0].tolist() == list(range(7)) * 6
