"""``python scripts/speed [SECTION...] --out DIR``"""

import sys
from pathlib import Path

# Python put this folder on the path; its parent makes it the package `speed`.
sys.path[0] = str(Path(__file__).absolute().parents[1])

from speed.command import app  # noqa: E402

app(prog_name="python scripts/speed")
