"""Release 0.1.0 as a peer, taken from this repository's history."""

import os
import subprocess
import sys
import tempfile

from benchmarks.peers import ONE_THREAD, ROOT

RELEASE_COMMIT = "ce171c7"


def run_in_release(module: str, *arguments: str) -> None:
    """Run `python -m module` on one thread, with `leanfit` as it was then."""
    with tempfile.TemporaryDirectory() as folder:
        source = subprocess.check_output(["git", "archive", f"{RELEASE_COMMIT}:core"], cwd=ROOT)
        subprocess.run(["tar", "-x", "-C", folder], input=source, check=True)
        variables = os.environ | ONE_THREAD | {"PYTHONPATH": os.pathsep.join([folder, str(ROOT)])}
        subprocess.run([sys.executable, "-m", module, *arguments], env=variables, check=True)
