"""The choice in words: which columns can be relied on, and how to read the list of sizes."""

from leanfit.errors import listing
from leanfit.report.bands import by_band
from leanfit.report.summary import beats, has_honest_front, is_doubtful, score_text
from leanfit.result import ChosenColumn, FrontPoint, Result

FIRM = 0.8
"""The share of the outer folds that must choose a column again."""
MOST_NAMED = 12
MEANINGS = {
    "firm": f"Firm, as {FIRM:.0%} of the folds or more chose them again",
    "spare": "Spare, as they were often chosen but each can be left out alone at no loss",
    "not firm": "Not firm, as other rows often gave other columns",
    "kept": "Kept, as you asked",
}


def grades(result: Result) -> dict[str, str]:
    """Each chosen column's or band's key in MEANINGS, most important first.

    Empty unless the model is useful: the folds share most of their rows, so they also agree on a lucky column.
    """
    if result.stability is None or is_doubtful(result):
        return {}
    importance = {column.name: column.importance for column in result.columns}

    def grade(name: str, frequency: float) -> str:
        if set(named[name]) & set(result.kept):
            return "kept"
        if frequency < FIRM:
            return "not firm"
        worth = importance.get(name)
        return "firm" if worth is None or worth > 0 else "spare"

    shares, named = result.stability.frequency, by_band(result)
    ordered = sorted(named, key=lambda name: -(importance.get(name) or 0))
    return {
        name: grade(name, sum(shares.get(each, 0.0) for each in named[name]) / len(named[name])) for name in ordered
    }


def firmness_sentences(result: Result) -> list[str]:
    if result.features and is_doubtful(result):
        return [
            "These columns are not findings. A column that fits by luck looks important too, and is chosen again, "
            "as the folds share most of their rows."
        ]
    found = grades(result)
    groups = {meaning: [name for name in found if found[name] == key] for key, meaning in MEANINGS.items()}
    return [f"{meaning}: {listing(names, MOST_NAMED)}." for meaning, names in groups.items() if names]


def worth_text(metric: str, rise: float) -> str:
    """Of how much worse the score is without a column."""
    return f"{score_text(metric, rise).replace('%', ' points')} worse" if rise > 0 else "no worse"


def stand_ins_text(column: ChosenColumn) -> str:
    return ", ".join(f"{other.name} (r {other.correlation:.2f})" for other in column.stand_ins)


def chosen_point(result: Result) -> FrontPoint | None:
    """The point of the front that has the chosen columns."""
    return next((point for point in result.front if point.features == result.features), None)


def front_sentences(result: Result) -> list[str]:
    """Why the chosen point is not the best of the front, and why its score is not the estimate, where that is so."""
    point, metric, honest = chosen_point(result), result.metric, has_honest_front(result)
    if result.estimate is None or point is None:
        return []
    sentences = []
    if honest and any(beats(metric, other.score, point.score) for other in result.front):
        sentences.append("Where another scores better, its lead was too small or too doubtful to choose it.")
    listed, quoted = score_text(metric, point.score), score_text(metric, result.estimate.value)
    if listed == quoted:
        return sentences
    if not honest:
        why = "it is a search score, from rows that also chose the columns"
    elif beats(metric, point.score, result.estimate.value):
        why = "these very rows also picked it, so that is partly luck"
    else:
        why = "other rows would have picked other models, and those did better"
    return [
        *sentences,
        f"The saved model shows {listed} here, but {why}. "
        f"When the choice is made without the rows that score it, the figure is {quoted}: quote that.",
    ]
