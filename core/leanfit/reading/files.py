"""A file's bytes, and the format that they are in. A file's name plays no part."""

import gzip
import io
import zlib
from pathlib import Path

from leanfit.errors import InputError
from leanfit.reading import limits
from leanfit.reading.raw_table import RawTable, ReadRequest
from leanfit.reading.text import read_text
from leanfit.spec.messages import Message, Remedy

_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_CHUNK = 2**23


def load_bytes(path: Path) -> bytes:
    """The content of a file or a pipe."""
    try:
        limits.check_bytes(path.stat().st_size)
        with path.open("rb") as stream:
            return stream.read() if path.is_file() else stream.read(limits.MAX_BYTES + 1)
    except FileNotFoundError:
        raise InputError(f'There is no file "{path}".') from None
    except OSError as error:
        raise InputError(f'Cannot read "{path}": {error.strerror}.') from None


def read_file(data: bytes, request: ReadRequest) -> RawTable:
    limits.check_bytes(len(data))
    if data.startswith(b"\x1f\x8b"):
        data = _unpack(data)
    if data.startswith(_WORKBOOKS):
        from leanfit.reading.workbook import read_workbook

        return read_workbook(data, request)
    if request.options.sheet is not None and not request.like:
        raise InputError(Message("The file is not a workbook. Leave out ", Remedy("sheet"), "."), "sheet")
    # A text file may well begin with a column named PAR1.
    if data.startswith(b"PAR1") and (data.endswith(b"PAR1") or data[4:5] == b"\x15"):
        from leanfit.reading.parquet import read_parquet

        return read_parquet(data, request)
    return read_text(data, request)


def _unpack(data: bytes) -> bytes:
    unpacked = io.BytesIO()
    try:
        with gzip.open(io.BytesIO(data)) as stream:
            while chunk := stream.read(_CHUNK):
                limits.check_bytes(unpacked.tell() + len(chunk), "Unpacked, the file")
                unpacked.write(chunk)
    except (OSError, EOFError, zlib.error):
        raise InputError("The gzip file is damaged or cut short. Copy or compress it again.") from None
    return unpacked.getvalue()
