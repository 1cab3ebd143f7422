"""Loads one host over stdio, and fails if a harmless run fails, an event goes astray, or anything leaks or slows."""

import json
import os
import random
import re
import subprocess
import time
from collections import Counter
from collections.abc import Callable
from http.client import HTTPConnection
from pathlib import Path
from statistics import median, quantiles
from typing import NamedTuple

from backend import (
    BINARY,
    ECHO,
    SEND,
    Backend,
    Json,
    calling,
    check,
    data_dir,
    main,
    megabytes,
    processor_seconds,
    serve,
)

RUNS, CONVERSATIONS, AT_ONCE, ROUNDS = 10_000, 200, 8, 5
# The allocator keeps some of what the busiest moment needed.
MEMORY_SLACK_MB = 8
# How many runs are started before their callers go.
WAVE = 200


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
        return Usage(round(megabytes(backend.pid, "Anonymous"), 1), descriptors, len(backend.children()))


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


def waiting(
    runs: int = 5000, per_conversation: int = 1, sample: int = 50, idle_seconds: int = 10, timings: int = 21
) -> None:
    """What durable runs cost while they wait for a person, and whether they then finish rightly."""
    # More would be refused as busy: a run keeps its place in the queue until it is parked.
    most_unparked, calls300 = 200, calling("echo", 300)
    check(per_conversation <= 32, "a conversation can't queue more than 32 runs")

    def script(number: int) -> str:
        return (
            f"const {{ n }} = await tools.echo({{ n: {number} }}), key = crypto.randomUUID();"
            "const sent = await tools.send({ to: `p${n}@example.test`, key });"
            "return [n, sent.key === key];"
        )

    def timed(host: Backend, text: str, expect: int) -> float:
        time.sleep(0.05)
        return host.timed("other", text, expect)

    def speeds(backend: Backend, control: Backend) -> None:
        for name, text, expect in ("An empty run", "return 1;", 1), ("300 calls", calls300, 300):
            pairs = [[timed(host, text, expect) for host in (backend, control)] for _ in range(timings)]
            beside, alone = map(median, zip(*pairs, strict=True))
            print(f"{name}: {beside:.1f} ms beside them, {alone:.1f} ms in an empty host ({beside / alone - 1:+.0%})")

    with serve() as backend, serve() as control:
        backend.open("other")
        control.open("other")
        began, asked = time.perf_counter(), []
        for number in range(runs):
            conversation = f"c{number // per_conversation}"
            if number % per_conversation == 0:
                backend.open(conversation, (ECHO, SEND), durable=True)
            while number % 20 == 0 and len(backend.workers()) > most_unparked:
                time.sleep(0.1)
            request = backend.send("run_script", conversation, title="Soak", script=script(number))
            asked.append((number, request, backend.question()))
        backend.await_parking()
        print(f"{runs} runs were started and parked in {time.perf_counter() - began:.0f} s", flush=True)

        time.sleep(2)
        before = processor_seconds(backend.pid)
        time.sleep(idle_seconds)
        share = (processor_seconds(backend.pid) - before) / idle_seconds
        workers, held = len(backend.workers()) - len(control.workers()), megabytes(backend.pid)
        print(f"They hold {workers} workers. Over {idle_seconds} s the host used {share:.1%} of a core.")
        print(f"The host holds {held:.0f} MB, and an empty one {megabytes(control.pid):.0f} MB", flush=True)
        speeds(backend, control)

        invoked: list[Json] = []
        backend.on_invoke = lambda call: invoked.append(dict(call["input"]))
        answered = random.Random(1).sample(asked, min(sample, runs))
        for number, request, question in answered:
            result = backend.answer(question, "allow", request)
            check(result.get("value") == [number, True], result)
        check(invoked == [question["input"] for _, _, question in answered], ("not the calls that were shown", invoked))
        print(f"{len(answered)} were answered. Each made just the call that it had shown, and gave the right result.")
    check(
        workers <= 0 and held < 100 and share < 0.01, "the targets are no worker, under 100 MB and under 1% of a core"
    )


