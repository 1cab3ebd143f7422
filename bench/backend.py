"""A backend that drives `sluicegate serve --stdio`, checks its events' order, and reads what its processes use."""

import argparse
import inspect
import json
import os
import random
import subprocess
import tempfile
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from queue import SimpleQueue
from typing import Any

RELEASE = Path(os.environ.get("CARGO_TARGET_DIR", Path(__file__).parents[1] / "target")) / "release"
BINARY = os.environ.get("SLUICEGATE_BIN", f"{RELEASE}/sluicegate")
ECHO = {"name": "echo", "effect": "read"}
# Each of its answers holds a new link, which the gate has to remember.
PAGE = {"name": "page", "effect": "read", "untrusted": True, "links": True}
SEND = {"name": "send", "effect": "send", "destinations": "/to"}
# It takes 5 ms, and answers with 20 KB. The peers run any number of calls at once.
FETCH_PAGE = {"name": "fetch_page", "effect": "read", "untrusted": True, "concurrency": 300}
# Reversible, so that no number of them asks.
SAVE = {"name": "save", "effect": "write", "reversible": True}
# What a server keeps started by default.
WARM_WORKERS = 2

Json = dict[str, Any]


def prose_page(number: int) -> str:
    """20,000 characters of an English text's words in a seeded order, with an address and a link."""
    words = (Path(__file__).parents[1] / "LICENSE-APACHE").read_text().split()
    text = " ".join(random.Random(number).choices(words, k=5000))
    return f"From writer{number}@example.test, at https://example.test/{number}: {text}"[:20_000]


PROSE = [prose_page(number) for number in range(20)]


def check(holds: bool, otherwise: object) -> None:
    if not holds:
        raise SystemExit(f"FAILED: {str(otherwise)[:2000]}")


def data_dir() -> tempfile.TemporaryDirectory[str]:
    """Beside the build, because /tmp may be in memory and the journal should be on a disk."""
    RELEASE.parent.mkdir(exist_ok=True)
    return tempfile.TemporaryDirectory(prefix="bench-", dir=RELEASE.parent)


def megabytes(pid: int, field: str = "Pss") -> float:
    lines = Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(f"{field}:")) / 1024


def is_template(pid: int) -> bool:
    with suppress(OSError):
        return Path(f"/proc/{pid}/comm").read_text() == "sluice-template\n"
    return False


