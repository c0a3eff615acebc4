"""Which columns several targets are offered on one set of training rows. It never sees a held-out row.

Columns are bought one at a time, for the greatest sum of the targets' gains, and one that has been bought is free to
the others. What room is left goes to each target's next most promising columns. The order of the targets
plays no part.
"""

import math
from collections.abc import Generator, Iterable
from dataclasses import dataclass, field
from itertools import chain

import numpy as np

from leanfit.arrays import Bools
from leanfit.data.problem import Dataset
from leanfit.data.spectra import in_spectra
from leanfit.errors import JobError
from leanfit.search.space import ROUNDING, SubsetSpace
from leanfit.search.steps import Steps
from leanfit.spec.job import JobSpec
from leanfit.study.columns import LEAST_CORRELATION
from leanfit.study.joint.screening import Screening

Names = frozenset[str]
Pending = dict[str, Steps[None]]
"""The work that must be done before sharing can go on, by target."""
TRIED = 12
"""Of each target's most promising columns, how many may be bought for it."""
MOST_BOUGHT, MOST_EXCHANGED = 40, 8
RARE_LUCK = 7.0
"""Once in some fifty tables of noise, the luckiest column takes this over the number of rows more off the loss."""
PRICE, FLOOR = 0.05, 0.1
"""A column must take this share off the sum of a target's loss and FLOOR."""


class Columns:
    """One target's columns by name, which are the same in every fold."""

    def __init__(self, dataset: Dataset) -> None:
        self.names = [column.name for column in dataset.columns]
        self.places = {name: place for place, name in enumerate(self.names)}
        self.kept = frozenset(dataset.names(dataset.keep))
        self.costs = dict(zip(self.names, map(float, dataset.costs), strict=True))
        members: dict[int, list[str]] = {}
        for name, code in zip(self.names, codes := dataset.together.tolist(), strict=True):
            members.setdefault(code, []).append(name)
        by_code = {code: frozenset(names) for code, names in members.items()}
        self.sets = [by_code[code] for code in codes]
        """Each column with those that it goes together with."""


class Claim:
    """One target's screening, by the columns' names. Columns that go together come as one set."""

    def __init__(self, screening: Screening, columns: Columns) -> None:
        self.screening = screening
        self.names, self.places, self.kept, self._sets = columns.names, columns.places, columns.kept, columns.sets
        self.tried = list(dict.fromkeys(self._sets[column] for column in screening.order[:TRIED]))
        self.wanted = list(dict.fromkeys(self._sets[column] for column in screening.order))
        self.chance = max(2 * math.log(len(self.names)) - 1, 1.0) / len(screening.training)
        """About the share of its loss that the luckiest idle column takes off in cross-validation."""

    def whole(self, columns: Iterable[int]) -> Names:
        return frozenset().union(*(self._sets[column] for column in columns))

    def subset(self, names: Names) -> tuple[int, ...]:
        return tuple(sorted(self.places[name] for name in names if name in self.places))

    def loss(self, names: Names) -> float:
        """A set that was not scored is no better than guessing."""
        return min(self.screening.losses.get(self.subset(names), 1.0), 1.0)

    def fair_loss(self, names: Names) -> float:
        """With what chance would have taken off put back."""
        return self.loss(names) * (1 + self.chance * len(names - self.kept))

    def is_like(self, name: str, others: Names) -> bool:
        """Whether one of the others could stand in for this column. A spectrum's neighbours are needed together."""
        problem, columns = self.screening.plan.problem, [self.places[name], *self.subset(others - {name})]
        if problem.spectra and in_spectra(problem.spectra, np.array(columns[:1])).any():
            return False
        x = problem.x[np.ix_(np.array(columns), self.screening.training)]
        known = ~np.isnan(x)
        x = np.where(
            known, x - np.nansum(x, axis=1, keepdims=True) / np.maximum(known.sum(axis=1, keepdims=True), 1), 0
        )
        x /= np.maximum(np.abs(x).max(axis=1, keepdims=True), 1e-300)
        x /= np.maximum(np.linalg.norm(x, axis=1, keepdims=True), 1e-300)
        return bool((np.abs(x[1:] @ x[0]) >= LEAST_CORRELATION).any())


