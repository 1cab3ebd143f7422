"""Times Sluicegate beside its peers, and checks every answer. docs/performance.md gives the method."""

import json
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from statistics import median

from backend import ECHO, PAGE, RELEASE, SEND, Backend, Json, calling, check, data_dir, main, megabytes, serve

HERE = Path(__file__).parent
WORKLOADS: dict[str, Json] = json.loads((HERE / "workloads.json").read_text())
PAUSE, WARM_UP = 0.05, 3
NODE = ["node", "--no-node-snapshot", str(HERE / "peers.js")]
PEERS = {
    "isolated-vm": [*NODE, "isolatedVm"],
    "Cloudflare Code Mode": [*NODE, "cloudflare"],
    "A Node process a run": [*NODE, "nodeProcess"],
    "Monty": [sys.executable, str(HERE / "monty.py")],
}
IN_HOST, OVER_STDIO, FLOOR = "Sluicegate, Rust tool", "Sluicegate, tool over stdio", "Floor: bare socket"
SENDING = "await tools.send({ to: 'kim@example.test' });"

Driver = Callable[[Json], float]


@contextmanager
def driver(command: list[str], answers: bool = True) -> Iterator[Driver]:
    """A program that runs each workload that it is sent, and times it by its own clock."""
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:

        def run(workload: Json) -> float:
            assert process.stdin and process.stdout
            print(json.dumps(workload), file=process.stdin, flush=True)
            line = process.stdout.readline()
            check(bool(line), f"{command} exited")
            result = json.loads(line)
            check(not answers or result.get("value") == workload["expect"], f"{command} gave {result}")
            return float(result["ms"])

        yield run


def medians(runs: int, contenders: dict[str, Callable[[], float]]) -> dict[str, float]:
    """They take turns, so that a slow spell of the machine falls on all alike."""
    times: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(WARM_UP + runs):
        for name, run in contenders.items():
            time.sleep(PAUSE)
            times[name].append(run())
    return {name: median(taken[WARM_UP:]) for name, taken in times.items()}


def peers() -> None:
    """The three workloads, beside the peers."""
    with ExitStack() as stack:
        backend, folder = stack.enter_context(serve()), stack.enter_context(data_dir())
        backend.open("bench")
        ours = f"{RELEASE}/sluicegate-bench"
        drivers: dict[str, Driver] = {
            IN_HOST: stack.enter_context(driver([ours, "host", folder])),
            OVER_STDIO: lambda workload: backend.timed("bench", workload["js"], workload["expect"]),
            **{name: stack.enter_context(driver(command)) for name, command in PEERS.items()},
            FLOOR: stack.enter_context(driver([ours, "floor"], answers=False)),
        }
        columns = [
            medians(workload["runs"], {name: partial(run, workload) for name, run in drivers.items()})
            for workload in WORKLOADS.values()
        ]
    header = "".join(f"{name:>10}" for name in WORKLOADS)
    print(f"{'Median ms':44}{header}")
    for name in drivers:
        print(f"{name:44}" + "".join(f"{column[name]:10.2f}" for column in columns))
    for own in IN_HOST, OVER_STDIO:
        print(f"\n{'Times faster: ' + own:44}{header}")
        for name in PEERS:
            print(f"{'  than ' + name:44}" + "".join(f"{column[name] / column[own]:10.2f}" for column in columns))


def cold() -> None:
    """What the pool can't hide."""

    def new_host() -> float:
        began = time.perf_counter()
        with serve() as backend:
            backend.open("bench")
            backend.timed("bench", "return 1;", 1)
            return (time.perf_counter() - began) * 1000

    with serve("warm_workers = 0") as unpooled:
        unpooled.open("bench")
        no_pool = partial(unpooled.timed, "bench", "return 1;", 1)
        for name, ms in medians(15, {"A new host and journal": new_host, "No warm worker": no_pool}).items():
            print(f"{name}, to the first result: {ms:.1f} ms")

    runs, at_once = 1000, 8
    with serve() as backend:
        backend.open("bench")
        began = time.perf_counter()
        for sent in range(runs + at_once):
            if sent >= at_once:
                _, result = backend.response()
                check(result.get("value") == 1, result)
            if sent < runs:
                backend.send("run_script", "bench", title="Benchmark", script="return 1;")
        print(f"Saturated, {at_once} at once: {runs / (time.perf_counter() - began):.0f} runs a second")


def history() -> None:
    """Whether a call slows as its conversation grows."""

    def run(backend: Backend, tool: str, calls: int) -> float:
        return backend.timed("bench", calling(tool, calls), calls, calls=calls)

    with serve() as new, serve() as old:
        new.open("bench")
        old.open("bench")
        for _ in range(100):
            run(old, "page", 2000)
        for tool in "echo", "page":
            ms = medians(15, {"new": partial(run, new, tool, 300), "old": partial(run, old, tool, 300)})
            first, later = ms["new"] / 0.3, ms["old"] / 0.3
            print(f"A call of {tool}: {first:.0f} µs at first, {later:.0f} µs after 200,000 ({later / first - 1:+.0%})")


