"""Every part of leanfit, timed at every size beside the fastest peer that does the same work."""

import os

from benchmarks.peers import ONE_THREAD

os.environ.update(ONE_THREAD)  # before NumPy loads, so that the peers' CPU time holds no idle threads
