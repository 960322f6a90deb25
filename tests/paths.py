"""Where the tests find the sources and the build."""

import os
from pathlib import Path

REPO = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("BUILD_DIR") or REPO / "build").resolve()
