"""The sizes past which a table is refused, before memory is spent on it."""

from leanfit.errors import LimitError

MAX_BYTES = 512 * 2**20
MAX_CELLS = 50_000_000
MAX_COLUMNS = 65_000
MAX_LINE = 2**23


def check_bytes(size: int, what: str = "The file") -> None:
    if size > MAX_BYTES:
        raise LimitError(f"{what} is over the limit of {MAX_BYTES / 2**20:g} MB. Use fewer rows or columns.")


def check_shape(rows: int, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise LimitError(f"The table has {columns:,} columns, over the limit of {MAX_COLUMNS:,}. Use fewer.")
    if (cells := rows * columns) > MAX_CELLS:
        raise LimitError(f"The table has {cells:,} cells, over the limit of {MAX_CELLS:,}. Use fewer rows or columns.")
