"""Times Sluicegate beside its peers, and checks every answer. docs/reference/performance.md gives the method."""

import json
import math
import os
import random
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from statistics import median

from backend import (
    BINARY,
    ECHO,
    FETCH_PAGE,
    PAGE,
    PROSE,
    RELEASE,
    SAVE,
    SEND,
    Backend,
    Json,
    calling,
    check,
    data_dir,
    host_command,
    is_template,
    main,
    megabytes,
    serve,
)
from bulk import bulk
from database import database
from operations import lists, loading

HERE = Path(__file__).parent
WORKLOADS: dict[str, Json] = json.loads((HERE / "workloads.json").read_text())
PAUSE, WARM_UP = 0.05, 3
NODE = ["node", "--no-node-snapshot", str(HERE / "peers.js")]
OURS = str(Path(BINARY).with_name("sluicegate-bench"))
# No peer sends an event for each call.
OPEN: Json = {"tools": [ECHO, FETCH_PAGE, SAVE], "profile": "standard", "callEvents": False}
IN_HOST, PYTHON_BACKEND = "Sluicegate, Rust tool", "Sluicegate, Python backend"
NODE_BACKEND, PYTHON_SCRIPT = "Sluicegate, Node backend", "Sluicegate, Python script"
ISOLATED_VM, CLOUDFLARE, NODE_PROCESS, MONTY = "isolated-vm", "Cloudflare Code Mode", "A Node process a run", "Monty"
FLOOR = "Floor: bare socket"
OWN = [IN_HOST, PYTHON_BACKEND, NODE_BACKEND, PYTHON_SCRIPT]
PEERS = {
    ISOLATED_VM: [*NODE, "isolatedVm"],
    CLOUDFLARE: [*NODE, "cloudflare"],
    NODE_PROCESS: [*NODE, "nodeProcess"],
    MONTY: [sys.executable, str(HERE / "monty.py")],
}
# The most that the Node backend should take, as a share of a peer's time.
TARGETS = {
    "realistic": (CLOUDFLARE, 1.5),
    "calls300": (CLOUDFLARE, 1.6),
    "compute": (ISOLATED_VM, 1.1),
    "empty": (ISOLATED_VM, 0.75),
}
# The key of a workload's script, for those that don't run its "js".
LANGUAGES = {PYTHON_SCRIPT: "py", MONTY: "monty"}
QUERY = "return (await tools.echo({ n: 1 }, { ref: true })).jq('.n');"
SENDING = "await tools.send({ to: 'kim@example.test' });"

# Gives the milliseconds of one run of a workload. With "repeat", that is the mean of so many, back to back.
Driver = Callable[[Json], float]


@contextmanager
def driver(command: list[str], language: str = "js", answers: bool = True) -> Iterator[Driver]:
    """A program that reads `{script, repeat}` lines, and prints `{ms, values}` for each, timed by its own clock."""
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:

        def run(workload: Json) -> float:
            assert process.stdin and process.stdout
            repeat: int = workload.get("repeat", 1)
            request = {"script": workload[language], "repeat": repeat, "calls": workload.get("calls")}
            request["language"] = "py" if language == "py" else None
            print(json.dumps(request), file=process.stdin, flush=True)
            line = process.stdout.readline()
            check(bool(line), f"{command} exited")
            result = json.loads(line)
            check(not answers or result["values"] == [workload["expect"]] * repeat, f"{command} gave {result}")
            return float(result["ms"]) / repeat

        yield run


@contextmanager
def python_backend(config: str) -> Iterator[Driver]:
    with serve(config) as backend:

        def run(workload: Json) -> float:
            repeat: int = workload.get("repeat", 1)
            backend.request("turn.start", "bench", message="Again")
            began = time.perf_counter()
            for _ in range(repeat):
                backend.timed("bench", workload["js"], workload["expect"])
            return (time.perf_counter() - began) * 1000 / repeat

        backend.open("bench", **OPEN)
        yield run


def start(stack: ExitStack, name: str, config: str = "") -> Driver:
    prose = RELEASE.parent / "bench-prose.json"
    if "BENCH_PROSE" not in os.environ:
        prose.write_text(json.dumps(PROSE))
        os.environ["BENCH_PROSE"] = str(prose)
    if name == PYTHON_BACKEND:
        return stack.enter_context(python_backend(config))
    if name == NODE_BACKEND:
        command = [*NODE, "sluicegate", json.dumps(OPEN), *stack.enter_context(host_command(config))]
    elif name in OWN:
        command = [OURS, "host", stack.enter_context(data_dir()), config]
    else:
        command = [OURS, "floor"] if name == FLOOR else PEERS[name]
    return stack.enter_context(driver(command, LANGUAGES.get(name, "js"), answers=name != FLOOR))


def takes_part(name: str, workload: Json) -> bool:
    if name == NODE_PROCESS and "repeat" in workload:
        # It would take minutes, and it keeps nothing warm that could run out.
        return False
    return LANGUAGES.get(name, "js") in workload and (name != FLOOR or "py" in workload)


def medians(runs: int, contenders: dict[str, Callable[[], float]]) -> dict[str, float]:
    """They take turns, so that a slow spell of the machine falls on all alike."""
    times: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(WARM_UP + runs):
        for name, run in contenders.items():
            time.sleep(PAUSE)
            times[name].append(run())
    return {name: median(taken[WARM_UP:]) for name, taken in times.items()}


