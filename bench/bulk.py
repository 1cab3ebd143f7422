"""Whether a large job costs more for each row than a small one, and how much of its answers the host holds."""

import time
from pathlib import Path
from statistics import median

from backend import FETCH_PAGE, SAVE, Json, check, serve

MAKE = {"name": "make", "effect": "write", "undo": True}
UNDONE_ALONE, UNDONE_TOGETHER = 25, 400


def planned_job(rows: int) -> list[float]:
    """Microseconds for each call of an approved plan, for an undo of one call, and for each call of a selection."""
    script = f"""for (let n = 0; n < {rows // 2}; n++) {{
        const {{ id }} = await tools.make({{ id: `a${{n}}` }});
        await tools.make({{ id: `b${{n}}`, parent: id }});
    }}"""
    with serve(f"[limits]\nmax_calls = {rows}") as backend:
        calls: list[tuple[float, str]] = []
        backend.on_invoke = lambda call: calls.append((time.perf_counter(), call["callId"]))
        backend.open("bench", [MAKE], callEvents=False)
        run = backend.send("run_script", "bench", title="Benchmark", script=script, calls=rows, seconds=600)
        result = backend.answer(backend.question(), "allow-plan", run)
        check(result["ok"] and len(calls) == rows, (len(calls), result))

        def undo(count: int) -> float:
            chosen = [calls.pop()[1] for _ in range(count)]
            began = time.perf_counter()
            undone: list[Json] = backend.request("run.undo", "bench", callIds=chosen)["calls"]
            check(len(undone) == count and not any("error" in call for call in undone), undone)
            return (time.perf_counter() - began) / count

        each_call = (calls[-1][0] - calls[0][0]) / (rows - 1)
        return [1e6 * it for it in (each_call, median(undo(1) for _ in range(UNDONE_ALONE)), undo(UNDONE_TOGETHER))]


def peak_megabytes(pid: int) -> float:
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith("VmHWM:")) / 1024


def bulk(large_plan: int = 20_000, held_pages: int = 1500) -> None:
    small, large = planned_job(large_plan // 10), planned_job(large_plan)
    for name, first, second in zip(("A call", "Undoing one", "Undoing each of 400"), small, large, strict=True):
        print(f"{name}: {first:.0f} µs, and {second:.0f} µs in a plan ten times as large ({second / first:.2f} times)")

    script = """const pages = await Promise.all(
        Array.from({ length: PAGES }, (_, n) => tools.fetch_page({ n, page: n % 20 })));
    return (await tools.save({ n: pages.length })).n;"""
    with serve() as backend:
        backend.open("bench", [FETCH_PAGE, SAVE], profile="standard", callEvents=False)
        backend.timed("bench", script.replace("PAGES", "1"), 1)
        before = peak_megabytes(backend.pid)
        backend.timed("bench", script.replace("PAGES", str(held_pages)), held_pages, calls=held_pages + 1)
        added, held = peak_megabytes(backend.pid) - before, held_pages * 20_000 / 2**20
        print(f"Holding {held:.0f} MB of answers adds {added:.0f} MB to the host's peak ({added / held:.1f} times)")
