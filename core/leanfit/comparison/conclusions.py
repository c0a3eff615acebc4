"""A comparison in plain words, for the terminal and the report alike."""

from leanfit.comparison.result import Comparison, label


def conclusions(comparison: Comparison) -> list[str]:
    """The outcome, then how to read the table."""
    entries, best = comparison.entries, comparison.best
    caution = "The search score is the mean over the repeats. It tends to be optimistic: do not choose by it."
    if best is None:
        return ["Without outer folds there is no honest error, so nothing is tested and there are no winners.", caution]
    tied, others = len(comparison.winners) - 1, len(entries) - 1
    rest = f"{tied} of the other {others} cannot be told from it" if tied else "it beats all others"
    if tied and tied == others:
        rest = "no other can be told from it"
    return [
        f"Best on the same {comparison.outer} outer folds: {label(entries[best].values)}; {rest}.",
        "p is of a paired test against the best, with Holm's correction for all pairs.",
        caution,
    ]


def p_text(comparison: Comparison, at: int) -> str:
    """Of the entry at this position, against the best."""
    tests = [test.adjusted_p for test in comparison.tests if {test.first, test.second} == {at, comparison.best}]
    return "" if not tests else "<0.001" if tests[0] < 0.001 else f"{tests[0]:.3f}"


def standing(comparison: Comparison, at: int) -> str:
    """Whether the entry at this position is a winner."""
    return "best" if at == comparison.best else "yes" if comparison.entries[at].winner else ""
