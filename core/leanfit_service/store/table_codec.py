"""A table as bytes: its description in msgpack, then its arrays. Only the listed types are ever built from them."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any

import msgpack
import numpy as np

from leanfit.spec.messages import Message, Remedy
from leanfit.spec.reading import ReadOptions
from leanfit.table import Column, Notation, OddCell, Table

PIECE_BYTES = 2**20
_FIELDS = {kind: dataclasses.fields(kind) for kind in (Table, Column, Notation, Remedy)}
_TYPES: dict[str, Any] = {kind.__name__: kind for kind in (*_FIELDS, ReadOptions, OddCell, Message, int)}


def encode_table(table: Table) -> Iterator[bytes]:
    """The first piece is the description."""
    arrays: list[Any] = []
    size = 0

    def tagged(value: Any) -> Any:
        """A list for a tuple, and for anything else a map whose key "" has its type, with its arguments."""
        nonlocal size
        if type(value) is tuple:
            return list(value)
        if isinstance(value, np.ndarray):
            arrays.append(value)
            size += value.nbytes
            return {"": ["array", value.dtype.str, len(value), size - value.nbytes]}
        if isinstance(value, np.generic):
            return value.item()
        if isinstance(value, Message):
            return {"": ["Message", *value.parts]}
        if isinstance(value, OddCell):
            return {"": ["OddCell", *value]}
        if isinstance(value, ReadOptions):
            return {"": "ReadOptions"} | value.model_dump(exclude_unset=True)
        if isinstance(value, int):  # of over 64 bits
            return {"": ["int", str(value)]}
        given = ((field, getattr(value, field.name)) for field in _FIELDS[type(value)])
        return {"": type(value).__name__} | {field.name: own for field, own in given if own is not field.default}

    yield msgpack.packb(table, default=tagged, strict_types=True, unicode_errors="surrogatepass")
    piece = bytearray()
    for array in arrays:
        piece += array.tobytes()
        if len(piece) >= PIECE_BYTES or array is arrays[-1]:
            yield bytes(piece)
            piece.clear()


def decode_table(pieces: Sequence[bytes]) -> Table:
    cells = bytearray().join(pieces[1:])

    def built(keys: dict[str, Any]) -> Any:
        if isinstance(tag := keys.pop(""), str):
            return _TYPES[tag](**keys)
        return np.frombuffer(cells, *tag[1:]) if tag[0] == "array" else _TYPES[tag[0]](*tag[1:])

    table: Table = msgpack.unpackb(pieces[0], object_hook=built, use_list=False, unicode_errors="surrogatepass")
    return table
