"""With this folder on PYTHONPATH, a process and all that it starts are paced."""

import os
from pathlib import Path

from benchmarks.cluster.paced import slow_down

slow_down(Path(os.environ["PACE_FILE"]))
