"""`leanfit optimize`: the best settings by a saved model, as CSV."""

from typing import TYPE_CHECKING, Any

from leanfit.spec.goals import OptimizeSpec
from leanfit.spec.messages import Message
from leanfit.spec.validation import validated
from leanfit_cli.predict import Saved, write_csv
from leanfit_cli.spec_flags import spec_flags
from leanfit_cli.terminal import tell

if TYPE_CHECKING:
    from leanfit.decisions.advice import Advice


@spec_flags(OptimizeSpec)
def command(saved: Saved, keys: dict[str, Any]) -> None:
    """Write CSV to stdout, best first: a few distinct settings, each outcome's prediction with its 90% interval, and
    the chance of meeting every requirement. The settings stay within the trials, unless --range or --fix goes beyond.

    Quote an entry that has < or > in it, as in --require "roughness<=3.2". Each flag may be given several times.
    """
    from leanfit.decisions.optimizing import optimize
    from leanfit.decisions.question import verdicts_of
    from leanfit.outputs import RESULT_FILE, open_files, read_files, read_predictor

    spec = validated(OptimizeSpec, keys)
    if (saved / RESULT_FILE).is_file():
        result, predictor = open_files(read_files(saved), saved)
        show(optimize(predictor.targets, spec, verdicts_of(result)))
    else:
        show(optimize(read_predictor(saved).targets, spec))


def show(advice: "Advice", bare: bool = False) -> None:
    content = advice.csv(bare)
    write_csv([content], content.isascii())
    for kind, texts in (("Warning: ", advice.warnings), ("Note: ", advice.notes)):
        for text in texts:
            tell(Message(kind, text))
