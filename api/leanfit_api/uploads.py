"""A file and its reading options, from a multipart form."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import PureWindowsPath
from typing import Any, BinaryIO

from fastapi import Request
from starlette.datastructures import UploadFile

from leanfit.errors import InputError
from leanfit.spec.reading import LIST_KEYS, ReadOptions
from leanfit.spec.validation import validated

_NAME_CHARACTERS = 200


@dataclass(frozen=True)
class Upload:
    """`file` waits on disk until it is read."""

    file: BinaryIO
    name: str
    fields: dict[str, Any]
    """The form's other fields, without the empty ones."""

    @property
    def options(self) -> ReadOptions:
        return validated(ReadOptions, self.fields)


@asynccontextmanager
async def open_upload(request: Request) -> AsyncIterator[Upload]:
    async with request.form(max_files=1) as form:
        if not isinstance(file := form.get("file"), UploadFile):
            raise InputError('Send the table as a file in the multipart field "file": curl -F file=@data.csv', "file")
        fields = {key: form.getlist(key) if key in LIST_KEYS else value for key, value in form.items() if value}
        del fields["file"]
        name = PureWindowsPath(file.filename or "").name[:_NAME_CHARACTERS]
        yield Upload(file.file, name or "upload", fields)


def form_schema(**fields: Any) -> dict[str, Any]:
    """The OpenAPI content of a form with a file and these fields."""
    file = {"type": "string", "format": "binary", "description": "CSV, Excel, ARFF or Parquet; it may be gzipped."}
    schema = {"type": "object", "required": ["file"], "properties": {"file": file, **fields}}
    return {"multipart/form-data": {"schema": schema, "example": {"file": "force,depth\n12.5,3.1\n14.0,3.6\n"}}}
