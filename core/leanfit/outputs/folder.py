"""A job's folder: written atomically, and never over what belongs to another job or to the user."""

import hashlib
import itertools
import json
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from filelock import FileLock, Timeout

from leanfit.errors import InputError
from leanfit.outputs import FILES, RESULT_FILE
from leanfit.outputs.answer_file import AnswerFile
from leanfit.spec.job import JobSpec
from leanfit.spec.messages import Message, Remedy

if TYPE_CHECKING:
    from leanfit.study.joint.plan import AnyPlan

DEFAULT_PARENT = Path("leanfit-out")
LOG_FILE = ".leanfit-answers"
LOCK_FILE = ".leanfit-lock"


def key_of(plan: "AnyPlan") -> str:
    """The same for the same table and filled-in spec."""
    return _job_key(plan.table_hash, plan.spec.model_dump(mode="json"))


def _job_key(table_hash: str, spec: Mapping[str, Any]) -> str:
    """A key that the spec lacks, as the release that saved it had none, counts with its default."""
    whole = {**JobSpec(target="").model_dump(mode="json"), **spec}
    return hashlib.sha256(json.dumps([table_hash, whole], sort_keys=True).encode()).hexdigest()


def new_folder(title: str, job: str) -> Path:
    """A folder with no result in it. An interrupted job gets the same one again, and so goes on."""
    stem = re.sub(r"[\W_]+", "-", title).strip("-")[:40] + f"-{job[:6]}"
    names = itertools.chain([stem], (f"{stem}-{count}" for count in itertools.count(2)))
    return next(DEFAULT_PARENT / name for name in names if not (DEFAULT_PARENT / name / RESULT_FILE).exists())


class OutputFolder:
    """A folder that one job may write to. `claim` makes one."""

    def __init__(self, path: Path, job: str | None, overwrite: bool) -> None:
        self.path = path
        self._job = job
        self._overwrite = overwrite

    @contextmanager
    def answers(self) -> Iterator[AnswerFile]:
        """The job's log, which stays until `write` succeeds."""
        with closing(AnswerFile(self.path / LOG_FILE, str(self._job))) as log:
            yield log

    def write(self, files: Mapping[str, bytes]) -> None:
        """Everything is staged before anything is replaced, and the result appears last."""
        self.check()
        names = [name for name in FILES if name in files]
        for name in names:
            with self._staged(name).open("wb") as stream:
                stream.write(files[name])
                stream.flush()
                os.fsync(stream.fileno())
        self._move_aside()
        for name in names:
            self._staged(name).replace(self.path / name)
        for path in (*map(self._aside, FILES), self.path / LOG_FILE):
            path.unlink(missing_ok=True)

    def _move_aside(self) -> None:
        """All of the earlier files, or none: Windows cannot move or remove one that a program has open."""
        earlier = [name for name in reversed(FILES) if (self.path / name).is_file()]
        for moved, name in enumerate(earlier):
            try:
                (self.path / name).replace(self._aside(name))
            except OSError as error:
                for other in reversed(earlier[:moved]):
                    self._aside(other).replace(self.path / other)
                for staged in map(self._staged, FILES):
                    staged.unlink(missing_ok=True)
                raise InputError(
                    f'Cannot replace "{self.path / name}": {error.strerror}. If a program has it open, close it and '
                    "try again. The earlier files are unchanged."
                ) from None

    def check(self) -> None:
        """Raise an InputError if writing would destroy something that is not this job's."""
        present = [name for name in reversed(FILES) if (self.path / name).exists()]
        if self._overwrite or not present:
            return
        # A staged result without a final one is left by a job that was killed while it renamed its files.
        marker = self.path / RESULT_FILE if RESULT_FILE in present else self._staged(RESULT_FILE)
        owner = _job_of(marker.read_bytes()) if marker.is_file() else None
        if owner is None or owner != self._job:
            what = "the result of a different job" if owner else f"a {present[0]} that is not this job's"
            raise InputError(
                Message(f'"{self.path}" holds {what}. Choose another folder, or use ', Remedy("overwrite", True), ".")
            )

    def _staged(self, name: str) -> Path:
        return self.path / f".leanfit-{name}"

    def _aside(self, name: str) -> Path:
        return self.path / f".leanfit-old-{name}"


@contextmanager
def claim(path: Path, job: str | None, overwrite: bool = False) -> Iterator[OutputFolder]:
    """Make the folder, and keep other processes out of it. Raises an InputError if the job may not write there."""
    folder, lock = OutputFolder(path, job, overwrite), FileLock(path / LOCK_FILE, timeout=0)
    try:
        folder.check()
        existed = path.exists()
        path.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout:
        raise InputError(f'Another job is running in "{path}". Wait for it, or choose another folder.') from None
    except OSError as error:
        raise InputError(f'Cannot write to the folder "{path}": {error.strerror}. Choose another.') from None
    try:
        yield folder
    finally:
        with suppress(OSError):  # Windows cannot remove a file that is open
            (path / LOCK_FILE).unlink()
        lock.release()
        if not existed:
            with suppress(OSError):  # it goes only if the job left nothing in it
                path.rmdir()


def write_files(path: Path, files: Mapping[str, bytes], overwrite: bool = False) -> None:
    """Save a finished job's files."""
    with claim(path, _job_of(files[RESULT_FILE]), overwrite) as folder:
        folder.write(files)


def _job_of(result: bytes) -> str | None:
    try:
        keys = json.loads(result)
        return _job_key(keys["provenance"]["table_hash"], keys["spec"])
    except (ValueError, KeyError, TypeError):
        return None
