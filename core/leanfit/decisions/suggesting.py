"""`suggest`: the trials to run next, from the table as it stands."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from leanfit.arrays import Floats
from leanfit.data.factors import Factor, describe_factor
from leanfit.data.mixtures import MixtureConstraint, find_mixtures, total_of
from leanfit.decisions.acquisition import Acquisition
from leanfit.decisions.advice import CANDIDATE, Advice, Row, advice_of, chance_of, percent
from leanfit.decisions.axes import spelt
from leanfit.decisions.batches import Batcher, is_among
from leanfit.decisions.candidates import CandidateTrials, read_candidates, within_limits
from leanfit.decisions.climbing import SAMPLE
from leanfit.decisions.experiments import Experiments, check_complete, note_unset, sort_out
from leanfit.decisions.recipes import mixtures_of
from leanfit.decisions.space import Space
from leanfit.decisions.surrogates import Inputs, learn_surrogate
from leanfit.decisions.wishes import Wishes, wishes_of
from leanfit.errors import InputError, listing
from leanfit.prediction.predictor import held
from leanfit.reading.labels import label_key
from leanfit.report.summary import counted
from leanfit.result import Label
from leanfit.spec.goals import SuggestSpec
from leanfit.spec.messages import Message, Remedy
from leanfit.spec.reading import SEPARATORS
from leanfit.table import BLANK, Column, Table
from leanfit.tasks.prediction import Sheet

COUNT = 4
FAR = 10
"""A setting this many times the size of any that was tried may be a slip, such as 45 for 45%."""
GLIMPSE = 256
"""So many of the possible trials stand for them all."""


def suggest(
    table: Table,
    spec: SuggestSpec,
    candidates: Any = None,
    name: str | None = None,
    own: Mapping[str, Any] | None = None,
) -> Advice:
    """`table` was read with `spec.reading`. `candidates`, called `name`, is whatever `read_table` takes.

    They are read as the table was, but from a workbook's first sheet, and with any reading keys of their `own`.
    """
    trials, (source, name) = sort_out(table, spec), held(candidates, name)
    reading = spec.reading.for_new_rows().model_copy(update={"decimal": spec.decimal, "sheet": None, **(own or {})})
    pool = None if source is None else read_candidates(source, trials, reading, name)
    if pool and pool.limited:
        return suggest(table, spec.model_copy(update={"keep": (*spec.keep, *pool.limited)}), source, name, own)
    doubts = list(check_complete(table, trials))
    planner = _Planner(*_with_wishes(trials), spec, np.random.default_rng(spec.seed))
    advice = planner.among(pool) if pool else planner.freely()
    separator = table.read_as.separator or ","
    separator = "," if separator == "none" else SEPARATORS.get(separator, separator)
    written = {"separator": separator, "decimal": table.read_as.decimal or "."}
    return advice.model_copy(update={**written, "warnings": [*doubts, *advice.warnings]})


def _with_wishes(trials: Experiments) -> tuple[Experiments, Wishes]:
    """While every trial has had one class, the goals may name another that has not been seen."""
    outcomes = dict(trials.outcomes)
    for entry in trials.entries:
        column = outcomes.get(entry.name)
        seen = [label_key(level) for level in column.levels if level != BLANK] if column else []
        if column and len(seen) == 1 and entry.text and label_key(entry.text) not in seen:
            outcomes[entry.name] = replace(column, levels=(*column.levels, entry.text))
    wishes = wishes_of(trials.entries, {name: column.levels for name, column in outcomes.items()})
    return replace(trials, outcomes=outcomes), wishes


@dataclass(frozen=True, eq=False)
class _Planner:
    trials: Experiments
    wishes: Wishes
    spec: SuggestSpec
    random: np.random.Generator

    def freely(self) -> Advice:
        columns = self.trials.settings
        if not columns:
            raise InputError(Message("No column is left to set. Name the settings in ", Remedy("keep"), "."), "keep")
        real = [column.holding(column.values[self.trials.done | self.trials.under_way]) for column in columns]
        factors = list(map(describe_factor, real))
        space = Space.of(factors, self.trials.entries, self._mixtures(real, find_mixtures(real)))
        sample = space.sample(self.random, SAMPLE)
        batcher = self._batcher(factors, sample[:, :GLIMPSE])
        x = batcher.from_space(space, sample, self.spec.count or COUNT)
        listed = f"The settings are {listing(space.names, 20)}. If one is measured and not set, name it in "
        notes = [Message(listed, Remedy("drop"), "."), *note_unset(self.trials.unset.values())]
        return self._advice(batcher, factors, x, [{}] * x.shape[1], {}, [*notes, *space.notes(self.spec.mixture)])

    def among(self, candidates: CandidateTrials) -> Advice:
        x = np.array([column.values for column in candidates.settings])
        factors = list(map(describe_factor, candidates.settings))
        names = [factor.name for factor in factors]
        for entry in self.trials.entries:
            if entry.name not in (*names, *self.trials.outcomes):
                raise entry.fault("names a column that the candidates do not give")
        mixtures = self._mixtures([self._known[name] for name in names], ())
        allowed = within_limits(x, factors, self.trials.entries, mixtures)
        batcher = self._batcher(factors, x[:, self.random.permutation(np.flatnonzero(allowed))[:GLIMPSE]])
        picks = batcher.from_candidates(x, allowed, self.spec.count or COUNT)
        notes = [*note_unset([c for c in self.trials.unset.values() if c.name not in names and c.kind != "id"])]
        if len(picks) < (self.spec.count or COUNT):
            notes.append(f"Within the limits, the candidates hold only {counted(len(picks), 'different trial')}.")
        copied = [candidates.copied(pick) for pick in picks.tolist()]
        rows = candidates.rows[picks]
        advice = self._advice(batcher, factors, x[:, picks], copied, {CANDIDATE: rows}, [*candidates.notes, *notes])
        return advice.model_copy(update={"candidates": (rows - 1).tolist()})

    @property
    def _known(self) -> dict[str, Column]:
        return {column.name: column for column in self.trials.settings} | self.trials.unset

    def _mixtures(self, columns: Sequence[Column], found: Sequence[MixtureConstraint]) -> list[MixtureConstraint]:
        cells = {column.name: column.values for column in columns}
        return mixtures_of(self.spec.mixture, cells, found, lambda parts: total_of(np.array([cells[p] for p in parts])))

    def _batcher(self, factors: Sequence[Factor], possible: Floats) -> Batcher:
        trials, known = self.trials, self._known
        x = np.array([known[factor.name].values for factor in factors])
        done, under_way = x[:, trials.done], x[:, trials.under_way]
        inputs = Inputs.learn(factors, np.hstack([done, under_way, possible]))
        coded = inputs.of(x)
        surrogates = {name: learn_surrogate(coded, column, self.random) for name, column in trials.outcomes.items()}
        acquisition = Acquisition(surrogates, self.wishes, coded[:, trials.done], inputs.of(possible))
        return Batcher(acquisition, inputs, done, under_way, self.random)

    def _advice(
        self,
        batcher: Batcher,
        factors: Sequence[Factor],
        x: Floats,
        copied: Sequence[Mapping[str, Label]],
        more: Sheet,
        notes: Sequence[str],
    ) -> Advice:
        inputs = batcher.inputs.of(x)
        lead: list[Row] = [
            dict.fromkeys(self.trials.headings)
            | {f.name: _written(f, value) for f, value in zip(factors, setting, strict=True)}
            | dict(cells)
            for setting, cells in zip(x.T.tolist(), copied, strict=True)
        ]
        forecasts = {name: each.forecast(each.look(inputs)) for name, each in batcher.acquisition.surrogates.items()}
        chances = chance_of(forecasts, self.wishes.required, x.shape[1]) if self.wishes.required else None
        advice = advice_of(lead, [factor.name for factor in factors], forecasts, chances, more)
        notes = [*self.trials.notes, *self._notes(batcher), *notes]
        warnings = [*_far_beyond(factors, x, batcher.done), *self._warnings(batcher, x, chances)]
        return advice.model_copy(update={"warnings": warnings, "notes": notes})

    def _notes(self, batcher: Batcher) -> Iterator[str]:
        if count := batcher.under_way.shape[1]:
            yield f"Taken as under way, having no outcome yet: {counted(count, 'row')}."
        if blind := [name for name, each in batcher.acquisition.surrogates.items() if not each.has_signal]:
            yield f"The trials do not yet predict {listing(blind)}, so these picks and their predictions are rough."

    def _warnings(self, batcher: Batcher, x: Floats, chances: Floats | None) -> Iterator[str]:
        if chances is not None and chances.max() < 0.5:
            yield f"None of these is likely to meet the requirements: the best chance is {percent(chances.max())}."
        repeats = is_among(x, np.hstack([batcher.done, batcher.under_way]))
        repeats |= [is_among(x[:, [place]], x[:, :place])[0] for place in range(x.shape[1])]
        if count := int(np.count_nonzero(repeats)):
            yield f"Nothing new is left within the limits, so {count} of these repeat{'s' * (count == 1)} a trial."


def _far_beyond(factors: Sequence[Factor], x: Floats, done: Floats) -> Iterator[str]:
    for factor, values, tried in zip(factors, x, done, strict=True):
        if not factor.levels and 0 < FAR * (most := np.fmax.reduce(np.abs(tried))) < np.abs(values).max():
            hint = " A percentage is read as a fraction, so write it with its % sign." * bool(most <= 1)
            yield f'"{factor.name}" is set to {values[np.abs(values).argmax()]:g}, and no trial passed {most:g}.{hint}'


def _written(factor: Factor, value: float) -> Label | None:
    return None if value != value or (cell := spelt(factor, value)) == BLANK else cell
