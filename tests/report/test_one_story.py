"""No sentence of the summary or the report contradicts a figure beside it, on a few hundred small, random jobs.

The checks read the text as a user gets it, and take the figures from that text too.
"""

import contextlib
import html
import io
import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

from leanfit.prediction.predictor import Predictor
from leanfit.report.held_out import held_out_figures
from leanfit.report.page import render_report, report_body
from leanfit.report.summary import r2_sentence
from leanfit.spec.registry import METRICS as METRIC_NAMES
from leanfit.stats.metrics import METRICS
from leanfit.study.finished import FinishedJob
from leanfit_cli.summary import show_summary
from tests.problems import finished_job, planted, task_of

JOBS = 320
BRIEF = {"population": 8, "generations": 2}
STRATEGIES = [
    {"strategy": "auto", "search": BRIEF},
    {"strategy": "auto", "search": BRIEF, "model": "ridge"},
    {"strategy": "steady-state", "search": BRIEF, "model": "ridge"},
    {"strategy": "steady-state", "search": BRIEF, "model": "knn"},
    {"strategy": "parsimony", "search": BRIEF, "model": "ridge"},
    {"strategy": "rfe-pca", "model": "ridge"},
    {"strategy": "auto", "search": BRIEF, "model": "ridge"},
]
SHARES_OF_CLASSES = [(), (0.5,), (0.85,), (), (0.4, 0.8), (0.7,)]
FIGURE = r"(-?\d(?:[\d,]*\d)?(?:\.\d+)?(?:e[-+]\d+)?)%?"


@dataclass
class Told:
    finished: FinishedJob
    summary: str
    report: str

    def __repr__(self):
        return self.summary

    def figures(self, pattern, text=None):
        """The numbers that stand at each # of the pattern; None if the text has no such words."""
        found = re.search(pattern.replace("#", FIGURE), text or self.summary)
        return found and [float(number.replace(",", "")) for number in found.groups()]

    def better(self, one, other):
        return one > other if METRICS[self.finished.result.metric].higher_is_better else one < other

    @property
    def estimate(self):
        return self.figures(r"expect an? .*? of #.*?\(95% interval for that figure: # to #\)")

    @property
    def guess(self):
        return self.figures(r"[Gg]uessing [\w' ]+ gives #")[0]

    @property
    def verdict(self):
        return re.search(r"^(Useful|Unclear|No signal).*", self.summary, re.MULTILINE)[0]