def memory() -> None:
    """Proportional set size, at rest after one run."""
    with serve() as backend:
        backend.open("bench")
        backend.timed("bench", "return 1;", 1)
        time.sleep(1)
        worker = max(megabytes(pid) for pid in backend.workers())
        print(f"Idle: the host {megabytes(backend.pid):.1f} MB, a warm worker {worker:.1f} MB")


def recording(recordings: int = 45) -> None:
    """What `durable` adds to `calls300`. Only a change makes a run write its record, so that is timed too."""
    workload = WORKLOADS["calls300"]
    scripts = {
        "calls300": workload["js"],
        "calls300, then a send": workload["js"].replace("return", f"{SENDING} return"),
    }
    with serve() as backend:

        def run(conversation: str, script: str) -> float:
            backend.request("turn.start", conversation, message="Again")
            return backend.timed(conversation, script, workload["expect"])

        for conversation in "plain", "durable":
            backend.open(conversation, (ECHO, SEND), mode="auto", durable=conversation == "durable")
        for name, script in scripts.items():
            ms = medians(recordings, {way: partial(run, way, script) for way in ("plain", "durable")})
            plain, durable = ms["plain"], ms["durable"]
            print(f"{name}: {plain:.1f} ms, and {durable:.1f} ms with durable ({durable / plain - 1:+.0%})")


def replay(calls: int = 2000, replays: int = 7) -> None:
    """From the yes to a parked run until its tool is invoked: a new worker, the record read and replayed, a commit."""
    with serve(f"[limits]\nmax_calls = {calls + 1}") as backend:
        invoked: list[float] = []

        def run(recorded: int) -> float:
            script = calling("echo", recorded).replace("return", f"{SENDING} return")
            backend.request("turn.start", "bench", message="Again")
            request = backend.send("run_script", "bench", title="Benchmark", script=script, calls=recorded + 1)
            question = backend.question()
            # The pool is given time to replace the worker that the run took.
            time.sleep(1)
            backend.await_parking()
            invoked.clear()
            began = time.perf_counter()
            result = backend.answer(question, "allow", request)
            check(result.get("value") == recorded and len(invoked) == 1, (len(invoked), result))
            return (invoked[0] - began) * 1000

        backend.on_invoke = lambda call: invoked.append(time.perf_counter())
        backend.open("bench", (ECHO, SEND), durable=True)
        for recorded in 0, calls:
            times = [run(recorded) for _ in range(replays)]
            print(f"Waking a parked run of {recorded} calls: {median(times):.1f} ms, at worst {max(times):.1f} ms")


def plan(rows: int = 300, plans: int = 15) -> None:
    """From `run_script` until its first question, with a plan and without."""
    send = "tools.send({ to: `p${n}@example.test`, body: `Hello, number ${n}.` })"
    scripts = {
        "in a loop": f"for (let n = 0; n < {rows}; n++) await {send};",
        "each after a read": f"for (let n = 0; n < {rows}; n++) {{ await tools.page({{ n }}); await {send}; }}",
        "all at once": f"await Promise.all(Array.from({{ length: {rows} }}, (_, n) => {send}));",
    }
    # Nothing is sent, but past `refuse_sends` the plan would end.
    with serve(f"[limits]\nmax_calls = {2 * rows}\n[gate.patterns]\nrefuse_sends = {max(500, rows + 1)}") as backend:

        def run(script: str, has_plan: bool) -> float:
            conversation = f"c{backend.sent}"
            backend.open(conversation, (PAGE, SEND), plans=has_plan)
            began = time.perf_counter()
            request = backend.send("run_script", conversation, title="Benchmark", script=script, calls=2 * rows)
            question = backend.question()
            ms = (time.perf_counter() - began) * 1000
            shown = question.get("plan", {})
            check((shown.get("rows"), shown.get("complete")) == (rows, True) if has_plan else not shown, question)
            stop = backend.send("run.stop", conversation, runId=question["script"]["runId"])
            check({backend.response()[0], backend.response()[0]} == {request, stop}, "a response came out of turn")
            return ms

        for name, script in scripts.items():
            ms = medians(plans, {"without": partial(run, script, False), "with": partial(run, script, True)})
            without, planned = ms["without"], ms["with"]
            print(
                f"{rows} sends {name}: asked after {without:.1f} ms, and {planned - without:.1f} ms later with a plan"
            )


if __name__ == "__main__":
    main(peers, cold, history, memory, recording, replay, plan)
