"""`auto`'s procedures for a table with a spectrum: the genetic algorithm breeds sets of bands for `pls`.

A band is a run of neighbouring wavelengths, and one gene. The table's other columns stay genes of their own.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product

import numpy as np
from pydantic import JsonValue

from leanfit.arrays import Ints
from leanfit.data.preprocessing.spectral import SpectralSteps, window_of
from leanfit.data.roles import link_sets
from leanfit.data.spectra import Spectra, in_spectra
from leanfit.evaluation.requests import Candidates, Rank
from leanfit.models.family import Family, load_family
from leanfit.models.settings import encode_settings
from leanfit.search.auto.rule import BANDS
from leanfit.search.auto.sizes import SizeLimit, size_limits
from leanfit.search.base import ALL_COLUMNS, Context, Proposal, ProposalKey
from leanfit.search.genetic.evolution import EvolutionSettings, evolve
from leanfit.search.genetic.operators import END
from leanfit.search.scoring import Scorer
from leanfit.search.space import ROUNDING, SubsetSpace
from leanfit.search.steps import Steps, ask, side_by_side

TREATMENTS = ((), ("snv",), ("derivative",), ("derivative", "snv"), ("second-derivative", "snv"))
MOST_BANDS = 24
"""Of one spectrum. A band is never narrower than a derivative's window."""
MOST_OTHERS = 8
"""Of the columns outside the spectra, the lasso's favourites are tried."""
WORTHWHILE = 0.95
"""A treatment or another column is taken only if it brings the loss below this share of what it was."""
BREEDING_ROWS, TUNING_ROWS = 200, 500
ALPHAS, WIDTHS = (1e-5, 1e-4, 1e-3, 1e-2, 0.1), (0.003, 0.02, 0.15)
"""The grid for kernel ridge; `gamma` is a width over the number of columns. Spectra need far less penalty than most."""


