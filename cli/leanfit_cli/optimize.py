"""`leanfit optimize`: the best settings by a saved model, as CSV."""

from typing import TYPE_CHECKING, Any

from leanfit.spec.goals import OptimizeSpec
from leanfit.spec.messages import Message
from leanfit.spec.validation import validated
from leanfit_cli.predict import Model, Server, write_csv
from leanfit_cli.spec_flags import spec_flags
from leanfit_cli.terminal import tell

if TYPE_CHECKING:
    from leanfit.decisions.advice import Advice


@spec_flags(OptimizeSpec)
def command(saved: Model, keys: dict[str, Any], server: Server = None) -> None:
    """Write CSV to stdout, best first: a few distinct settings, each outcome's prediction with its 90% interval, and
    the chance of meeting every requirement. The settings stay within the trials, unless --range or --fix goes beyond.

    Quote an entry that has < or > in it, as in --require "roughness<=3.2". Each flag may be given several times.
    """
    spec = validated(OptimizeSpec, keys)
    if server:
        from leanfit_service.client import Client

        with Client(server) as client:
            show(client.best_settings(str(saved), spec))
        return

    from leanfit.decisions.optimizing import optimize
    from leanfit.decisions.question import verdicts_of
    from leanfit.outputs import RESULT_FILE, open_files, read_files, read_predictor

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