@dataclass
class Purchase:
    """The columns bought so far, and those of them that each target gains from."""

    held: dict[str, Names]
    gains: dict[Names, float] = field(default_factory=dict)
    """What the sets that were not bought would have given, chance included."""

    @property
    def names(self) -> Names:
        return frozenset().union(*self.held.values())


class Sharing:
    def __init__(self, spec: JobSpec, screening: dict[str, Screening], columns: dict[str, Columns]) -> None:
        self._screening, self._columns = dict(sorted(screening.items())), columns
        self._claims: dict[str, Claim] = {}
        self._costs: dict[str, float] = {}
        for target in screening:
            self._costs |= columns[target].costs
        self._priced, self._cheapest = bool(spec.costs), min(self._costs.values())
        self._least, self._most = spec.size or 0, spec.size or spec.max_size or math.inf
        self._budget = math.inf if spec.budget is None else spec.budget * ROUNDING
        self._purchases: list[Purchase] = []

    def buy(self) -> Generator[Pending]:
        """Call it once the columns are ranked. `offers` may be called whenever it stops."""
        self._claims = claims = {target: Claim(each, self._columns[target]) for target, each in self._screening.items()}
        wanted = frozenset(self._costs)
        if self._fits(wanted) and not self._priced and not self._has_rivals():
            return
        # Buying by gain for the money can leave too little for a dear column that is worth more than the cheap ones.
        for thrifty in (True, False) if self._priced and self._budget < math.inf else (True,):
            self._purchases.append(purchase := Purchase({target: claim.kept for target, claim in claims.items()}))
            yield from self._spend(purchase, thrifty)
        if not self._fits(wanted):
            yield from self._exchange()

    def _spend(self, purchase: Purchase, thrifty: bool) -> Generator[Pending]:
        for _ in range(MOST_BOUGHT):
            choices = self._choices(purchase)
            yield {
                target: claim.screening.score(new)
                for target, claim in self._claims.items()
                for subsets in [[claim.subset(purchase.held[target] | each) for each in choices[target]]]
                if (new := [subset for subset in subsets if subset not in claim.screening.losses])
            }
            if not self._buy_best(purchase, choices, thrifty):
                return

    def _exchange(self) -> Generator[Pending]:
        """An early column may have been luck, or a blend of later ones. Each in turn is handed back."""
        first = min(self._purchases, key=self._regret)
        sets = {
            claim.whole([place])
            for target, claim in self._claims.items()
            for place in claim.subset(first.held[target] - claim.kept)
        }
        for names in sorted(sets, key=sorted) if len(sets) <= MOST_EXCHANGED else ():
            best = min(self._purchases, key=self._regret)
            trial = Purchase({target: held - names for target, held in best.held.items()})
            yield from self._spend(trial, thrifty=False)
            self._purchases.append(trial)

    def offers(self) -> dict[str, SubsetSpace]:
        kept = Purchase({target: claim.kept for target, claim in self._claims.items()})
        purchase = min(self._purchases, key=self._regret, default=kept)
        shared = {
            target: frozenset().union(*(names for other, names in purchase.held.items() if other != target)) & own
            for target, own in purchase.held.items()
        }
        barred = {
            target: {
                names
                for names in claim.tried
                if not names & purchase.names
                and any(
                    claim.is_like(name, purchase.held[target] if self._priced else shared[target]) for name in names
                )
            }
            for target, claim in self._claims.items()
        }
        panel, offers = self._filled(purchase, barred), {}
        for target, claim in self._claims.items():
            own = panel.difference(*barred[target])
            offers[target] = self._space(target, own if claim.subset(own) and not self._least else panel)
        return offers

    def _space(self, target: str, names: Names) -> SubsetSpace:
        claim = self._claims[target]
        offered: Bools = np.isin(np.arange(len(claim.names)), claim.subset(names))
        if not offered.any():
            raise JobError(f'The limits leave no column for "{target}", as those that fit do not vary in its rows.')
        return claim.screening.plan.space.within(offered)

    def _cost(self, names: Names) -> float:
        return math.fsum(self._costs[name] for name in names)

    def _fits(self, names: Names) -> bool:
        return self._allows(len(names), self._cost(names))

    def _allows(self, size: int, cost: float) -> bool:
        return size <= self._most and cost + max(self._least - size, 0) * self._cheapest <= self._budget

    def _has_rivals(self) -> bool:
        """Whether a column that one target tries could stand in for one that another tries."""
        tried = {target: frozenset().union(*claim.tried) for target, claim in self._claims.items()}
        return any(
            claim.is_like(name, frozenset().union(*(names for other, names in tried.items() if other != target)))
            for target, claim in self._claims.items()
            for name in tried[target]
        )

    def _choices(self, purchase: Purchase) -> dict[str, list[Names]]:
        """What each target could add. The first adds nothing."""
        bought, choices = purchase.names, {}
        for target, claim in self._claims.items():
            free = [claim.whole([place]) for place in claim.subset(bought)]
            sets = dict.fromkeys([*claim.tried, claim.whole(claim.screening.pair), *free])
            fresh = (names for names in sets if not names <= purchase.held[target] and self._fits(bought | names))
            choices[target] = [frozenset(), *fresh]
        return choices

    def _buy_best(self, purchase: Purchase, choices: dict[str, list[Names]], thrifty: bool) -> bool:
        """Whether anything was worth taking. What is free comes first, then what serves a target with nothing."""
        bought, purchase.gains = purchase.names, {}
        takers: dict[Names, dict[str, float]] = {}
        for target, claim in self._claims.items():
            held = purchase.held[target]
            loss = claim.loss(held)
            for names in choices[target][1:]:
                gain, new = loss - claim.loss(held | names), names - bought
                purchase.gains[names] = purchase.gains.get(names, 0.0) + max(gain, 0.0) / (loss + FLOOR)
                if (net := gain - claim.chance * loss * len(names - held)) > 0 and (not new or gain > PRICE * FLOOR):
                    takers.setdefault(names, {})[target] = net if gain > PRICE * (loss + FLOOR) * bool(new) else 0.0

        def worth(names: Names) -> tuple[bool, bool, float]:
            new, gains = names - bought, takers[names]
            hungry = any(
                self._is_hungry(t, purchase.held[t]) > self._is_hungry(t, purchase.held[t] | names) for t in gains
            )
            price = self._cost(new) + 1e-9 if thrifty and new else max(len(new), 1)
            return not new, hungry, sum(gains.values()) / price

        if not (sold := [names for names, gains in takers.items() if any(gains.values())]):
            return False
        best = max(sorted(sold, key=sorted), key=worth)
        for target in takers[best]:
            purchase.held[target] |= best
        return True

    def _is_hungry(self, target: str, held: Names) -> bool:
        """Whether these columns give the target no more than luck could. Luck must not go before another's need."""
        claim = self._claims[target]
        return claim.fair_loss(held) > 1 - max(RARE_LUCK / len(claim.screening.training), PRICE)

    def _regret(self, purchase: Purchase) -> tuple[int, float]:
        hungry = sum(self._is_hungry(target, held) for target, held in purchase.held.items())
        return hungry, sum(claim.fair_loss(purchase.held[target]) for target, claim in self._claims.items())

    def _filled(self, purchase: Purchase, barred: dict[str, set[Names]]) -> Names:
        """The purchase, and whatever else is wanted and fits. Without a budget, nothing dearer than what was bought."""
        panel, spent = set(purchase.names), self._cost(purchase.names)
        usual = spent / len(panel) if panel else float(np.median(list(self._costs.values())))
        dearest = usual * ROUNDING if self._priced and self._budget == math.inf else math.inf

        def add(names: Names) -> None:
            nonlocal spent
            if self._allows(len(panel) + len(new := names - panel), spent + self._cost(new)):
                spent += self._cost(new)
                panel.update(new)

        lists = [[names for names in claim.wanted if names not in barred[t]] for t, claim in self._claims.items()]
        if dearest == math.inf and self._fits(every := purchase.names.union(*chain(*lists))):
            panel, spent, lists = set(every), self._cost(every), []  # there is room for all, so no order is needed
        turns: dict[Names, int] = {}
        for turn, names in chain(*map(enumerate, lists)):
            turns[names] = min(turn, turns.get(names, turn))
        for names in sorted(turns, key=lambda names: (-purchase.gains.get(names, 0.0), turns[names], sorted(names))):
            if self._cost(names) <= dearest * len(names):
                add(names)
        for claim in self._claims.values():
            for column in claim.screening.order:
                if len(panel) >= self._least and any(name in claim.places for name in panel):
                    break
                add(claim.whole([column]))
        return frozenset(panel)
