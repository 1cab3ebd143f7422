"""Tells the host which files this interpreter needs. It runs once, outside the jail, and never sees a script."""

import contextlib
import importlib
import json
import os
import sys
import warnings
import zoneinfo

# Each loads a shared library of the system's, which the jail must then let it open.
WITH_LIBRARIES = [
    "_bz2", "_ctypes", "_decimal", "_hashlib", "_lzma", "_sqlite3", "binascii", "math", "pyexpat", "zlib",
]


def mapped_files() -> set[str]:
    with open("/proc/self/maps", encoding="utf-8") as maps:
        paths = {line.split(maxsplit=5)[-1].strip() for line in maps}
    return {path for path in paths if path.startswith("/") and ".so" in os.path.basename(path)}


warnings.simplefilter("ignore")
for name in WITH_LIBRARIES:
    with contextlib.suppress(ImportError):
        importlib.import_module(name)

executable = os.path.realpath(sys.executable)
# Some builds, such as conda's, keep their time zones beside the standard library.
folders = [folder for folder in (*sys.path, *zoneinfo.TZPATH) if os.path.isdir(folder)]
json.dump({"executable": executable, "libraries": sorted(mapped_files()), "folders": folders}, sys.stdout)
