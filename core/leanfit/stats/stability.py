"""How alike several choices of columns are."""

from leanfit.arrays import Bools


def stability_index(masks: Bools) -> float | None:
    """Nogueira et al. (2018), for `masks` (choices, columns): 1 if all agree, about 0 if they are random.

    None where it is undefined: with one choice, or when every choice is all columns or none.
    """
    count, shares = len(masks), masks.mean(axis=0)
    chance = shares.mean() * (1 - shares.mean())
    if count < 2 or chance == 0:
        return None
    return float(1 - (count / (count - 1) * shares * (1 - shares)).mean() / chance)
