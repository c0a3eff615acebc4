"""The peers' environment: they need other versions of pandas and scikit-learn than leanfit does."""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
REQUIREMENTS = Path(__file__).with_name("requirements.txt")
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


def peer_python() -> Path:
    """Make `.venv-peers` if need be, with the pinned requirements, and return its interpreter.

    uv finds Python 3.12 on PATH or downloads it; set UV_PYTHON to name an interpreter instead.
    """
    home = ROOT / ".venv-peers"
    python = home / "bin" / "python"
    uv = [sys.executable, "-m", "uv", "--quiet"]
    if not python.exists():
        subprocess.run([*uv, "venv", "--python", os.environ.get("UV_PYTHON", "3.12"), home], check=True)
    subprocess.run([*uv, "pip", "sync", "--compile-bytecode", "--python", python, REQUIREMENTS], check=True)
    return python


def run_module(module: str, *arguments: str) -> None:
    """Run `python -m module` on one thread in the peers' environment."""
    environment = os.environ | ONE_THREAD | {"PYTHONPATH": os.pathsep.join([str(ROOT), str(ROOT / "core")])}
    subprocess.run([peer_python(), "-m", module, *arguments], env=environment, check=True)
