"""Each feature through the command, Python and REST, on a small and a large synthetic table."""

import benchmarks.allround  # noqa: F401  (it holds BLAS to one thread, before NumPy loads)
