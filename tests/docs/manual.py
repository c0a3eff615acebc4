"""The pages of the manual, and a reader who follows one: its fenced blocks are run in order, in the current folder."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

from leanfit_cli.main import run_command

ROOT = Path(__file__).parents[2]
PAGES = [page.relative_to(ROOT).as_posix() for page in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])]
FENCED = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.DOTALL | re.MULTILINE)
DEFAULT_ADDRESS = "http://127.0.0.1:8000"

NOT_RUN = {
    r"make |source \.venv": "sets up the environment that these tests run in, or runs them",
    r"docker ": "needs a Docker engine; tests/worker/test_deployment.py checks what it can without one",
    r"python -m benchmarks\.": "takes minutes to hours, and rewrites committed files",
    r"leanfit serve": "runs until stopped; a page that calls the service gets one on a private port",
    r"LEANFIT_BROKER_URL=\S+ leanfit worker": "joins another machine; test_deployment.py joins one over TLS",
}


def text_of(page):
    return (ROOT / page).read_text("utf-8")


def blocks_of(page):
    """(language, code) pairs, with continued lines of shell joined."""
    found = FENCED.findall(text_of(page))
    return [(language, code.replace("\\\n", "") if language == "sh" else code) for language, code in found]


class Reader:
    """Python blocks share their names. A block headed by a path is a file to write."""

    def __init__(self, monkeypatch, start_service):
        self.monkeypatch, self.start_service, self.names = monkeypatch, start_service, {}
        self.installed = False

    def follow(self, page):
        for language, code in blocks_of(page):
            if named := re.match(r"# ([\w-]+/[\w/]+\.(py|toml))\n", code):
                Path(named[1]).parent.mkdir(parents=True, exist_ok=True)
                Path(named[1]).write_text(code, "utf-8")
            elif language not in ("text", "json"):
                {"sh": self.shell, "python": self.python}[language](code)

    def shell(self, code):
        if install := re.match(r"pip install (\./\S+)\n", code):
            self.install(install[1])
            code = code[install.end() :]
        if DEFAULT_ADDRESS in code:
            code = code.replace(DEFAULT_ADDRESS, self.start_service())
        lines = [line for line in code.splitlines() if not re.match("|".join(NOT_RUN), line)]
        plain = all(re.fullmatch(r"leanfit [^|&;<>$`*]+", line) for line in lines)
        if plain and not self.installed:  # no new process needed, so no start-up
            for line in lines:
                assert run_command(shlex.split(line, comments=True)[1:]) == 0, line
            return
        subprocess.run(["bash", "-euo", "pipefail", "-c", "\n".join(lines)], stdin=subprocess.DEVNULL, check=True)

    def python(self, code):
        exec(code, self.names)

    def install(self, folder):
        """As pip would, but offline, and into a folder that only this reader's commands see."""
        target, offline = Path("installed").absolute(), ["--no-deps", "--no-build-isolation", "--no-index"]
        subprocess.run([sys.executable, "-m", "pip", "install", "-q", *offline, "--target", target, folder], check=True)
        self.monkeypatch.setenv("PYTHONPATH", str(target), prepend=os.pathsep)
        self.installed = True
