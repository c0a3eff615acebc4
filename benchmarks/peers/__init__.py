"""The peers' environments: they need other versions of pandas and scikit-learn than leanfit does.

`NAME.txt` in this folder holds the requirements of `.venv-NAME`.
"""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


def peer_python(name: str = "peers") -> Path:
    """Make the environment if need be, and return its interpreter.

    uv finds Python 3.12 on PATH or downloads it; set UV_PYTHON to name an interpreter instead.
    """
    home = ROOT / f".venv-{name}"
    python, installed = home / "bin" / "python", home / "installed"
    if not installed.exists():
        uv, requirements = [sys.executable, "-m", "uv", "--quiet"], Path(__file__).with_name(f"{name}.txt")
        subprocess.run([*uv, "venv", "--clear", "--python", os.environ.get("UV_PYTHON", "3.12"), home], check=True)
        subprocess.run([*uv, "pip", "install", "--compile-bytecode", "-p", python, "-r", requirements], check=True)
        installed.touch()
    return python


def run_module(module: str, *arguments: str, environment: str = "peers") -> None:
    """Run `python -m module` on one thread in a peer's environment."""
    variables = os.environ | ONE_THREAD | {"PYTHONPATH": os.pathsep.join([str(ROOT), str(ROOT / "core")])}
    subprocess.run([peer_python(environment), "-m", module, *arguments], env=variables, check=True)