def processor_seconds(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def calling(tool: str, calls: int) -> str:
    """A script that makes its calls one after another, and returns how many were answered rightly."""
    call = f"(await tools.{tool}({{ n }})).n"
    return f"let right = 0; for (let n = 0; n < {calls}; n++) right += {call} === n; return right;"


class Backend:
    def __init__(self, process: subprocess.Popen[bytes]) -> None:
        assert process.stdin and process.stdout
        self.pid, self.input, self.output = process.pid, process.stdin, process.stdout
        self.last_seq: Counter[str] = Counter()
        self.with_gaps: set[str] = set()
        self.on_event: Callable[[Json], None] = lambda event: None
        self.on_invoke: Callable[[Json], None] = lambda call: None
        self.questions: deque[Json] = deque()
        self.sent = self.pages = 0
        self.writing = threading.Lock()
        # Answers, each with the time at which it is due.
        self.slow: SimpleQueue[tuple[float, Json]] = SimpleQueue()
        threading.Thread(target=self.answer_slowly, daemon=True).start()

    def answer_slowly(self) -> None:
        while True:
            due, message = self.slow.get()
            time.sleep(max(0, due - time.perf_counter()))
            self.write(message)

    def send(self, method: str, conversation: str, **params: object) -> int:
        self.sent += 1
        self.write({"id": self.sent, "method": method, "params": {"conversationId": conversation, **params}})
        return self.sent

    def response(self) -> tuple[int, Json]:
        """The next response's id and result."""
        while (response := self.receive()) is None:
            pass
        return response

    def question(self) -> Json:
        """The next question, which must come before any response."""
        while not self.questions:
            response = self.receive()
            check(response is None, ("a response came in place of a question", response))
        return self.questions.popleft()

    def receive(self) -> tuple[int, Json] | None:
        """Takes one message: answers a tool's call, checks an event, or gives a response's id and result."""
        line = self.output.readline()
        check(bool(line), "the host exited")
        message = json.loads(line.decode())
        method, params = message.get("method"), message.get("params")
        if method == "tool.invoke":
            self.on_invoke(params)
            answer = params["input"]
            if params["tool"] == "page":
                self.pages += 1
                answer["next"] = f"https://example.test/{self.pages}"
            if params["tool"] == "fetch_page":
                page = {"n": answer["n"], "text": PROSE[answer["page"]] if "page" in answer else "x" * 20_000}
                self.slow.put((time.perf_counter() + 0.005, {"id": message["id"], "result": page}))
            else:
                self.write({"id": message["id"], "result": answer})
        elif method == "tool.undo":
            self.write({"id": message["id"], "result": {}})
        elif method == "event":
            conversation = params["conversationId"]
            step = params["seq"] - self.last_seq[conversation]
            check(step == 1 or (step > 1 and conversation in self.with_gaps), ("an event is out of order", params))
            self.last_seq[conversation] += step
            if params["type"] == "permission.requested":
                self.questions.append(params)
            self.on_event(params)
        elif method is None:
            check("result" in message, message)
            return message["id"], message["result"]
        return None

    def answer(self, question: Json, decision: str, run: int) -> Json:
        """Answers the only question of the request `run`, and gives that request's result."""
        reply = {"permissionId": question["permissionId"], "decision": decision}
        sent = self.send("permission.respond", question["conversationId"], **reply)
        results = dict([self.response(), self.response()])
        check(results.keys() == {sent, run} and results[sent]["applied"], results)
        return results[run]

    def request(self, method: str, conversation: str, **params: object) -> Json:
        sent = self.send(method, conversation, **params)
        answered, result = self.response()
        check(answered == sent, "a response came out of turn")
        return result

    def open(self, conversation: str, tools: Iterable[Json] = (ECHO, PAGE), **settings: object) -> None:
        if settings.get("callEvents") is False:
            self.with_gaps.add(conversation)
        self.request("conversation.open", conversation, tools=list(tools), **settings)

    def timed(self, conversation: str, script: str, expect: object, **params: object) -> float:
        """Milliseconds from the request to its response, which follows the run's last event."""
        began = time.perf_counter()
        result = self.request("run_script", conversation, title="Benchmark", script=script, **params)
        ms = (time.perf_counter() - began) * 1000
        check(result.get("value") == expect, result)
        return ms

    def workers(self) -> list[int]:
        return [pid for pid in self.children() if not is_template(pid)]

    def children(self) -> list[int]:
        """Its workers and templates, those that it has failed to reap included."""
        found = []
        for stat in Path("/proc").glob("[0-9]*/stat"):
            with suppress(OSError):
                if int(stat.read_text().rsplit(")", 1)[1].split()[1]) == self.pid:
                    found.append(int(stat.parent.name))
        return found

    def await_parking(self, seconds: float = 60) -> None:
        """Until the host has no more workers than it keeps warm."""
        deadline = time.monotonic() + seconds
        while (workers := len(self.workers())) > WARM_WORKERS:
            check(time.monotonic() < deadline, f"after {seconds} s the host still has {workers} workers")
            time.sleep(0.1)

    def write(self, message: Json) -> None:
        with self.writing:
            self.input.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
            self.input.flush()


@contextmanager
def host_command(config: str = "") -> Iterator[list[str]]:
    """What starts a host with a new journal. It refuses to run a script unless the whole jail is there."""
    with data_dir() as folder:
        file = Path(folder, "config.toml")
        file.write_text(f"[runtime]\nrequire_jail = true\n{config}")
        yield [BINARY, "serve", "--stdio", "--config", str(file), "--data-dir", f"{folder}/data"]


@contextmanager
def serve(config: str = "") -> Iterator[Backend]:
    with (
        host_command(config) as command,
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process,
    ):
        yield Backend(process)
        # Its last events are read, or a host with waiting runs couldn't finish writing them.
        process.communicate()


def main(*parts: Callable[..., None]) -> None:
    """Runs the parts that the command line names, or all. A part's parameters are options, with their defaults."""
    by_name = {part.__name__: part for part in parts}
    parser = argparse.ArgumentParser()
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(by_name))
    for part in parts:
        for name, param in inspect.signature(part).parameters.items():
            about = f"for {part.__name__}; {param.default} by default"
            parser.add_argument(f"--{name.replace('_', '-')}", type=int, default=param.default, metavar="N", help=about)
    args = vars(parser.parse_intermixed_args())
    check(by_name.keys() >= set(args["parts"]), f"the parts are {', '.join(by_name)}")
    check(all(size > 0 for name, size in args.items() if name != "parts"), "a size must be 1 or more")
    print(f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.2f}")
    for chosen in args["parts"] or by_name:
        print(flush=True)
        by_name[chosen](**{name: args[name] for name in inspect.signature(by_name[chosen]).parameters})
