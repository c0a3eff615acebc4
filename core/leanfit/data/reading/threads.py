"""The threads that share the reading of a large file."""

from concurrent.futures import ThreadPoolExecutor

from leanfit.cores import usable_cores

_MOST_THREADS = 8


def reading_threads() -> ThreadPoolExecutor:
    """Arrow's own count of cores would obey OMP_NUM_THREADS, which the command sets to 1."""
    return ThreadPoolExecutor(min(usable_cores(), _MOST_THREADS))
