"""On a server's PYTHONPATH, this moves its clock by the seconds in the file CLOCK_OFFSET."""

import os
import time
from pathlib import Path

_real, _offset = time.time, Path(os.environ["CLOCK_OFFSET"])
time.time = lambda: _real() + float(_offset.read_text())
