import subprocess
import sys

import pytest

import leanfit


def test_the_public_names_are_these():
    assert set(leanfit.__all__) == {
        *("run", "compare", "load", "Comparison", "LeanModel", "LeanRegressor", "LeanClassifier", "JobSpec", "Result"),
        *("LeanfitError", "InputError", "LimitError", "JobError", "PredictionWarning"),
        *("suggest", "AdviceWarning", "Client"),
    }
    assert [getattr(leanfit, name).__name__ for name in leanfit.__all__] == leanfit.__all__
    with pytest.raises(AttributeError, match="rum"):
        leanfit.rum  # noqa: B018


def test_importing_the_package_imports_no_library():
    code = "import sys, leanfit; print({'numpy', 'pydantic', 'numba'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
