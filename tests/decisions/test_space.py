import numpy as np
import pytest

from leanfit.data.factors import describe_factor
from leanfit.data.mixtures import MixtureConstraint, find_mixtures
from leanfit.decisions.entries import Entry, parse_entries
from leanfit.decisions.space import Space
from leanfit.decisions.wishes import entries_of
from leanfit.spec.goals import Goals
from leanfit.table import Column


def columns_of(**cells):
    return [Column(name, "number", np.array(values, np.float64)) for name, values in cells.items()]


def drawn(cells, mixtures=(), **limits):
    space = Space.of(list(map(describe_factor, columns_of(**cells))), entries_of(Goals(**limits), cells), mixtures)
    random = np.random.default_rng(0)
    x = space.sample(random, 3000)
    return np.hstack([x, space.near(random, x[:, :12], 0.2, 1000)])


@pytest.mark.parametrize(
    ("tried", "limits", "allowed"),
    [
        ([8, 10, 12, 16] * 3, {}, [8, 10, 12, 16]),
        ([8, 10, 12, 16] * 3, {"range": "x=9..12"}, [10, 12]),
        ([8, 10, 12, 16] * 3, {"step": "x=4"}, [8, 12, 16]),
        ([8, 10, 12, 16] * 3, {"range": "x=14..18"}, [14, 15, 16, 17, 18]),
        (sorted([8, 10, 12, 16] * 4), {}, [8, 10, 12, 16]),
        ([160, 180, 200] * 5 + [171, 174, 174], {}, range(160, 201)),
        ([8, 10, 12, 14, 16] * 4 + [17, 12], {}, range(8, 18)),
        ([1, 2, 3] * 4, {}, [1, 2, 3]),
        ([0, 1, 1, 0, 1], {}, [0, 1]),
        ([-1, 0, 1] * 4, {}, np.arange(-10, 11) / 10),
        ([100, 200, 300] * 4, {}, range(100, 301, 10)),
        ([0.1, 0.4, 0.9, 0.2, 1.0], {}, np.arange(1, 11) / 10),
        ([0.1, 0.4, 0.9, 0.2, 1.0], {"require": ["x>0.3", "x<0.7"], "step": "x=0,1"}, [0.4, 0.5, 0.6]),
        ([3, 9, 4, 7, 5], {"range": "x=0.25..2", "step": "x=0.5"}, [0.25, 0.75, 1.25, 1.75]),
        ([*range(1, 20), 5000], {}, range(1, 20)),
        ([2e-9, 3e-9, 9e-9, 10e-9, 7e-9], {}, [float(f"{n}e-9") for n in range(2, 11)]),
        ([60] * 5, {}, [60]),
    ],
)
def test_a_setting_takes_the_values_that_an_engineer_would(tried, limits, allowed):
    assert np.unique(drawn({"x": tried}, **limits)).tolist() == list(allowed)


def test_a_number_over_decades_is_spread_by_ratios():
    (x,) = drawn({"x": [0.001, 0.01, 0.1, 1, 10, 0.03]})
    assert (x.min(), x.max()) == (0.001, 10)
    assert 0.3 < np.mean(x < 0.1) < 0.7
    assert all(float(f"{value:.3g}") == value for value in x)
    (x,) = drawn({"x": [0.00123456, 0.01, 0.1, 1, 7.31557, 0.03]})
    assert (x.min(), x.max()) == (0.00124, 7.31)


@pytest.mark.parametrize("seed", range(10))
def test_every_mixture_keeps_its_total_its_limits_and_its_steps(seed):
    random = np.random.default_rng(seed)
    names, most = list("abcdef"[: random.integers(3, 7)]), random.integers(20, 50)
    cells = dict(zip(names, (100 * random.dirichlet(np.ones(len(names)), 30)).round(1).T, strict=True))
    x = drawn(cells, [MixtureConstraint(parts=names, total=100)], range={"a": (5, most), "b": (0, 90)}, step="a=2.5")
    np.testing.assert_allclose(x.sum(axis=0), 100)
    assert set(x[0]) == set(np.arange(5, most + 0.1, 2.5))
    assert np.array_equal(x, x.round(1))
    assert x.min() >= 0


def test_mixtures_are_found_where_they_are_and_nowhere_else():
    random = np.random.default_rng(0)
    a, b, c = (100 * random.dirichlet(np.ones(3), 30)).round(1).T
    u, other = random.uniform(size=30).round(2), random.uniform(20, 80, (2, 30))
    found = find_mixtures(columns_of(heat=other[0], a=a, b=b, c=c, u=u, v=1 - u, time=other[1]))
    assert {(each.parts, each.total) for each in found} == {(("a", "b", "c"), 100), (("u", "v"), 1)}
    assert find_mixtures(columns_of(a=a, heat=other[0], b=b, time=other[1], c=c))[0].parts == ("a", "b", "c")
    assert find_mixtures(columns_of(a=a[:5], b=b[:5], c=c[:5]))
    assert not any(
        find_mixtures(columns_of(**dict(zip("abcdefgh", x, strict=True)))) for x in random.random((200, 8, 5))
    )


def test_a_real_name_is_never_split():
    names = ["mass, dry", "a=b", "Size <2 mm", "Feed rate"]
    assert parse_entries(["mass, dry>=1,5", "a=b=3,feed_rate ≤ 2", "Size <2 mm<4"], names, "require") == [
        Entry("require", "mass, dry", ">=", "1,5"),
        Entry("require", "a=b", "=", "3"),
        Entry("require", "Feed rate", "<=", "2"),
        Entry("require", "Size <2 mm", "<", "4"),
    ]


def test_flags_keywords_and_json_give_the_same_goals():
    flags = Goals(maximize=["y"], range=["a=1..2", "b=..3", "c=u,v"], mixture=["p,q"])
    assert Goals(maximize="y", range={"a": (1, 2), "b": (None, 3), "c": ["u", "v"]}, mixture=["p", "q"]) == flags
    assert Goals.model_validate_json(flags.model_dump_json()) == flags


def test_a_label_with_a_comma_can_stand_in_a_list():
    [entry] = entries_of(Goals(range={"tool": ["steel, coated", "brass"]}), ["tool"])
    assert entry.limit(["brass", "coated", "steel", "steel, coated"]).among == {0, 3}
