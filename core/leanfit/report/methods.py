"""A methods paragraph for a paper, from the job as it was run."""

from leanfit.report.bands import SPECTRAL_STEPS
from leanfit.report.decision import methods_sentences
from leanfit.report.preprocessing import added_inputs
from leanfit.report.summary import (
    counted,
    follows_recent_rows,
    is_doubtful,
    metric_label,
    model_text,
    range_text,
    score_text,
)
from leanfit.result import Estimate, Result
from leanfit.search.base import load_strategy
from leanfit.spec.job import NONE
from leanfit.tasks.survival import time_text


def methods_paragraph(result: Result) -> str:
    return " ".join([*_search(result), *_validation(result), *_outcome(result), *methods_sentences(result)])


def _search(result: Result) -> list[str]:
    spec = result.spec
    scale = ", on a logarithmic scale" if result.on_log_scale else ""
    strategy = load_strategy(spec.strategy)
    scored = f"; subsets were scored by {_scheme(spec.cv)} cross-validation" if strategy.scores_on_folds else ""
    sentences = [
        f"We used leanfit {result.provenance.versions['leanfit']} (seed {spec.seed}) to select predictors of "
        f"{result.target} ({result.task}{scale}) among {result.usable_columns:,} candidate variables, with "
        f"{result.rows:,} observations.",
        f"Variables were selected by {strategy.describe(spec)}{scored}.",
    ]
    limits = {
        f"exactly {counted(spec.size or 0, 'variable')}": spec.size,
        f"at most {counted(spec.max_size or 0, 'variable')}": spec.max_size and not spec.size,
        f"a total cost of {spec.budget or 0:g}": spec.budget is not None,
    }
    if set_limits := [limit for limit, is_set in limits.items() if is_set]:
        sentences.append(f"Models were limited to {' and '.join(set_limits)}.")
    if spec.event:
        sentences.append(
            f"There were {result.events:,} events ({spec.event} = {spec.positive}); other times were right-censored. "
            f"Concordance is Harrell's, within folds. The Brier score is at time {time_text(spec.horizon or 0)}, "
            "with inverse probability of censoring weights."
        )
    if spec.keep:
        sentences.append(f"The following were always included: {', '.join(spec.keep)}.")
    if spec.repeats > 1:
        sentences.append(f"The search was repeated {spec.repeats} times.")
    if spec.weights:
        sentences.append(f"Observations were weighted by {spec.weights}.")
    return sentences


def _validation(result: Result) -> list[str]:
    spec = result.spec
    if not result.estimate:
        return ["Performance on new data was not estimated."]
    sentences = [
        f"Performance was estimated by {result.estimate.method.replace('loo ', 'leave-one-out ')}: imputation, "
        "coding, scaling and the whole search were repeated on the training rows of each outer fold."
    ]
    if spec.groups not in (None, NONE):
        sentences.append(f"Observations with the same {spec.groups} were never divided between training and testing.")
    if spec.time not in (None, NONE):
        sentences.append(f"Test observations always followed training observations in {spec.time}.")
    if result.scope and result.scope.other:
        sentences.append(f"The observations were found to be related, so the estimate is for {result.scope.on}.")
    sentences.append(
        "Intervals are from a bootstrap of the held-out predictions, widened for the variation of the training set."
    )
    return sentences


def _outcome(result: Result) -> list[str]:
    names = f" ({', '.join(result.features)})" if 0 < len(result.features) <= 12 else ""
    names += added_inputs(result, "all the candidates")
    sentences = [f"The final model uses {counted(len(result.features), 'variable')}{names}."]
    sentences += [f"It is {model_text(result)}."] if result.features else []
    sentences += [
        f"The chosen wavelengths were first treated by {' and then '.join(SPECTRAL_STEPS[step] for step in steps)}."
        for steps in {tuple(spectrum.steps) for spectrum in result.spectra if spectrum.steps}
    ]
    guess = (
        "a prediction from the latest observations alone" if follows_recent_rows(result) else "a constant prediction"
    )
    if result.estimate:
        baselines = {guess: result.baselines.constant, "all variables": result.baselines.all_features}
        against = " and ".join(
            f"{score_text(result.metric, each.value)} for {name}" for name, each in baselines.items() if each
        )
        sentences.append(
            f"Its estimated {metric_label(result.metric)} is {_with_interval(result.metric, result.estimate)}"
        )
        sentences[-1] += f", against {against}." if against else "."
    if is_doubtful(result):
        sentences.append(f"The model was not shown to be better than {guess}.")
    if result.stability and result.stability.index is not None:
        sentences.append(f"The stability of the selection (Nogueira et al. 2018) was {result.stability.index:.2f}.")
    return sentences


def _scheme(scheme: str | None) -> str:
    return "leave-one-out" if scheme == "loo" else str(scheme)


def _with_interval(metric: str, estimate: Estimate) -> str:
    return f"{score_text(metric, estimate.value)} (95% interval {range_text(metric, estimate.low, estimate.high)})"
