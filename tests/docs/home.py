"""A new user's home folder and terminal. Nothing else can be written to, and the network is a loopback of its own."""

import os
import re
import signal
import sys
from collections.abc import Iterable
from pathlib import Path

import pexpect

from manual import ROOT

BINARY = Path(os.environ.get("SLUICEGATE_BIN") or ROOT / "target/debug/sluicegate").resolve()
CLIENT = ROOT / "clients/typescript"
COMMANDS = {
    ".sh": "bash -euo pipefail main.sh",
    ".py": f"'{sys.executable}' main.py",
    ".js": "node main.js",
    ".ts": "tsc --strict --skipLibCheck --module nodenext --target es2022 --types node main.ts && node main.js",
}


class Home:
    def __init__(self, scratch: Path) -> None:
        self.scratch = scratch
        self.path = scratch / "you"
        self.project = self.path / "project"
        for folder in self.project, self.path / "node_modules", scratch / "bin", scratch / "tmp":
            folder.mkdir(parents=True)
        (scratch / "bin/sluicegate").symlink_to(BINARY)
        (scratch / "node_modules").symlink_to(CLIENT / "node_modules")
        (self.path / "node_modules/sluicegate").symlink_to(CLIENT)
        self.write("package.json", '{ "type": "module" }')

    def write(self, name: str, text: str) -> None:
        (self.project / name).write_text(text.replace("/home/you", str(self.path)), "utf-8")

    def run(self, suffix: str, program: str, answers: Iterable[str]) -> str:
        """Gives what the program showed. Questions get `answers`, then the first choice; a server gets Ctrl-C."""
        self.write(f"main{suffix}", program)
        jail = ["--ro-bind", "/", "/", "--dev", "/dev", "--bind", str(self.scratch), str(self.scratch)]
        arguments = [*jail, "--unshare-net", "--die-with-parent", "sh", "-c", COMMANDS[suffix]]
        typed, shown = iter(answers), ""
        with pexpect.spawn(
            "bwrap",
            arguments,
            cwd=str(self.project),
            env=self._environment(),
            encoding="utf-8",
            dimensions=(50, 120),
            timeout=300,
            # So that Ctrl-C ends only a program that listens for it.
            preexec_fn=_ignore_interrupts,
        ) as terminal:
            while (seen := terminal.expect([pexpect.EOF, r"Allow\? \[(\w)[\w/]*\] ", "Listening on"])) != 0:
                assert isinstance(terminal.match, re.Match)
                shown += f"{terminal.before}{terminal.after}"
                if seen == 1:
                    terminal.sendline(next(typed, terminal.match[1]))
                else:
                    terminal.sendintr()
            shown = re.sub(r"\x1b\[[\d;?]*[A-Za-z]|\r", "", f"{shown}{terminal.before}")
            assert terminal.wait() == 0, shown
        return shown.replace(str(self.path), "/home/you")

    def _environment(self) -> dict[str, str]:
        return {
            "HOME": str(self.path),
            "LANG": "C.UTF-8",
            "PATH": f"{self.scratch}/bin:{CLIENT}/node_modules/.bin:{os.environ['PATH']}",
            "PYTHON": sys.executable,
            "REPOSITORY": str(ROOT),
            "TERM": "xterm",
            "TMPDIR": str(self.scratch / "tmp"),
        }


def _ignore_interrupts() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
