"""The papers' figures: how the search went, and how its repeats differed."""

import numpy as np

from leanfit.arrays import Floats
from leanfit.report.axes import axis, score_axis
from leanfit.report.figures import Mark, Plot, Series, Strip, Strips, box
from leanfit.report.summary import counted, score_text, search_label
from leanfit.result import Result, Run
from leanfit.search.base import load_strategy

MOST_STEPS = 250


def repeat_figures(result: Result) -> list[Strips]:
    """Where the outer folds choose the model, the repeats have no winners of their own to show."""
    shown = len(result.runs) > 1 and not load_strategy(result.spec.strategy).chooses_on_outer
    return [_repeats(result), _sizes(result)] if shown else []


def mean_history(runs: list[Run]) -> Floats:
    """(4, generations): best, mean, size and complexity, averaged. A repeat that stopped early keeps its last."""
    each = [
        np.array([(step.best, step.mean, step.size, step.complexity) for step in run.history])
        for run in runs
        if run.history
    ]
    longest = max(len(history) for history in each)
    mean: Floats = np.mean([np.pad(one, ((0, longest - len(one)), (0, 0)), "edge") for one in each], axis=0).T
    return mean


def history_figures(result: Result) -> list[Plot]:
    strategy = load_strategy(result.spec.strategy)
    if not strategy.has_generations or all(len(run.history) < 2 for run in result.runs):
        return []
    history = mean_history(result.runs)
    steps = np.unique(np.linspace(0, history.shape[1] - 1, MOST_STEPS).astype(np.int64))
    best, mean, size, complexity = history[:, steps]
    x, across = steps + 1, axis("Generation", steps + 1, whole=True)
    caption = f"The mean of {len(result.runs)} repeats." if len(result.runs) > 1 else ""
    lines = [Series("line", x, best, label="Best"), Series("line", x, mean, "accent", "Mean of the population")]
    # The first generations' mean can be thousands of times the best, and would flatten the rest.
    scale = score_axis(
        result.runs[0].history_metric, [*best, *mean[np.abs(mean - best) <= 10 * np.median(np.abs(mean - best))]]
    )
    if strategy.history_caveat:
        return [Plot(search_label(result), across, scale, lines, f"{strategy.history_caveat} {caption}")]
    plots = [Plot(search_label(result), across, scale, lines, caption)]
    for title, name, values in (("Size", "Columns", size), ("Complexity", "The model's own measure", complexity)):
        if values.min() < values.max():
            scale = axis(name, values, whole=values is size and len(result.runs) == 1)
            plots.append(Plot(f"{title} of the best", across, scale, [Series("line", x, values)], caption))
    return plots


def _repeats(result: Result) -> Strips:
    groups = {
        "Test folds": [run.search_score for run in result.runs],
        "Whole table": [run.whole_table_score for run in result.runs],
    }
    caption = "Range, quartiles and median. The search chased the test folds, and the whole table includes fitted rows."
    return box_plots(search_label(result, f"Scores of the {len(result.runs)} repeats"), result.metric, groups, caption)


def box_plots(title: str, metric: str, groups: dict[str, list[float]], caption: str = "") -> Strips:
    scale = score_axis(metric, [score for scores in groups.values() for score in scores])
    rows = [Strip(name, score_text(metric, float(np.median(scores))), box(scores)) for name, scores in groups.items()]
    return Strips(title, scale, rows, caption)


def _sizes(result: Result) -> Strips:
    sizes = result.run_statistics.sizes
    return Strips(
        "Sizes that the repeats chose",
        axis("Repeats", [0, *sizes.values()], whole=True),
        [Strip(counted(size, "column"), str(count), [Mark("bar", 0, count)]) for size, count in sizes.items()],
    )
