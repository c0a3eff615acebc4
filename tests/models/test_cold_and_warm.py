"""A search takes another path if freshly compiled and cached kernels differ by one bit."""

import os
import subprocess
import sys
from pathlib import Path

# The network magnifies any difference in rounding, step after step.
SCRIPT = """
from leanfit.models.network.family import FAMILY
from tests.models.samples import batch_of, folds_of, sample_of, task_of

task = task_of(FAMILY, sample_of(40, 9, 0), folds_of(40, "k-fold"))
print(FAMILY.cross_predict(task, batch_of(FAMILY, [[0, 1], range(9)], 0, validation=0)).predictions.tolist())
"""


def test_a_cold_and_a_warm_run_give_the_same_bits(tmp_path):
    environment, root = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}, Path(__file__).parents[2]
    cold, warm = (
        subprocess.run([sys.executable, "-c", SCRIPT], env=environment, cwd=root, capture_output=True, check=True)
        for _ in range(2)
    )
    assert b"Compiling" in cold.stderr
    assert b"Compiling" not in warm.stderr
    assert len(set(cold.stdout.split())) == 80
    assert cold.stdout == warm.stdout
