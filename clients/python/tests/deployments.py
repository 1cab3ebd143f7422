"""Hosts that can be taken down and brought back, with the same journal."""

import asyncio
import contextlib
import os
import re
import subprocess

from backend import until

from sluicegate import Sluicegate

TOKEN = "a-token-for-these-tests-only-0123456789"


class Server(contextlib.AsyncExitStack):
    def __init__(self, folder):
        super().__init__()
        self.data_dir, self._address = folder / "data", "127.0.0.1:0"
        self.flags = []

    async def client(self, **options):
        self._gate = await Sluicegate.connect(f"http://{self._address}", token=TOKEN, **options)
        return await self.enter_async_context(self._gate)

    async def up(self, token=TOKEN):
        args = ["serve", "--listen", self._address, "--data-dir", self.data_dir, *self.flags]
        self._child = await asyncio.create_subprocess_exec(
            os.environ["SLUICEGATE_BIN"], *args, stderr=subprocess.PIPE, env={**os.environ, "SLUICEGATE_TOKEN": token}
        )
        self.push_async_callback(self._end, self._child)
        said = ""
        while not (address := re.search(r"Listening on http://(\S+)", said)):
            line = await self._child.stderr.readline()
            assert line, f"It ended before it listened: {said}"
            said += line.decode()
        self._address = address[1]

    async def drain(self):
        """Returns when it says that it waits for a run to end."""
        self._child.terminate()
        assert b"Waiting" in await self._child.stderr.readline()

    async def down(self, signal=None):
        if signal:
            self._child.send_signal(signal)
        await self._child.communicate()
        await until(lambda: not self._gate.connected)

    @staticmethod
    async def _end(child):
        if child.returncode is None:
            child.terminate()
            await child.communicate()


class Spawned(contextlib.AsyncExitStack):
    """The client starts this one itself, through a script that notes its pid and fails while it is meant to be down."""

    def __init__(self, folder):
        super().__init__()
        self.data_dir, self._binary, self._pid, self._held = (folder / name for name in ("data", "host", "pid", "held"))
        self._binary.write_text(
            f'#!/bin/sh\n[ -e "{self._held}" ] && exit 1\necho $$ >"{self._pid}"\nexec "$SLUICEGATE_BIN" "$@"\n'
        )
        self._binary.chmod(0o755)

    async def client(self, **options):
        self._gate = await Sluicegate.start(binary=self._binary, data_dir=self.data_dir, **options)
        return await self.enter_async_context(self._gate)

    async def up(self):
        self._held.unlink(missing_ok=True)

    async def down(self, signal):
        self._held.touch()
        os.kill(int(self._pid.read_text()), signal)
        await until(lambda: not self._gate.connected)
