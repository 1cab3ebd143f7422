"""Tests run against the package as a user gets it: a wheel, built from the source archive and installed."""

import asyncio
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent


def pytest_configure(config):
    binary = Path(os.environ.get("SLUICEGATE_BIN") or ROOT / "../../target/debug/sluicegate").resolve()
    if not binary.is_file():
        raise pytest.UsageError(f"There is no {binary}. Build it, or set SLUICEGATE_BIN.")
    os.environ["SLUICEGATE_BIN"] = str(binary)

    scratch = tempfile.TemporaryDirectory(prefix="sluicegate-client-")
    config.add_cleanup(scratch.cleanup)
    site = Path(scratch.name, "site")
    build = [sys.executable, "-m", "build", "--quiet", "--no-isolation", "--outdir", scratch.name, ROOT]
    subprocess.run(build, check=True)
    (wheel,) = Path(scratch.name).glob("*.whl")
    install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-index", "--no-deps", "--target", site, wheel]
    subprocess.run(install, check=True)
    sys.path.insert(0, str(site))


@pytest.fixture
async def server(tmp_path):
    """A listening host: its URL, its token and its process."""
    token = "a-token-for-these-tests-only-0123456789"
    args = ["serve", "--listen", "127.0.0.1:0", "--data-dir", tmp_path / "served"]
    child = await asyncio.create_subprocess_exec(
        os.environ["SLUICEGATE_BIN"], *args, stderr=subprocess.PIPE, env={**os.environ, "SLUICEGATE_TOKEN": token}
    )
    try:
        said = ""
        while not (address := re.search(r"Listening on (\S+)", said)):
            line = await child.stderr.readline()
            assert line, f"It ended before it listened: {said}"
            said += line.decode()
        yield address[1], token, child
    finally:
        if child.returncode is None:
            child.terminate()
        await child.communicate()


@pytest.fixture
async def started(tmp_path):
    from sluicegate import Sluicegate

    async with await Sluicegate.start(data_dir=tmp_path / "data") as gate:
        yield gate


@pytest.fixture
async def connected(server):
    from sluicegate import Sluicegate

    url, token, _ = server
    async with await Sluicegate.connect(url, token=token) as gate:
        yield gate


@pytest.fixture(params=["started", "connected"])
def gate(request):
    return request.getfixturevalue(request.param)
