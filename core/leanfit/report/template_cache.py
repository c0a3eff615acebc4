"""Compiled templates, kept in the user's cache folder: compiling the report's takes ten times as long as filling it."""

from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

import platformdirs
from jinja2.bccache import Bucket, FileSystemBytecodeCache

from leanfit.release import VERSION


class TemplateCache(FileSystemBytecodeCache):
    """Jinja notices a change in a template or in Python. Where the folder cannot be used, it compiles each time."""

    def __init__(self) -> None:
        super().__init__(str(platformdirs.user_cache_path("leanfit") / f"templates-{VERSION}-{version('jinja2')}"))

    def load_bytecode(self, bucket: Bucket) -> None:
        try:
            super().load_bytecode(bucket)
        except Exception:  # a damaged file can raise nearly anything
            bucket.reset()

    def dump_bytecode(self, bucket: Bucket) -> None:
        with suppress(OSError):
            Path(self.directory).mkdir(parents=True, exist_ok=True)
            super().dump_bytecode(bucket)
