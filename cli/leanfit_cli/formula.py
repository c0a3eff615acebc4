"""`leanfit formula`: a saved model as an equation, and as formulas for a spreadsheet."""

from leanfit_cli.predict import Saved
from leanfit_cli.run import AsJson
from leanfit_cli.terminal import plain, print_json


def command(saved: Saved, as_json: AsJson = False) -> None:
    """Print a linear, quadratic or model-tree model in the units of its table. Formulas are never wrapped."""
    from leanfit.outputs import read_predictor
    from leanfit.prediction.by_target import formulas_of

    formula = formulas_of(read_predictor(saved))
    if as_json:
        print_json(formula)
    else:
        print("\n".join(map(plain, formula.lines())))
