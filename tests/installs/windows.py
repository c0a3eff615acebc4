"""The tour on Windows' own Python and wheels, under Wine: python -m tests.installs.windows

It needs Wine, binutils, and micromamba for conda-forge's Windows build of Python.
"""

import shutil
import subprocess
import tempfile
from pathlib import Path

from tests.installs.environments import ROOT, UV, Install, as_wheel, call, clean_environment
from tests.installs.tour import tour
from tests.installs.versions import DEFAULT_JOB, conda_python
from tests.services import TABLE

PYTHON = "3.12"
LIBRARIES = "ucrtbase=n,b;wbemprox,mscoree,mshtml,winedbg.exe=d"
"""Wine 8 lacks parts of the C runtime that NumPy calls, and of WMI. Nothing is to open a dialog."""
NO_KEEPALIVE_TUNING = "import _socket; del _socket.TCP_KEEPIDLE, _socket.TCP_KEEPINTVL, _socket.TCP_KEEPCNT"
"""Wine 8 refuses these options, and redis-py sets whichever Python offers."""
ALPHA = "\N{GREEK SMALL LETTER ALPHA}"
WHILE_OPEN = """
import subprocess, sys
with open("phases/held_out.csv"):
    sys.stdout.buffer.write(subprocess.run(sys.argv[1:], capture_output=True).stderr)
"""


def under_wine(folder, environment):
    """A virtual environment that Windows' Python made, with the locked wheels."""
    base, venv = conda_python(folder, f"python={PYTHON}", "--platform", "win-64"), folder / "venv"
    call("wine", "winecfg", "-v", "win10", env=environment)
    system = folder / "wine/drive_c/windows/system32"
    shutil.copy(base / "ucrtbase.dll", system)
    if not (random := system / "bcryptprimitives.dll").exists():  # libraries in Rust need it, and Wine 8 has none
        (folder / "random.def").write_text("EXPORTS\nProcessPrng = advapi32.SystemFunction036\n")
        call("ld", "-m", "i386pep", "--shared", "--entry", "0", folder / "random.def", "-o", random)
    call("wine", base / "python.exe", "-m", "venv", "venv", cwd=folder, env=environment)
    target = ("--target", venv / "Lib/site-packages", "--python-platform", "windows", "--python-version", PYTHON)
    call(*UV, "pip", "install", *target, "--no-deps", "--require-hashes", "--requirement", ROOT / "requirements.lock")
    (venv / "Lib/site-packages/sitecustomize.py").write_text(NO_KEEPALIVE_TUNING)
    python, wheel = ["wine", venv / "Scripts/python.exe"], as_wheel(folder).relative_to(folder)
    call(*python, "-m", "pip", "install", "--no-index", wheel, cwd=folder, env=environment)
    return Install(python, ["wine", venv / "Scripts/leanfit.exe"], environment)


def check_code_page_and_open_files(install, folder):
    def output(*command):
        return call(*command, cwd=folder, env=install.environment).decode()

    def contents():
        return {path.name: path.read_bytes() for path in (folder / "phases").glob("[!.]*")}

    TABLE[["y"]].assign(phase=(TABLE.y > 0).map({True: ALPHA, False: "b"})).to_csv(folder / "phases.csv", index=False)
    run = ("run", "phases.csv", "--target", "y", "--model", "ridge", "--out", "phases")
    output(*install.leanfit, *run)
    assert f'"{ALPHA}"' in output(*install.leanfit, "formula", "phases")
    before = contents()
    refusal = output(*install.python, "-c", WHILE_OPEN, r"venv\Scripts\leanfit.exe", *run)
    assert "held_out.csv" in refusal, refusal
    assert contents() == before
    output(*install.leanfit, *run)
    assert sorted(path.name for path in (folder / "phases").iterdir()) == sorted(before)


def main(folder):
    inherited = {name: value for name, value in clean_environment().items() if not name.startswith("PIP_")}
    environment = inherited | {
        "WINEPREFIX": str(folder / "wine"),
        "WINEDEBUG": "-all",
        "WINEDLLOVERRIDES": LIBRARIES,
        "WINEPATH": f"Z:{folder}/python/Library/bin",
        "NUMBA_CACHE_DIR": f"Z:{folder}/kernels",
    }
    try:
        install = under_wine(folder, environment)
        versions = "import platform, sys; print(platform.platform(), sys.version)"
        print(call(*install.python, "-c", versions, env=environment).decode(), flush=True)
        tour(install, folder, DEFAULT_JOB)
        check_code_page_and_open_files(install, folder)
    finally:
        subprocess.run(["wineserver", "--kill"], env=environment)  # that of this prefix alone
    print("Windows passes.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