def peers(most_runs: int = 60) -> None:
    """Every workload, beside the peers."""
    with ExitStack() as stack:
        drivers = {name: start(stack, name) for name in [*OWN, *PEERS, FLOOR]}
        columns = [
            medians(
                min(workload["runs"], most_runs),
                {name: partial(run, workload) for name, run in drivers.items() if takes_part(name, workload)},
            )
            for workload in WORKLOADS.values()
        ]

    def row(title: str, cells: list[float]) -> None:
        print(f"{title:48}" + "".join(f"{'-':>10}" if math.isnan(cell) else f"{cell:10.2f}" for cell in cells))

    header = "".join(f"{name:>10}" for name in WORKLOADS)
    print(f"{'Median ms for one run':48}{header}")
    for name in drivers:
        row(name, [column.get(name, math.nan) for column in columns])
    for own in OWN:
        print(f"\n{own + ', as a share of':48}{header}")
        for name in PEERS:
            row(f"  {name}", [column.get(own, math.nan) / column.get(name, math.nan) for column in columns])
    print()
    by_workload = dict(zip(WORKLOADS, columns, strict=True))
    for workload, (peer, most) in TARGETS.items():
        ratio = by_workload[workload][NODE_BACKEND] / by_workload[workload][peer]
        verdict = "missed" if ratio > most else "met"
        print(f"{workload}: {ratio:.2f} of {peer}'s time. The target of {most} is {verdict}.")


def paired(pairs: int = 200) -> None:
    """`compute` beside each V8 peer. The two runs of a pair are next to each other, in a random order."""
    workload, chance = WORKLOADS["compute"], random.Random(1)
    check(pairs >= 8, "an interval needs 8 pairs")
    with ExitStack() as stack:
        drivers = {name: start(stack, name) for name in (IN_HOST, ISOLATED_VM, CLOUDFLARE)}

        def ratio(peer: str) -> float:
            ms = {}
            for name in chance.sample([IN_HOST, peer], 2):
                time.sleep(PAUSE)
                ms[name] = drivers[name](workload)
            return ms[IN_HOST] / ms[peer]

        for peer in ISOLATED_VM, CLOUDFLARE:
            ratios = sorted([ratio(peer) for _ in range(WARM_UP + pairs)][WARM_UP:])
            # The sign test's interval for a median, which assumes nothing of how the times are spread.
            outside = int((pairs - 1.96 * math.sqrt(pairs)) / 2)
            interval = f"{ratios[outside - 1]:.3f} to {ratios[-outside]:.3f}"
            print(f"compute takes {median(ratios):.3f} of {peer}'s time (95%: {interval}; {pairs} pairs)")


def cold() -> None:
    """What the pool can't hide."""

    def new_host() -> float:
        began = time.perf_counter()
        with serve() as backend:
            backend.open("bench")
            backend.timed("bench", "return 1;", 1)
            return (time.perf_counter() - began) * 1000

    with serve("warm_workers = 0") as forking, serve("warm_workers = 0\nfork = false") as spawning:
        starts: dict[str, Callable[[], float]] = {"A new host and journal": new_host}
        for way, host in ("No warm worker", forking), ("No warm worker and fork = false", spawning):
            host.open("bench")
            starts[way] = partial(host.timed, "bench", "return 1;", 1)
            starts[f"{way}, in Python"] = partial(host.timed, "bench", "return 1", 1, language="py")
            starts[f"{way}, with a query"] = partial(host.timed, "bench", QUERY, 1)
        for name, ms in medians(15, starts).items():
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
    """At rest after one run in each language. Private memory is what a process has written to, and shares with none."""
    with serve() as backend:
        backend.open("bench")
        counted: set[int] = set()
        for language in "js", "py":
            backend.timed("bench", "return 1", 1, language=language)
            time.sleep(1)
            new = set(backend.children()) - counted
            counted |= new
            templates = set(filter(is_template, new))
            for name, pids in ("worker", new - templates), ("template", templates):
                private, share = (max(megabytes(pid, field) for pid in pids) for field in ("Private_Dirty", "Pss"))
                print(f"An idle {language} {name}: {private:.2f} MB private, {share:.1f} MB proportional set size")
        print(f"The idle host: {megabytes(backend.pid):.1f} MB proportional set size")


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


def postgres(postgres_runs: int = 45) -> None:
    """PostgreSQL beside SQLite, and what the database does for each run."""
    workloads = {name: WORKLOADS[name] for name in ("empty", "calls300", "realistic")}
    with database() as server:
        journals = {"SQLite": "", "PostgreSQL": f"[journal]\nurl = '{server.url}'"}
        for host in PYTHON_BACKEND, IN_HOST:
            with ExitStack() as stack:
                drivers = {journal: start(stack, host, config) for journal, config in journals.items()}
                for name, workload in workloads.items():
                    runs, before = min(postgres_runs, workload["runs"]), server.used()
                    ms = medians(runs, {journal: partial(run, workload) for journal, run in drivers.items()})
                    used = {unit: (now - before[unit]) / (WARM_UP + runs) for unit, now in server.used().items()}
                    sqlite, theirs = ms["SQLite"], ms["PostgreSQL"]
                    print(f"{host}, {name}: {sqlite:.1f} ms; on PostgreSQL {theirs:.1f} ({theirs / sqlite - 1:+.0%})")
                    print("  The database, for that turn:", ", ".join(f"{n:.1f} {unit}" for unit, n in used.items()))


if __name__ == "__main__":
    main(peers, paired, cold, history, memory, recording, replay, plan, bulk, postgres, lists, loading)
