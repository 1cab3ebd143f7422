"""The host's program, which a platform wheel holds."""

import os
import signal
import sys
from pathlib import Path

BUNDLED = Path(__file__).parent / "_host/bin/sluicegate"


def find() -> str:
    return os.environ.get("SLUICEGATE_BIN") or (str(BUNDLED) if BUNDLED.is_file() else "sluicegate")


def main() -> None:
    """The `sluicegate` command of a platform wheel."""
    # Python ignores these two, and a program that replaces it would inherit that.
    for ignored in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored, signal.SIG_DFL)
    os.execv(BUNDLED, ["sluicegate", *sys.argv[1:]])
