"""Records as REST gives them: remedies are keys and values of JSON."""

from functools import partial

from fastapi import Response
from pydantic import BaseModel

from leanfit.spec.messages import as_json, worded

in_json_terms = partial(worded, terms=as_json)


def reply(record: BaseModel, status: int = 200) -> Response:
    return Response(record.model_dump_json(context=in_json_terms), status, media_type="application/json")
