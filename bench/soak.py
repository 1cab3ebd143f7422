"""Loads one host over stdio, and fails if a harmless run fails, an event goes astray, or anything leaks or slows."""

import os
import random
import sys
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from statistics import median, quantiles
from typing import NamedTuple

from backend import ECHO, Backend, Json, calling, check, megabytes, serve

RUNS, CONVERSATIONS, AT_ONCE, ROUNDS = 10_000, 200, 8, 5
# The allocator keeps some of what the busiest moment needed.
MEMORY_SLACK_MB = 8


class Script(NamedTuple):
    text: str
    # The bound that must end it. A harmless script has none, and returns the number of its calls.
    stop: str | None = None
    calls: int = 0


HARMLESS = [Script(calling("echo", calls), calls=calls) for calls in (0, 1, 5, 20)] + [
    Script(calling("page", 3), calls=3),
    Script("const ns: number[] = [1, 2]; return (await Promise.all(ns.map((n) => tools.echo({ n })))).length", calls=2),
]
HOSTILE = [
    Script("for (;;);", "time"),
    Script("for (;;) { console.log('x'.repeat(999)); note('x'); progress(1); }", "time"),
    Script("'x'.repeat(2 ** 28).split('');", "memory"),
    Script("const all = []; for (;;) all.push(new Uint8Array(1e8));", "memory"),
    Script("for (let n = 0; ; n++) tools.echo({ n });", "calls"),
    Script("return 'x'.repeat(3e6);", "output"),
]


class Usage(NamedTuple):
    megabytes: float
    descriptors: int
    processes: int

    @staticmethod
    def at_rest(backend: Backend) -> "Usage":
        time.sleep(1)
        descriptors = len(list(Path(f"/proc/{backend.pid}/fd").iterdir()))
        return Usage(round(megabytes(backend.pid, "Anonymous"), 1), descriptors, len(backend.workers()))


def load(backend: Backend, chance: random.Random, runs: int) -> list[float]:
    """Keeps `AT_ONCE` runs going. Gives the harmless ones' times."""
    events: dict[str, list[Json]] = {}

    def collect(event: Json) -> None:
        if event["type"].startswith("script."):
            events.setdefault(event["runId"], []).append(event)

    backend.on_event = collect
    waiting: dict[int, tuple[Script, float]] = {}
    times = []
    for sent in range(runs + AT_ONCE):
        if sent >= AT_ONCE:
            request, result = backend.response()
            (script, began), run = waiting.pop(request), result["run"]
            check(run.get("stop") == script.stop, (script, result))
            first, *between, last = events.pop(run["runId"])
            check(first.get("state") == "running" and last.get("state") == run["state"], ("a run's ends", first, last))
            if script.stop is None:
                times.append((time.perf_counter() - began) * 1000)
                check(result["ok"] and result["value"] == script.calls, (script, result))
                statuses = Counter(event["status"] for event in between if event["type"] == "script.call")
                check(statuses == Counter(running=script.calls, success=script.calls), ("a call's events", between))
        if sent < runs:
            script = chance.choice(HOSTILE if sent % 10 == 9 else HARMLESS)
            conversation, seconds = f"c{chance.randrange(CONVERSATIONS)}", 1 if script.stop == "time" else 120
            request = backend.send("run_script", conversation, title="Soak", script=script.text, seconds=seconds)
            waiting[request] = script, time.perf_counter()
    check(not events, ("events came after their run's response", events))
    return times


def mixed() -> None:
    """Harmless runs, with one in ten hostile."""
    chance, times, usages = random.Random(1), [], []
    with serve() as backend:
        for conversation in range(CONVERSATIONS):
            backend.open(f"c{conversation}")
        began = time.perf_counter()
        for done in range(1, ROUNDS + 1):
            times += load(backend, chance, RUNS // ROUNDS)
            usages.append(Usage.at_rest(backend))
            print(f"After {done * RUNS // ROUNDS} runs, {time.perf_counter() - began:.0f} s: {usages[-1]}", flush=True)
        for name, seq in backend.last_seq.items():
            stored = backend.request("conversation.events", name, after=seq - 1)["events"]
            check([event["seq"] for event in stored] == [seq], f"the journal of {name} doesn't end at {seq}")
        events = backend.last_seq.total()
    first, last = usages[0], usages[-1]
    check(last.megabytes <= first.megabytes + MEMORY_SLACK_MB, "the host's memory grew")
    check(last[1:] == first[1:], "descriptors or processes were left")
    cuts = quantiles(times, n=100)
    print(f"{len(times)} harmless runs, none failed: p50 {cuts[49]:.0f} ms, p99 {cuts[98]:.0f} ms")
    print(f"{events} events, all in order")


def many_calls(backend: Backend, size: int) -> dict[str, float]:
    backend.open("c")
    together = f"return (await Promise.all(Array.from({{ length: {size} }}, (_, n) => tools.echo({{ n }})))).length;"
    return {
        "in a row": backend.timed("c", calling("echo", size), size, calls=size),
        "all at once": backend.timed("c", together, size, calls=size),
    }


def many_tools(backend: Backend, size: int) -> dict[str, float]:
    def spec(number: int) -> Json:
        schema = {"type": "object", "properties": {"n": {"type": "integer"}, f"field{number}": {"type": "string"}}}
        return {**ECHO, "name": f"tool{number}", "description": f"Reads record {number}.", "inputSchema": schema}

    def run(script: str, expect: object) -> float:
        time.sleep(0.05)
        return backend.timed("c", script, expect)

    began = time.perf_counter()
    backend.open("c", map(spec, range(size)))
    return {
        "open": (time.perf_counter() - began) * 1000,
        "a run of one call": median(run(calling("tool7", 1), 1) for _ in range(9)),
        "a search": median(
            run("return JSON.stringify(await search('record 7')).includes('tool7');", True) for _ in range(9)
        ),
    }


def many_conversations(backend: Backend, size: int) -> dict[str, float]:
    def run(number: int) -> float:
        time.sleep(0.05)
        return backend.timed(f"c{number}", calling("echo", 1), 1)

    began = time.perf_counter()
    for number in range(size):
        backend.open(f"c{number}")
    return {"open all": (time.perf_counter() - began) * 1000, "a run of one call": median(map(run, range(9)))}


def sizes() -> None:
    """The usual sizes and ten times those. Quadratic work would take a hundred times as long."""
    jobs: list[tuple[str, int, Callable[[Backend, int], dict[str, float]]]] = [
        ("calls", 2000, many_calls),
        ("tools", 1000, many_tools),
        ("conversations", 1000, many_conversations),
    ]
    for name, usual, job in jobs:
        times = []
        for size in usual, usual * 10:
            with serve("[limits]\nmax_calls = 20000") as backend:
                times.append(job(backend, size))
                held = megabytes(backend.pid, "Anonymous")
        print(f"{usual} and {usual * 10} {name} (the host then holds {held:.0f} MB)")
        for step, small in times[0].items():
            large = times[1][step]
            print(f"  {step:20}{small:10.1f} ms{large:10.1f} ms{large / small:7.1f} times", flush=True)
            check(large < small * 25, "that grew faster than the job")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (mixed, sizes)}
    check(parts.keys() >= set(sys.argv[1:]), f"the parts are {', '.join(parts)}")
    print(f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.2f}")
    for chosen in sys.argv[1:] or parts:
        print(flush=True)
        parts[chosen]()