def random_job(seed):
    random = np.random.default_rng(seed)
    rows, columns, cuts = random.integers(24, 70), random.integers(2, 8), SHARES_OF_CLASSES[seed % 6]
    x = random.normal(size=(rows, columns))
    noise = random.standard_t(random.choice([1.5, 30, 30]), rows)
    y = random.choice([0, 0.3, 0.6, 1, 3]) * (x[:, 0] + 0.5 * x[:, 1]) + noise
    if cuts:
        y = np.array(["usual", "odd", "third"])[np.digitize(y, np.quantile(y, cuts))]
    frame = pd.DataFrame(x, columns=[f"x{place}" for place in range(columns)]).assign(y=y)
    metrics = [name for name in METRIC_NAMES if METRICS[name].serves(task_of(len(cuts) + 1 if cuts else 0))]
    keys = {"metric": str(random.choice(metrics))} if random.random() < 0.7 else {}
    extra = random.integers(12)
    if extra == 0:
        frame, keys["groups"] = frame.assign(lot=np.arange(rows) // 3), "lot"
    elif extra == 1 and not cuts:
        frame, keys["time"] = frame.assign(day=np.arange(rows), y=y + np.arange(rows) / 10), "day"
    elif extra == 2:
        keys["keep"] = ["X1"]
    elif extra == 3 and not cuts:
        frame, keys["transform"] = frame.assign(y=np.exp(np.clip(y, -9, 9) / 3)), "log"
    elif extra == 4:  # each specimen is measured three times
        frame = frame[:20].loc[np.repeat(np.arange(20), 3)].reset_index(drop=True)
        frame[frame.columns[:-1]] += 0.02 * random.normal(size=(60, columns))
    elif extra == 5 and not cuts:
        frame = frame.cumsum()
    return frame, STRATEGIES[seed % 7] | keys


def told(frame, **keys):
    finished = finished_job(frame, **keys)
    predictor = Predictor.of(finished)
    with contextlib.redirect_stdout(io.StringIO()) as terminal:
        show_summary(finished.result, predictor)
    page = re.sub(r"<[^>]*>", " ", str(report_body(render_report(finished, predictor.metadata.interval))))
    return Told(finished, terminal.getvalue(), " ".join(html.unescape(page).split()))


def verdict_agrees_with_the_headline(job):
    (value, low, high), guess, verdict = job.estimate, job.guess, job.verdict
    ahead, clear = job.better(value, guess), job.better(low, guess) and job.better(high, guess)
    assert verdict in job.report
    if "too small to see" in verdict:
        assert value == guess
    elif verdict.startswith("Useful"):
        assert ahead == ("the model beats guessing" in verdict) != verdict.endswith("does not.")
        assert ("Its interval takes in guessing's" in verdict) == (ahead and low <= guess <= high)
    else:
        assert ahead == ("Its lead" in verdict)
        assert not (ahead and "no better" in verdict)
        assert not (verdict.startswith("Unclear") and clear) or "guessing's own figure" in verdict
    assert low <= value <= high


def only_a_useful_model_has_findings(job):
    useful = job.verdict.startswith("Useful")
    assert useful == bool(re.search(r"^Chose \d", job.summary, re.MULTILINE)) == ("Predicting y with" in job.report)
    for text in (job.summary, job.report):
        assert useful or not re.search(r"Firm,|The chosen columns|What each column does", text)
        assert ("are not findings" in text) == (not useful and bool(job.finished.result.features))


def firm_columns_were_chosen_again_and_matter(job):
    rows = re.findall(r"^  (x\d) +(?:(\d+)% of folds|kept) +(no)?", job.summary, re.MULTILINE)
    assert len(rows) == len(job.finished.result.features)
    for name, share, idle in rows if job.verdict.startswith("Useful") else ():
        (line,) = re.findall(rf'^  - ((Firm|Spare|Not firm|Kept), .*"{name}".*)', job.summary, re.MULTILINE)
        assert (not share) == (name == "x1" and bool(job.finished.result.spec.keep))
        assert line[1] == ("Kept" if not share else "Not firm" if int(share) < 80 else "Spare" if idle else "Firm")
        assert line[0] in job.report


def only_a_flattering_search_score_is_called_optimistic(job):
    for text in (job.summary, job.report):
        (own,) = job.figures("search's own score, #", text)
        assert ("optimistic" in text) == job.better(own, job.estimate[0])


def a_second_figure_for_the_saved_model_is_explained(job):
    starred = job.figures(r"\n  \* +\d+ +#")
    assert bool(starred) == ("The best model of each size" in job.summary)
    for text in (job.summary, job.report):
        explained = job.figures("The saved model shows # here.*?the figure is #: quote that", text)
        assert explained == ([*starred, job.estimate[0]] if starred and starred[0] != job.estimate[0] else None)
        if "partly luck" in text or "those did better" in text:
            assert job.better(*explained) == ("partly luck" in text)


def a_better_row_than_the_saved_models_is_explained(job):
    rows = re.findall(rf"^  ([* ]) +\d+ +{FIGURE} +-?\d\S* to ", job.summary, re.MULTILINE)
    scores = [(star, float(score.replace(",", ""))) for star, score in rows]
    beaten = any(job.better(other, own) for star, own in scores if star == "*" for _, other in scores)
    assert beaten == ("Where another scores better" in job.summary) == ("Where another scores better" in job.report)


def the_size_of_a_miss_comes_first_and_is_true(job):
    if (checked := job.figures(r"Such intervals held #")) is None:
        return
    for text in (job.summary, job.report):
        assert re.search(r"off by", text).start() < text.index("95% interval")
        assert ("About nine times in ten" in text) == (checked[0] >= 85) != ("too narrow" in text)
    if reach := job.figures("off by no more than #"):
        held_out = job.finished.held_out
        misses = np.abs(held_out.truth.y - held_out.predictions[:, 0])
        assert np.mean(misses <= 1.01 * reach[0]) >= 0.9
        assert ("A few misses are far larger" in job.summary) == (np.sqrt(np.mean(misses**2)) > reach[0])


def the_rates_and_the_curve_are_those_of_the_scores(job):
    result = job.finished.result
    if len(result.classes) != 2 or not result.features:
        return
    confusion, roc, _ = held_out_figures(job.finished)
    recalls = 100 * np.diagonal(confusion.counts) / np.sum(confusion.counts, axis=1)
    positive = confusion.labels.index(result.positive)
    said = job.figures(r"finds # of the .*? right on # of the others")
    assert said == pytest.approx([recalls[positive], recalls[1 - positive]], abs=0.051)
    if "roc_auc" in result.scores:
        area = np.trapezoid(roc.series[1].y, roc.series[1].x)
        assert area == pytest.approx(result.scores["roc_auc"].value, abs=0.005)


CHECKS = [
    verdict_agrees_with_the_headline,
    only_a_useful_model_has_findings,
    firm_columns_were_chosen_again_and_matter,
    only_a_flattering_search_score_is_called_optimistic,
    a_second_figure_for_the_saved_model_is_explained,
    a_better_row_than_the_saved_models_is_explained,
    the_size_of_a_miss_comes_first_and_is_true,
    the_rates_and_the_curve_are_those_of_the_scores,
]
AWKWARD = [
    "do follow the outcome",
    "Its interval takes in guessing's",
    "may be chance",
    "only guesses",
    "are not findings",
    "Not firm",
    "Spare,",
    "is no test on new rows",
    "partly luck",
    "it is a search score",
    "A few misses",
    "too narrow",
    "Where another scores better",
    "the latest rows",
    "On new specimens",
]
"""Each must be said of some job, or the checks would not have met the case that it is for."""


def test_no_sentence_contradicts_a_figure():
    unsaid = set(AWKWARD)
    for seed in range(JOBS):
        frame, keys = random_job(seed)
        job = told(frame, **keys)
        for check in CHECKS:
            check(job)
        unsaid -= {words for words in unsaid if words in job.summary}
    assert not unsaid


def labelled(frame):
    return frame.assign(y=np.where(frame.y > 0, "pass", "fail"))


def test_a_lucky_fit_to_noise_reads_as_not_shown():
    jobs = (told(labelled(planted(60, 15, lambda x: 0, seed=seed)), model="logistic") for seed in range(40))
    job = next(job for job in jobs if job.finished.result.verdict == "unclear")
    first_screen = job.report.partition("The columns that")[0]
    assert job.summary.startswith('No column was shown to predict "y"')
    assert "do not show that the model beats guessing" in first_screen
    assert not re.search(r"x\d", first_screen + job.summary.partition("\n")[0])


def test_real_columns_are_firm_where_nearly_all_are_chosen():
    job = told(planted(150, 7, lambda x: x[:, :5].sum(axis=1)), size=6, model="ridge")
    assert job.finished.result.stability.index < 0.75
    firm = re.search("Firm, .*", job.summary)[0]
    assert sorted(re.findall(r"x\d", firm))[:5] == ["x0", "x1", "x2", "x3", "x4"]
    assert "unstable" not in job.summary + job.report


def test_a_useful_model_with_a_negative_r2_says_why():
    job = told(planted(40, 2, lambda x: x[:, 0]), metric="r2", **STRATEGIES[2])
    result = job.finished.result
    drifted = result.scores | {"r2": result.estimate.model_copy(update={"value": -0.2})}
    assert "own average" not in job.summary + job.report
    assert "own average" in r2_sentence(result.model_copy(update={"scores": drifted}))


def test_a_useful_model_that_misses_most_of_a_rare_class_says_how_to_find_them():
    frame = planted(400, 3, lambda x: x[:, 0], noise=1.2).assign(y=lambda frame: np.where(frame.y > 2, "ill", "well"))
    job = told(frame, model="logistic")
    assert job.verdict.startswith("Useful")
    assert job.figures("finds # of")[0] < 50
    assert "as with --sensitivity 0.9" in job.summary
    assert told(frame, model="logistic", metric="balanced_accuracy").figures("finds # of")[0] > 60
    assert told(frame, model="logistic", sensitivity=0.9).figures("finds # of")[0] > 85
