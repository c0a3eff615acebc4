"""What a failed job's status says."""

from leanfit.errors import LeanfitError
from leanfit.spec.messages import as_json, message_of, worded


def describe_failure(error: BaseException) -> str:
    if isinstance(error, LeanfitError):
        return worded(message_of(error), as_json)
    if isinstance(error, MemoryError):
        return "The job ran out of memory. Use fewer rows or columns, or a machine with more."
    return f"The job met an unexpected error: {type(error).__name__}: {error}"