def abandoned(jobs: int = 10_000) -> None:
    """What waiting runs cost once their callers have gone, each in a conversation of its own."""
    token = "a-token-for-this-soak"
    with data_dir() as data, data_dir() as workspace:
        command = [BINARY, "serve", "--listen", "0", "--data-dir", data, "--workspace-root", workspace]
        variables = {**os.environ, "SLUICEGATE_TOKEN": token}
        server = subprocess.Popen(command, env=variables, stderr=subprocess.PIPE, text=True)
        assert server.stderr
        port = next(int(found[1]) for line in server.stderr if (found := re.search(r"127\.0\.0\.1:(\d+)", line)))

        def send(path: str, body: Json | None = None) -> HTTPConnection:
            connection = HTTPConnection("127.0.0.1", port)
            headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
            connection.request("POST" if body else "GET", path, json.dumps(body) if body else None, headers)
            return connection

        def post(method: str, number: int, **params: object) -> HTTPConnection:
            given = {"conversationId": f"c{number}", **params}
            return send("/rpc", {"jsonrpc": "2.0", "id": 1, "method": method, "params": given})

        def leave_waiting(numbers: range) -> None:
            callers = []
            for number in numbers:
                post("conversation.open", number, workspace=workspace).getresponse().read()
                callers.append(post("run_script", number, title="Soak", script=script(number), toolUseId="t"))
            while f"runs_parked {numbers.stop}\n" not in send("/metrics").getresponse().read().decode():
                time.sleep(0.1)
            for caller in callers:
                caller.close()

        def script(number: int) -> str:
            return f"await tools.Write({{ file_path: '{number}', content: 'x' }}); return {number}"

        try:
            waves = [range(start, min(start + WAVE, jobs)) for start in range(0, jobs, WAVE)]
            empty = megabytes(server.pid, "Anonymous")
            for wave in waves:
                leave_waiting(wave)
            time.sleep(12)
            added = megabytes(server.pid, "Anonymous") - empty
            print(f"{jobs} waiting runs whose callers have gone add {added:.1f} MB to an empty host's {empty:.1f} MB")
            for number in random.Random(1).sample(range(jobs), 20):
                (question,) = json.load(post("conversation.open", number).getresponse())["result"]["questions"]
                answer = {"permissionId": question["permissionId"], "decision": "allow"}
                post("permission.respond", number, **answer).getresponse().read()
                joined = post("run_script", number, title="Soak", script=script(number), toolUseId="t")
                check(json.load(joined.getresponse())["result"].get("value") == number, f"run {number} didn't finish")
            check(added < 20, "the target is under 20 MB")
        finally:
            server.terminate()
            server.wait()


def tenants(flood: int = 200, quiet_runs: int = 41) -> None:
    """One tenant's empty run, alone and while another keeps `flood` runs in the host."""

    def quiet_run(backend: Backend, script: str | None, flooding: dict[int, str]) -> float:
        """Sends the run once the flood has had 50 ms to itself."""
        request, began = None, time.perf_counter() + 0.05
        while True:
            if not flooding:
                time.sleep(0.05)
            if request is None and time.perf_counter() >= began:
                began = time.perf_counter()
                request = backend.send("run_script", "quiet", title="Soak", script="return 1")
            answered, result = backend.response()
            check(result["ok"], result)
            if answered == request:
                return (time.perf_counter() - began) * 1000
            conversation = flooding.pop(answered)
            flooding[backend.send("run_script", conversation, title="Soak", script=script)] = conversation

    ratios = []
    for name, script in ("empty", "return 1"), ("busy", "for (let n = 0; n < 5e7; n++); return 1"):
        with serve() as backend:
            backend.open("quiet", tenant="quiet")
            for number in range(10):
                backend.open(f"c{number}", tenant="loud")
            alone = median(quiet_run(backend, None, {}) for _ in range(quiet_runs))
            conversations = [f"c{number % 10}" for number in range(flood)]
            flooding = {backend.send("run_script", it, title="Soak", script=script): it for it in conversations}
            beside = median(quiet_run(backend, script, flooding) for _ in range(quiet_runs))
            for _ in flooding:
                backend.response()
        ratios.append(beside / alone)
        print(f"Beside {flood} {name} runs: {beside:.1f} ms, and {alone:.1f} ms alone ({ratios[-1]:.1f} times)")
    check(max(ratios) <= 3, "the target is three times at most")


if __name__ == "__main__":
    main(mixed, sizes, waiting, abandoned, tenants)
