"""Settings that must add up to a total."""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

import numpy as np

from leanfit.arrays import Bools, Floats
from leanfit.data.mixtures import MixtureConstraint
from leanfit.decisions.axes import Axis, refined
from leanfit.decisions.entries import Entry
from leanfit.errors import InputError, listing
from leanfit.names import expand_names, find_name
from leanfit.spec.job import NONE
from leanfit.spec.messages import Message, Remedy

_HAIR = 1e-9


def mixtures_of(
    texts: Sequence[str],
    names: Collection[str],
    found: Sequence[MixtureConstraint],
    total_of: Callable[[list[str]], float | None],
) -> list[MixtureConstraint]:
    """Those that the user named, and those `found` in the trials that share no part with them."""
    if list(texts) == [NONE]:
        return []
    named: list[MixtureConstraint] = []
    taken: set[str] = set()
    for text in texts:
        listed, equals, last = text.rpartition("=")
        if not equals or find_name(text.rsplit(",", 1)[-1], names):
            listed, last = text, ""
        parts = expand_names([listed], names, "mixture")
        if len(parts) < 2:
            raise InputError(f'The mixture "{text}" needs at least two parts.', "mixture")
        if shared := taken.intersection(parts):
            raise InputError(f"{listing(sorted(shared))} cannot be in two mixtures.", "mixture")
        known = [mixture.total for mixture in found if set(mixture.parts) == set(parts)]
        total = Entry("mixture", listed, "=", last).number() if last else known[0] if known else total_of(parts)
        if total is None:
            way = Remedy("mixture", f"{','.join(parts)}=TOTAL")
            text = f"The trials show no constant sum of {listing(parts)}: name every part, or give the sum with "
            raise InputError(Message(text, way, "."), "mixture")
        named.append(MixtureConstraint(parts=parts, total=total))
        taken.update(parts)
    return named + [mixture for mixture in found if taken.isdisjoint(mixture.parts)]


def sharing_a_step(parts: Sequence[Axis], total: float, stepped: Collection[str]) -> list[Axis]:
    """Parts whose step the user left open get one that is fine enough to make up what the others leave."""
    loose = [part for part in parts if part.choices is None and part.name not in stepped]
    others = [part for part in parts if part not in loose]
    amounts = [total, *(each for part in others for each in (part.low, part.high, part.step))]
    step = min((part.step for part in loose), default=1.0)
    for _ in range(6):
        if any(abs(amount / step - round(amount / step)) > 1e-6 for amount in amounts):
            step = 10.0 ** round(math.log10(step) - 1)
    return [refined(part, step) if part in loose else part for part in parts]


@dataclass(frozen=True, eq=False)
class Recipe:
    """A mixture among a space's axes. `places` are its parts', the coarsest first."""

    places: list[int]
    parts: list[Axis]
    total: float

    @classmethod
    def of(cls, mixture: MixtureConstraint, axes: Sequence[Axis]) -> "Recipe":
        places = [place for place, axis in enumerate(axes) if axis.name in mixture.parts]
        places.sort(key=lambda place: -(axes[place].step or math.inf))
        recipe = cls(places, [axes[place] for place in places], mixture.total)
        least, most = sum(part.low for part in recipe.parts), sum(part.high for part in recipe.parts)
        if not least - _HAIR * abs(least) <= mixture.total <= most + _HAIR * abs(most):
            reach = f"at least {least:g}" if least > mixture.total else f"at most {most:g}"
            raise recipe.fault(f"within their limits they make {reach}")
        return recipe

    def fault(self, reason: str) -> InputError:
        names = listing(part.name for _, part in sorted(zip(self.places, self.parts, strict=True)))
        return InputError(f"{names} cannot add up to {self.total:g}: {reason}.", "mixture")

    def draw(self, random: np.random.Generator, count: int) -> Floats:
        """(parts, count), not yet snapped: from even blends to those of one or two parts."""
        low = np.array([[part.low] for part in self.parts])
        free = np.array([[part.high > part.low] for part in self.parts])
        shares = random.gamma(random.choice([0.2, 1.0, 3.0], count), size=(len(low), count)) * free
        drawn: Floats = low + (self.total - low.sum()) * shares / np.maximum(shares.sum(axis=0), 1e-300)
        return drawn

    def snap(self, x: Floats) -> tuple[Floats, Bools]:
        """(parts, rows) on their steps, and the rows in which they then make the total."""
        low, high = (np.array([[getattr(part, end)] for part in self.parts]) for end in ("low", "high"))
        x = x.clip(low, high)
        # What is lacking is shared as the parts stand, so that one which is absent stays so, and then by their room.
        for by_room in (False, True):
            lack = self.total - x.sum(axis=0)
            weights = np.where(lack > 0, high - x, x - low) if by_room else np.minimum(x - low, high - x)
            x = (x + lack * weights / np.maximum(weights.sum(axis=0), 1e-200)).clip(low, high)
        owed = np.zeros(x.shape[1])
        for place, part in enumerate(self.parts):
            wanted = x[place] + owed
            x[place] = part.snap(wanted)
            owed = wanted - x[place]
        return x, np.abs(x.sum(axis=0) - self.total) <= _HAIR * (high - low).sum() + _HAIR * abs(self.total)
