"""The query parameters of a list."""

from typing import Annotated

from fastapi import Query

Limit = Annotated[int, Query(ge=1, le=1000, description="How many items to return at most.")]
Offset = Annotated[int, Query(ge=0, lt=2**31, description="How many items to skip.")]
Words = Annotated[str, Query(max_length=1000, description="Only the items that have all these words.")]
Owner = Annotated[str, Query(description="Only this user's items.")]