class Bands:
    def __init__(self, context: Context, population: int, generations: int) -> None:
        self._context = context
        self._breeding = replace(context, rows=context.rows.at_most(BREEDING_ROWS), report=lambda *_: None)
        self._settings = EvolutionSettings(population=max(population * 2 // 3, 4), generations=generations)
        self._offered = context.space.gene_of < context.space.genes
        self._inside = self._offered & in_spectra(context.problem.spectra, np.arange(len(context.problem.x)))
        self._pls = load_family("pls")
        self._random = np.random.default_rng(context.seed)
        self.scorers: list[Scorer] = []

    def propose(self, proposals: dict[ProposalKey, Proposal], with_baseline: bool) -> Steps[None]:
        """Adds to `proposals` as it goes, the largest size first, so that a time limit leaves what is done."""
        if not self._inside.any():
            return
        treated, plain = yield from self._treatments()
        if space := banded(self._context.space, self._context.problem.spectra):
            yield from self._sizes(proposals, space, treated, plain)
        if with_baseline and not any(
            key.procedure.startswith(BANDS) and proposals[key].mask.all() for key in proposals
        ):
            proposals |= yield from self._offers(treated.with_masks(np.ones_like(treated.masks)), ALL_COLUMNS)

    def _sizes(
        self, proposals: dict[ProposalKey, Proposal], space: SubsetSpace, treated: Candidates, plain: Candidates
    ) -> Steps[None]:
        others, helpful = yield from self._other_columns(treated)
        bands = np.unique(space.gene_of[self._inside])
        bands = bands[_evenly(len(bands))]
        whole = np.append(space.gene_of[helpful], bands)
        pool, previous = np.unique(np.append(space.gene_of[others], bands)), whole
        searches = [(model, self._scorer(self._breeding)) for model in dict.fromkeys((plain, treated))]
        for limit in self._limits(space, pool, len(others)):
            start = limit.space.repaired(whole[None], 0)
            if np.isin(whole, start).all():
                found = treated.with_masks(limit.space.masks(start))
            else:
                bred = [self._evolved(limit, *search, whole, previous) for search in searches]
                found = _treated_if_worthwhile((yield from side_by_side(bred)))
                previous = np.unique(space.gene_of[found.masks[0]])
            proposals |= yield from self._offers(found, limit.value)

    def _limits(self, space: SubsetSpace, pool: Ints, others: int) -> list[SizeLimit]:
        """Every second one of `auto`'s sizes, down from the whole spectrum to the last that holds two bands."""
        spec, narrowest = self._context.spec, space.limits.sizes[space.gene_of[self._inside]].min()
        kept = np.isin(space.gene_of, space.limits.kept)
        most = min(space.limits.most, int(np.count_nonzero(self._inside | kept)) + others)
        space = replace(space, limits=space.limits._replace(most=max(most, space.limits.least)))
        limits = size_limits(space, spec.filled(max_size=most), pool, len(self._context.problem.y))
        return [each for each in limits[::-2] if each.offered and each.space.limits.most >= min(2 * narrowest, most)]

    def _scorer(self, context: Context) -> Scorer:
        self.scorers.append(Scorer(context))
        return self.scorers[-1]

    def _treatments(self) -> Steps[tuple[Candidates, Candidates]]:
        """`pls` on the whole spectrum with the treatment that suits it, and with none. They may be one and the same."""
        spectra, settings = self._context.problem.spectra, encode_settings(self._pls.settings, {"nested": "no"})
        models = [
            Candidates(self._pls, self._inside[None], settings[None], (SpectralSteps(spectra, names),) if names else ())
            for names in TREATMENTS[: 1 if self._context.spec.preprocess else None]
        ]
        scores = yield from side_by_side([self._scorer(self._breeding).score(model) for model in models])
        tried = [Proposal(model, float(each.loss[0])) for model, each in zip(models, scores, strict=True)]
        return _treated_if_worthwhile(tried), models[0]

    def _other_columns(self, model: Candidates) -> Steps[tuple[Ints, Ints]]:
        """The columns outside the spectra that are worth trying, and those of them that add to the whole spectrum."""
        others = np.flatnonzero(self._offered & ~self._inside)
        if len(others) > MOST_OTHERS:
            ranking = yield from ask(Rank(self._breeding.rows, "lasso", self._offered))
            others = others[np.argsort(-ranking.merit[others], kind="stable")[:MOST_OTHERS]]
        mask, helpful, scorer = self._inside, others[:0], self._scorer(self._breeding)
        while len(left := others[~mask[others]]):
            masks = mask | (np.append(-1, left)[:, None] == np.arange(len(mask)))
            losses = (yield from scorer.score(model.with_masks(masks))).loss
            if not losses.min() < WORTHWHILE * losses[0]:
                break
            mask, helpful = masks[losses.argmin()], np.append(helpful, left[losses.argmin() - 1])
        return others, helpful

    def _evolved(
        self, limit: SizeLimit, model: Candidates, scorer: Scorer, whole: Ints, previous: Ints
    ) -> Steps[Proposal]:
        """It starts from bands that are spread evenly, from parts of the last size's winner, and from stretches."""
        count, seed = self._settings.population, int(self._random.integers(2**30))
        helpful = whole[~np.isin(whole, limit.space.gene_of[self._inside])]
        bands = np.sort(whole[len(helpful) :])
        starts = np.linspace(0, len(bands), count // 2, endpoint=False).astype(np.int64)
        orders = [whole, *(np.roll(bands, -start) for start in starts)]
        orders += [self._random.permutation(previous) for _ in range(count - len(orders))]
        wanted = np.full((count, len(helpful) + max(map(len, orders))), END)
        for row, order in zip(wanted, orders, strict=True):
            genes = np.append(helpful, order[~np.isin(order, helpful)])
            row[: len(genes)] = genes
        stage, start = replace(self._breeding, space=limit.space, seed=seed), limit.space.repaired(wanted, seed)
        last, losses = yield from evolve(stage, self._settings, scorer, start, model, indexes=False)
        return Proposal(model.with_masks(limit.space.masks(last[:1])), float(losses[0]))

    def _offers(self, found: Candidates, limit: float) -> Steps[dict[ProposalKey, Proposal]]:
        context, curved, columns = self._context, load_family("kernel-ridge"), np.count_nonzero(found.masks)
        if context.spec.model or context.problem.task.name not in self._pls.tasks:
            grids = {BANDS: _grid(found, context.family, [context.spec.params])}
        else:
            grid = [{"alpha": alpha, "gamma": width / columns} for width, alpha in product(WIDTHS, ALPHAS)]
            grids = {f"{BANDS}, plain": found, f"{BANDS}, curved": _grid(found, curved, grid)}
        tuned = yield from side_by_side([self._tuned(grid) for grid in grids.values()])
        return {ProposalKey(name, limit): proposal for name, proposal in zip(grids, tuned, strict=True)}

    def _tuned(self, grid: Candidates) -> Steps[Proposal]:
        """An outer fold's proposal is fitted at once, so that a time limit bounds that too."""
        context = self._context
        scores = yield from self._scorer(replace(context, rows=context.rows.at_most(TUNING_ROWS))).score(grid)
        best = int(scores.loss.argmin())
        model = grid[[best]]
        if model.family is self._pls and not context.spec.params:  # the search's folds keep related rows together
            model = _grid(model, self._pls, [{"components": round(scores.complexity[best])}])
        proposal = Proposal(model, float(scores.loss[best]))
        if not context.rows.path:
            return proposal
        return replace(proposal, held_out=(yield from ask(context.fit(proposal))).predictions[0])


def banded(space: SubsetSpace, spectra: Spectra) -> SubsetSpace | None:
    """The job's space with each band as one gene; None if its limits then allow no subset."""
    limits, old = space.limits, space.gene_of
    sets = []
    for start, stop in spectra:
        count = np.clip((stop - start) // window_of(np.array(stop - start)), 1, MOST_BANDS)
        sets += [band[band < space.genes].tolist() for band in np.array_split(old[start:stop], count)]
    new = link_sets(space.genes, sets)
    sizes, costs = np.bincount(new, limits.sizes).astype(np.int64), np.bincount(new, limits.costs).astype(np.float64)
    limits, genes = limits._replace(sizes=sizes, costs=costs, kept=np.unique(new[limits.kept])), np.arange(len(sizes))
    wider = SubsetSpace(np.append(new, len(sizes))[old], limits)
    return wider.narrowed(limits.least, limits.most, limits.budget / ROUNDING, genes)


def _evenly(count: int) -> Ints:
    """An order of so many places, of which any first few are spread over all of them."""
    return np.argsort(np.arange(1, count + 1) * (5**0.5 - 1) / 2 % 1)


def _treated_if_worthwhile(tried: list[Proposal]) -> Candidates:
    return min(tried, key=lambda each: each.loss * (1 if each.candidate.preprocessing else WORTHWHILE)).candidate


def _grid(like: Candidates, family: Family, grid: Sequence[Mapping[str, JsonValue]]) -> Candidates:
    settings, masks = np.array([encode_settings(family.settings, params) for params in grid]), like.masks[:1]
    return Candidates(family, masks.repeat(len(grid), axis=0), settings, like.preprocessing)
