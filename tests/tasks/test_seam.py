"""Only the tasks, and the families with their kernels, may know which task a job has."""

import re
from pathlib import Path
from typing import get_args

import pytest

from leanfit.data.tails import RULES
from leanfit.evaluation.ranking import METHODS
from leanfit.models.family import load_family
from leanfit.prediction.formula import LINKS
from leanfit.report.effects import SCALES
from leanfit.report.held_out import FIGURES
from leanfit.spec.job import TaskName
from leanfit.stats.estimates import ENDS
from leanfit.stats.metrics import METRICS
from leanfit.tasks.target import TASKS

ROOT = Path(__file__).parents[2]
MAY_ASK = [ROOT / "core/leanfit/tasks", ROOT / "core/leanfit/models"]
CLASSES = r"(?:len\()?(?:\w+\.)*classes\)?"
NAME = r"""["'](?:regression|classification|survival)["']"""
QUESTION = re.compile(
    rf"\b(?:if|elif|while|not|and|or)\s+{CLASSES}\s*(?:$|:|%}}|}}}}|\)|\]|(?:else|and|or)\b)"
    rf"|\bbool\({CLASSES}|max\({CLASSES}, 1\)|\b(?:classes|outputs)\)? *(?:[=!]= *[01]|> *[01]|< *[12])\b"
    rf"|(?:[=!]=|\bin|\bcase) *\(?{NAME}|{NAME} *(?:[=!]=|:|(?:not )?in\b)"
    r"|\bis_(?:regression|classification)\b|\b(?:Regression|Classification|Survival|Quantities|Probabilities|Risks)[(),]"
    r"|\btask\.\w+ *[=!]= *[\"']"
)


def code_lines(path):
    code = re.sub(r'""".*?"""|# [^\n]*', lambda prose: "\n" * prose[0].count("\n"), path.read_text("utf-8"), flags=re.S)
    return enumerate(code.splitlines(), 1)


def test_nothing_else_asks_which_task_a_job_has():
    files = [
        path
        for package in ("core", "api", "cli")
        for path in (ROOT / package).rglob("*")
        if path.suffix in (".py", ".html", ".js") and not any(map(path.is_relative_to, MAY_ASK))
    ]
    assert len(files) > 150
    assert [f"{path}:{at}" for path in files for at, line in code_lines(path) if QUESTION.search(line)] == []


@pytest.mark.parametrize(
    "line",
    [
        "if problem.task.classes:",
        'name = "brier" if classes else "mse"',
        "{% if not result.classes %}",
        "if held_out and not len(metadata.classes):",
        "width = max(problem.task.classes, 1)",
        "say(bool(result.classes))",
        "if task.outputs == 1:",
        'if spec.task == "regression":',
        'if task.view != "quantity":',
        'price = {"regression": 0.16}[spec.task]',
        "if isinstance(task, Regression):",
    ],
)
def test_such_a_question_would_be_found(line):
    assert QUESTION.search(line)


@pytest.mark.parametrize("name", get_args(TaskName))
def test_all_that_a_task_names_exists_and_serves_it(name):
    task = TASKS[name]
    for part, table in (("tails", RULES), ("bootstrap", ENDS), ("link", LINKS), ("view", FIGURES), ("view", SCALES)):
        assert getattr(task, part) in table
    assert set(task.filters) <= set(METHODS)
    assert (ROOT / f"api/leanfit_api/pages/templates/outcomes/{task.view}.html").exists()
    for family in (task.linear_family, task.nonlinear_family, task.mixture_family, task.guess_family):
        assert name in load_family(family).tasks
    for metric in (task.usual_metric, task.error_metric, task.squared_metric, *task.ranking_metrics):
        assert name in METRICS[metric].tasks
