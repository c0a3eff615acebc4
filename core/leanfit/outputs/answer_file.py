"""A job's answers in a file, from which it goes on after Ctrl-C or a kill."""

import struct
import time
import zlib
from pathlib import Path

from leanfit.release import VERSION

MAGIC = b"leanfit answers "
FLUSH_SECONDS = 0.25
_FRAME = struct.Struct("<16sII")
"""A record's key, its answer's length, and the CRC-32 of key and answer. The answer follows."""


class AnswerFile:
    """One line that names the release and the job, then records. Whatever follows a bad record is dropped."""

    def __init__(self, path: Path, job: str) -> None:
        heading = MAGIC + f"{VERSION} {job}\n".encode()
        content = path.read_bytes() if path.exists() else b""
        self._earlier: dict[bytes, memoryview] = {}
        end = self._recover(content, len(heading)) if content.startswith(heading) else 0
        self.ignored = bool(content) and not end
        """Whether the file held the answers of another job or release."""
        self._stream = path.open("ab", buffering=2**20)
        self._stream.truncate(end)
        self._stream.write(b"" if end else heading)
        self._flush()

    @property
    def resumed(self) -> bool:
        return bool(self._earlier)

    def recall(self, key: bytes) -> bytes | None:
        answer = self._earlier.get(key)
        return None if answer is None else bytes(answer)

    def record(self, key: bytes, answer: bytes) -> None:
        self._stream.write(_FRAME.pack(key, len(answer), zlib.crc32(answer, zlib.crc32(key))) + answer)
        if time.monotonic() - self._flushed >= FLUSH_SECONDS:
            self._flush()

    def close(self) -> None:
        self._stream.close()

    def _flush(self) -> None:
        self._stream.flush()
        self._flushed = time.monotonic()

    def _recover(self, content: bytes, start: int) -> int:
        """Take in the records from `start`, and return where the sound ones end."""
        while start + _FRAME.size <= len(content):
            key, length, checksum = _FRAME.unpack_from(content, start)
            answer = memoryview(content)[start + _FRAME.size :][:length]
            if len(answer) < length or zlib.crc32(answer, zlib.crc32(key)) != checksum:
                break
            self._earlier[key] = answer
            start += _FRAME.size + length
        return start
