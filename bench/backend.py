"""A backend that drives `sluicegate serve --stdio`, checks its events' order, and reads what its processes use."""

import json
import os
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

RELEASE = Path(os.environ.get("CARGO_TARGET_DIR", Path(__file__).parents[1] / "target")) / "release"
ECHO = {"name": "echo", "effect": "read"}
# Each of its answers holds a new link, which the gate has to remember.
PAGE = {"name": "page", "effect": "read", "untrusted": True, "links": True}

Json = dict[str, Any]


def check(holds: bool, otherwise: object) -> None:
    if not holds:
        raise SystemExit(f"FAILED: {str(otherwise)[:2000]}")


def data_dir() -> tempfile.TemporaryDirectory[str]:
    """Beside the build, because /tmp may be in memory and the journal should be on a disk."""
    return tempfile.TemporaryDirectory(prefix="bench-", dir=RELEASE.parent)


def megabytes(pid: int, field: str = "Pss") -> float:
    lines = Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(f"{field}:")) / 1024


def calling(tool: str, calls: int) -> str:
    """A script that makes its calls one after another, and returns how many were answered rightly."""
    call = f"(await tools.{tool}({{ n }})).n"
    return f"let right = 0; for (let n = 0; n < {calls}; n++) right += {call} === n; return right;"


class Backend:
    def __init__(self, process: subprocess.Popen[bytes]) -> None:
        assert process.stdin and process.stdout
        self.pid, self.input, self.output = process.pid, process.stdin, process.stdout
        self.last_seq: Counter[str] = Counter()
        self.on_event: Callable[[Json], None] = lambda event: None
        self.sent = self.pages = 0

    def send(self, method: str, conversation: str, **params: object) -> int:
        self.sent += 1
        self.write({"id": self.sent, "method": method, "params": {"conversationId": conversation, **params}})
        return self.sent

    def response(self) -> tuple[int, Json]:
        """The next response's id and result. Tools are answered and events are checked meanwhile."""
        while True:
            line = self.output.readline()
            check(bool(line), "the host exited")
            message = json.loads(line.decode())
            method, params = message.get("method"), message.get("params")
            if method == "tool.invoke":
                answer = params["input"]
                if params["tool"] == "page":
                    self.pages += 1
                    answer["next"] = f"https://example.test/{self.pages}"
                self.write({"id": message["id"], "result": answer})
            elif method == "event":
                self.last_seq[params["conversationId"]] += 1
                check(params["seq"] == self.last_seq[params["conversationId"]], ("an event is out of order", params))
                self.on_event(params)
            elif method is None:
                check("result" in message, message)
                return message["id"], message["result"]

    def request(self, method: str, conversation: str, **params: object) -> Json:
        sent = self.send(method, conversation, **params)
        answered, result = self.response()
        check(answered == sent, "a response came out of turn")
        return result

    def open(self, conversation: str, tools: Iterable[Json] = (ECHO, PAGE)) -> None:
        self.request("conversation.open", conversation, tools=list(tools))

    def timed(self, conversation: str, script: str, expect: object, **params: object) -> float:
        """Milliseconds from the request to its response, which follows the run's last event."""
        began = time.perf_counter()
        result = self.request("run_script", conversation, title="Benchmark", script=script, **params)
        ms = (time.perf_counter() - began) * 1000
        check(result.get("value") == expect, result)
        return ms

    def workers(self) -> list[int]:
        """The host's children, those that it has failed to reap included."""
        found = []
        for stat in Path("/proc").glob("[0-9]*/stat"):
            with suppress(OSError):
                if int(stat.read_text().rsplit(")", 1)[1].split()[1]) == self.pid:
                    found.append(int(stat.parent.name))
        return found

    def write(self, message: Json) -> None:
        self.input.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        self.input.flush()


@contextmanager
def serve(config: str = "") -> Iterator[Backend]:
    """A host with a new journal. It refuses to run a script unless the whole jail is there."""
    with data_dir() as folder:
        file = Path(folder, "config.toml")
        file.write_text(f"[runtime]\nrequire_jail = true\n{config}")
        command = [f"{RELEASE}/sluicegate", "serve", "--stdio", "--config", str(file), "--data-dir", f"{folder}/data"]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
            yield Backend(process)
