"""A job's report: one HTML file with no script, that loads nothing."""

import json
import re
from dataclasses import replace

from markupsafe import Markup, escape

from leanfit.prediction.joint import AnyPredictor
from leanfit.report import appraisal, choice, firmness, joint, verdicts
from leanfit.report.bands import by_band
from leanfit.report.effects import effects
from leanfit.report.held_out import classes_left_out, held_out_figures
from leanfit.report.interactions import interactions
from leanfit.report.methods import methods_paragraph
from leanfit.report.preprocessing import explained_variance
from leanfit.report.searching import history_figures, repeat_figures
from leanfit.report.spectra import spectrum_figures
from leanfit.report.summary import by_importance, has_honest_front
from leanfit.report.templating import make_environment
from leanfit.spec.job import JobSpec
from leanfit.spec.messages import Terms, as_keyword
from leanfit.study.finished import AnyFinished, FinishedJob
from leanfit.tasks.intervals import Interval

POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; frame-ancestors 'none'"
"""The Content-Security-Policy to serve a report with. Each report narrows it to the hash of its own style."""
_SECTION = re.compile(r'(<section [^<>]*id="[^"]+)')


def render_report(finished: FinishedJob, interval: Interval | None, terms: Terms = as_keyword, part: str = "") -> str:
    """`interval` is the one that the job's model gives its predictions. `part` is its place among several targets."""
    result = finished.result
    template = make_environment("leanfit.report").get_template("report.html")
    return template.render(
        appraisal=appraisal,
        firmness=firmness,
        verdicts=verdicts,
        result=result,
        interval=interval,
        terms=terms,
        part=part,
        baselines=choice.against_baselines(result),
        choice_figures=[choice.front(result), choice.frequencies(result)],
        honest_front=has_honest_front(result),
        chosen_point=firmness.chosen_point(result),
        grades=firmness.grades(result),
        columns=by_importance(result),
        importances=choice.importance_axis(result),
        effects=effects(finished),
        interactions=interactions(finished),
        logged=finished.model.target.log,
        spectrum_figures=spectrum_figures(finished),
        named=list(by_band(result)),
        held_out_figures=held_out_figures(finished),
        classes_left_out=classes_left_out(finished),
        history_figures=history_figures(result),
        variance=explained_variance(result),
        repeat_figures=repeat_figures(result),
        methods=methods_paragraph(result),
        spec=_as_text(result.spec),
    )


def report_of(finished: AnyFinished, predictor: AnyPredictor, terms: Terms = as_keyword) -> str:
    """With several targets, an overview is followed by each one's own report."""
    intervals = [each.metadata.interval for each in predictor.targets.values()]
    if isinstance(finished, FinishedJob):
        return render_report(finished, intervals[0], terms)
    result, parts = finished.result, []
    for number, ((target, job), interval) in enumerate(zip(finished.jobs.items(), intervals, strict=True), 1):
        own = replace(job, result=joint.own_result(result, target))
        body = report_body(render_report(own, interval, terms, f"Target {number} of {len(intervals)}"))
        parts.append(Markup(_SECTION.sub(rf"\1-{number}", str(body))))
    template = make_environment("leanfit.report").get_template("targets.html")
    return template.render(joint=joint, result=result, parts=parts, terms=terms, spec=_as_text(result.spec))


def _as_text(spec: JobSpec) -> str:
    return json.dumps(spec.model_dump(mode="json", exclude_none=True), ensure_ascii=False)


def report_body(report: str) -> Markup:
    """The content of a rendered report, for a page that has the same style sheet."""
    return Markup(report.partition('<main class="stack">')[2].rpartition("</main>")[0])


def framed(report: str) -> str:
    """For a notebook. In a frame of its own, neither's style reaches the other."""
    style = "width: 100%; height: 720px; border: 0"
    return f'<iframe title="leanfit report" sandbox srcdoc="{escape(report)}" style="{style}"></iframe>'
