"""Every setting that is allowed. A set of them is an array (axes, rows)."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from leanfit.arrays import Bools, Floats
from leanfit.data.factors import Factor
from leanfit.data.mixtures import MixtureConstraint
from leanfit.decisions.axes import Axis, axis_of
from leanfit.decisions.entries import Entry
from leanfit.decisions.recipes import Recipe, sharing_a_step
from leanfit.errors import InputError, listing
from leanfit.result import Label
from leanfit.spec.messages import Message, Remedy


@dataclass(frozen=True, eq=False)
class Space:
    axes: list[Axis]
    recipes: list[Recipe]

    @classmethod
    def of(
        cls,
        factors: Sequence[Factor],
        entries: Sequence[Entry],
        mixtures: Sequence[MixtureConstraint],
        held: Collection[str] = (),
    ) -> "Space":
        """The columns `held` stay as near to their typical values as they may, unless they are parts of a mixture."""
        parts = {name for mixture in mixtures for name in mixture.parts}
        axes = {}
        for factor in factors:
            axis = axis_of(factor, [entry for entry in entries if entry.name == factor.name], factor.name in parts)
            axes[axis.name] = axis.held() if axis.name in held and axis.name not in parts else axis
        stepped = {entry.name for entry in entries if entry.field == "step"}
        for mixture in mixtures:
            if others := [name for name in mixture.parts if name not in axes or not axes[name].is_number]:
                raise InputError(
                    f'"{others[0]}" cannot be part of a mixture: it is not a number that is set.', "mixture"
                )
            shared = sharing_a_step([axes[name] for name in mixture.parts], mixture.total, stepped)
            axes |= {axis.name: axis for axis in shared}
        ordered = list(axes.values())
        return cls(ordered, [Recipe.of(mixture, ordered) for mixture in mixtures])

    @property
    def names(self) -> list[str]:
        return [axis.name for axis in self.axes]

    def sample(self, random: np.random.Generator, count: int) -> Floats:
        """Up to `count` settings from all over the space."""
        x = np.array([axis.draw(random, count) for axis in self.axes])
        for recipe in self.recipes:
            x[recipe.places], adds_up = recipe.snap(recipe.draw(random, count))
            if not adds_up.any():
                raise recipe.fault("no amounts in their steps do")
            x[recipe.places] = x[recipe.places][:, np.resize(np.flatnonzero(adds_up), count)]
        return self.snap(x)

    def near(self, random: np.random.Generator, parents: Floats, reach: float, count: int) -> Floats:
        """Up to `count` settings around the `parents`, which come best first. `reach` is a share of each range.

        Half of them also move along the difference of two parents, which lets them follow a requirement's boundary.
        """
        own = parents[:, (random.random(count) ** 2 * parents.shape[1]).astype(np.int64)]
        first, second = (parents[:, random.integers(parents.shape[1], size=count)] for _ in range(2))
        stride = random.random(count) * (random.random(count) < 0.5)
        free = max(sum(axis.high > axis.low for axis in self.axes), 1)
        changed = random.random(own.shape) < random.choice([1 / free, min(3 / free, 1.0), 1.0], count)
        for place, axis in enumerate(self.axes):
            if axis.choices is not None:
                jumps = changed[place] & (random.random(count) < 0.3)
                own[place] = np.where(jumps, axis.draw(random, count), own[place])
                continue
            width = max(reach, 0.6 * axis.step / (axis.high - axis.low))
            moves = changed[place] * width * random.standard_t(3, count)
            moves += stride * (axis.position(first[place]) - axis.position(second[place]))
            own[place] = axis.at((axis.position(own[place]) + moves).clip(0, 1))
        return self.snap(own)

    def snap(self, x: Floats) -> Floats:
        """Overwrites `x`. Settings whose mixtures cannot be made to add up are left out."""
        kept = np.ones(x.shape[1], bool)
        for recipe in self.recipes:
            x[recipe.places], adds_up = recipe.snap(x[recipe.places])
            kept &= adds_up
        for place, axis in enumerate(self.axes):
            x[place] = axis.snap(x[place])
        return x[:, kept]

    def apart(self, x: Floats, setting: Floats, least: float, among: Collection[str]) -> Bools:
        """(rows,): those that differ from the `setting` in a label, or by the `least` share of a number's range."""
        differs = np.zeros(x.shape[1], bool)
        for place, axis in enumerate(self.axes):
            if axis.name in among and axis.high > axis.low:
                gaps = np.abs(axis.position(x[place]) - axis.position(setting[place : place + 1]))
                differs |= gaps >= least if axis.is_number else gaps > 0
        return differs

    def off_centre(self, x: Floats) -> Floats:
        """(rows,): the squared distance of the numbers from the middles of their ranges."""
        gaps = (axis.position(values) - 0.5 for axis, values in zip(self.axes, x, strict=True) if axis.is_number)
        return sum((gap**2 for gap in gaps), start=np.zeros(x.shape[1]))

    def spelt(self, setting: Floats) -> dict[str, Label]:
        return {axis.name: axis.spelt(value) for axis, value in zip(self.axes, setting.tolist(), strict=True)}

    def notes(self, named: Collection[str]) -> list[str]:
        """What was assumed. `named` are the user's own entries for `mixture`."""
        notes: list[str] = []
        if kept := [axis.name for axis in self.axes if axis.as_tried]:
            text = f"Only the few values that were tried are used for {listing(kept)}. To allow others, use "
            notes.append(Message(text, Remedy("step"), "."))
        for recipe in self.recipes if not named else ():
            parts = listing(self.names[place] for place in sorted(recipe.places))
            text = f"{parts} add up to {recipe.total:g} in the trials, and so do here. If they need not, use "
            notes.append(Message(text, Remedy("mixture", "none"), "."))
        return notes
