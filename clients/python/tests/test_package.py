import subprocess
import sys
from pathlib import Path

import sluicegate

ROOT = Path(__file__).resolve().parent.parent


def test_the_types_match_the_schema():
    subprocess.run([sys.executable, ROOT / "generate.py", "--check"], check=True)


def test_the_installed_wheel_is_what_is_tested_and_it_is_typed():
    package = Path(sluicegate.__file__).parent
    assert not package.is_relative_to(ROOT / "src")
    assert (package / "py.typed").is_file()
