"""A comparison's report: the winners, the table, and box plots of the repeats."""

from leanfit.comparison import conclusions
from leanfit.comparison.result import Comparison, Entry, label, spelt
from leanfit.report.choice import estimate_strip, estimates_axis
from leanfit.report.figures import Strips
from leanfit.report.searching import box_plots
from leanfit.report.templating import make_environment
from leanfit.spec.messages import Terms, as_keyword


def render_comparison(comparison: Comparison, terms: Terms = as_keyword) -> str:
    template = make_environment("leanfit.report").get_template("comparison.html")
    return template.render(
        comparison=comparison,
        terms=terms,
        words=conclusions,
        label=label,
        spelt=spelt,
        estimates=_estimates(comparison),
        boxes=_boxes(comparison.entries),
    )


def _estimates(comparison: Comparison) -> Strips | None:
    metric = comparison.metric
    judged = [(entry, entry.estimate) for entry in comparison.entries if entry.estimate]
    if not judged:
        return None
    scale = estimates_axis(metric, [estimate for _, estimate in judged])
    styles = {True: ("main", "Winner: not shown to be worse than the best"), False: ("grey", "Worse than the best")}
    rows = [estimate_strip(label(entry.values), metric, each, scale, *styles[entry.winner]) for entry, each in judged]
    caption = "With 95% intervals. These may overlap where the test, which pairs the folds, still finds a difference."
    return Strips("On new data", scale, rows, caption)


def _boxes(entries: list[Entry]) -> list[Strips]:
    """Jobs that optimised different metrics cannot share an axis."""
    figures = []
    repeated = [entry for entry in entries if len(entry.search_scores) > 1]
    for metric in dict.fromkeys(entry.metric for entry in repeated):
        named = {label(entry.values): entry for entry in repeated if entry.metric == metric}
        figures += [
            box_plots("On the test folds", metric, {name: entry.search_scores for name, entry in named.items()}),
            box_plots("On the whole table", metric, {name: entry.whole_table_scores for name, entry in named.items()}),
        ]
    return figures
