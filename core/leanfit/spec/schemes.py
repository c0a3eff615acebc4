"""Cross-validation schemes as users write them: `10-fold`, `5x2`, `loo`."""

import re
from dataclasses import dataclass

MOST_FOLDS = 5000
LEAVE_ONE_OUT = 0


@dataclass(frozen=True)
class Split:
    """The recipe of a set of folds. With `folds` LEAVE_ONE_OUT, each unit is a fold."""

    folds: int
    repetitions: int = 1
    seed: int = 0

    @classmethod
    def parse(cls, scheme: str, seed: int = 0) -> "Split":
        if scheme == "loo":
            return cls(LEAVE_ONE_OUT)
        if not (match := re.fullmatch(r"(?:([0-9]{1,9})x)?([0-9]{1,9})(?:-fold)?", scheme)):
            raise ValueError("write it as 10-fold, 5x2 or loo")
        repetitions, folds = int(match[1] or 1), int(match[2])
        if folds < 2 or repetitions < 1:
            raise ValueError("it needs at least 2 folds")
        if folds * repetitions > MOST_FOLDS:
            raise ValueError(f"the limit is {MOST_FOLDS:,} folds in all")
        return cls(folds, repetitions, seed)

    def __str__(self) -> str:
        if self.folds == LEAVE_ONE_OUT:
            return "loo"
        return f"{self.folds}-fold" if self.repetitions == 1 else f"{self.repetitions}x{self.folds}"
