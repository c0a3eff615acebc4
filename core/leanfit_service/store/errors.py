"""What the store's queries raise."""

from leanfit.errors import InputError, LeanfitError


class StoreError(LeanfitError):
    """The database is away, busy or full. The transaction was rolled back or is whole, and may be tried again."""


class DiskFullError(StoreError):
    """The database answers, but can store no more."""


class NotFoundError(InputError):
    """No data set, job or file has that name."""


class ForbiddenError(InputError):
    """The user may know of the thing, but not do this to it."""


class ConflictError(InputError):
    """The data set or job is not in a state that allows this."""


class LeaseLostError(LeanfitError):
    """The job was cancelled or deleted, or another coordinator has it. Nothing was written."""
