import itertools
import tracemalloc
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from leanfit.errors import InputError
from leanfit.search.genetic.operators import END, Breeding, breed
from leanfit.search.space import subset_space
from leanfit.spec.job import JobSpec


def space_of(columns, together=None, keep=(), costs=None, **keys):
    dataset = SimpleNamespace(
        columns=range(columns),
        together=np.arange(columns) if together is None else np.unique(together, return_inverse=True)[1],
        keep=np.isin(np.arange(columns), keep),
        costs=np.ones(columns) if costs is None else np.array(costs, float),
    )
    return subset_space(dataset, JobSpec(target="y", **keys))


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.data())
def test_a_space_is_refused_only_if_empty_and_breeds_only_valid_subsets(data):
    columns = data.draw(st.integers(1, 7))
    each = {"min_size": columns, "max_size": columns}
    together = np.array(data.draw(st.lists(st.integers(0, 6), **each)))
    costs = np.array(data.draw(st.lists(st.integers(0, 5), **each)))
    keep = data.draw(st.lists(st.integers(0, columns - 1), max_size=2))
    key, size = data.draw(st.sampled_from(["size", "max_size"])), data.draw(st.integers(1, columns))
    budget = data.draw(st.none() | st.integers(0, 15))

    def allowed(mask):
        whole = not set(together[mask]) & set(together[~mask])
        sized = mask.sum() == size if key == "size" else 1 <= mask.sum() <= size
        return whole and sized and mask[keep].all() and (budget is None or costs[mask].sum() <= budget)

    keys = {"together": together, "keep": keep, "costs": costs, "budget": budget, key: size}
    if not any(allowed(np.array(mask)) for mask in itertools.product([False, True], repeat=columns)):
        with pytest.raises(InputError):
            space_of(columns, **keys)
        return
    space = space_of(columns, **keys)
    population = space.random(8, np.random.default_rng(0))
    for by_position in (False, True):
        children = breed(population, 12, space.limits, Breeding(0.75, 0.5, 2, by_position), 1)
        assert all(allowed(mask) for mask in space.masks(np.vstack([population, children])))


def sets_of(individuals):
    return [frozenset(genes[genes != END].tolist()) for genes in individuals]


def test_a_size_of_thousands_takes_memory_in_proportion_to_the_columns():
    costs = np.random.default_rng(0).permutation(20_000)
    tracemalloc.start()
    space = space_of(20_000, costs=costs, size=15_000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert sorted(costs[space.limits.fallback]) == list(range(15_000))
    assert peak < 1000 * 20_000


def test_a_wide_table_gives_distinct_children_of_every_allowed_size():
    space = space_of(5000, max_size=5)
    population = space.random(50, np.random.default_rng(0))
    children = sets_of(breed(population, 45, space.limits, Breeding(0.75, 0.25, 2, False), 0))
    assert {len(child) for child in children} == {1, 2, 3, 4, 5}
    assert len(set(children) - set(sets_of(population))) == 45


@pytest.mark.parametrize(
    ("by_position", "parents", "expected"),
    [
        (True, [[0, 1, 2], [3, 4, 5]], [{0, 4, 5}, {0, 1, 5}, {3, 1, 2}, {3, 4, 2}]),
        (False, [[0, 2, END], [1, 3, END]], [{0, 1, 3}, {0, 3}, {0, 2, 3}, {2}, {1, 2}, {1}]),
    ],
)
def test_crossover_cuts_at_one_point(by_position, parents, expected):
    space = space_of(6, size=3) if by_position else space_of(4, max_size=3)
    broods = [breed(np.array(parents), 1, space.limits, Breeding(1.0, 0.0, 1, by_position), seed) for seed in range(99)]
    assert set(sets_of(np.vstack(broods))) == set(map(frozenset, expected))


def test_tournaments_favour_the_better_ranks():
    space = space_of(1000, size=2)
    population = np.arange(200).reshape(100, 2)
    children = breed(population, 500, space.limits, Breeding(1.0, 0.0, 2, True), 0)
    assert (children // 2).mean() == pytest.approx(100 / 3, abs=3)  # the mean of the lower of two uniform ranks
