"""The query parameters of a paged list."""

from typing import Annotated

from fastapi import Query

Limit = Annotated[int, Query(ge=1, le=1000, description="How many items to return at most.")]
Offset = Annotated[int, Query(ge=0, lt=2**31, description="How many items to skip.")]
