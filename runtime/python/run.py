"""Runs one script. The jail was in place before this interpreter started."""

from __future__ import annotations

import io
import os
import sys
import time
import types
from typing import Any, NoReturn

import source
from calls import Caller, Declined, ToolError, Tools
from chance import replace_chance
from channel import OUT_OF_MEMORY, Logs, clock, end, note, plain, progress, receive, send
from times import replace_clocks


class Returned(BaseException):
    """A `return` at the top of the script."""


def finish(value: object) -> NoReturn:
    raise Returned(value)


def pass_on() -> None:
    """Starts each of the script's `except` blocks, so that none catches a `return` or the memory bound."""
    error = sys.exc_info()[1]
    if isinstance(error, MemoryError):
        os._exit(OUT_OF_MEMORY)
    if isinstance(error, Returned):
        raise error


def run(start: dict[str, Any]) -> object:
    tree = source.parse(start["script"])
    call = Caller(start)
    script = sys.modules["__main__"] = types.ModuleType("__main__")
    vars(script).update(
        {source.RETURN: finish, source.PASS_ON: pass_on},
        tools=Tools._declared(call, start["tools"], strict=source.uses(tree, "hasattr", "getattr")),
        describe=lambda name=None: call("sluicegate:describe", {} if name is None else {"name": name}),
        search=lambda words: call("sluicegate:search", {"words": words}),
        store=lambda key, value=None: call("sluicegate:store", {"key": key, **({} if value is None else {"value": value})}),
        load=lambda key: call("sluicegate:load", {"key": key}).get("value"),
        progress=progress,
        note=note,
        ToolError=ToolError,
        Declined=Declined,
        exit=sys.exit,
    )
    needs = source.needs(tree)
    code = compile(source.as_module(tree), "script", "exec", dont_inherit=True)
    send({"needs": needs})
    try:
        exec(code, vars(script))
    except Returned as returned:
        return plain(returned.args[0])
    except SystemExit as exited:
        if exited.code not in (None, 0):
            raise
    return None


def failure(error: BaseException) -> dict[str, object]:
    kind, line, advice, message = "exception", None, None, str(error)
    trace = error.__traceback__
    while trace:
        line = trace.tb_lineno if trace.tb_frame.f_code.co_filename == "script" else line
        trace = trace.tb_next
    if isinstance(error, SyntaxError) and line is None:
        kind, line, message = "syntax", error.lineno, error.msg
        advice = "Nothing ran. A script is plain Python that may return. Tools are called without await."
    elif isinstance(error, Declined):
        kind = "declined"
    elif isinstance(error, ToolError):
        code = getattr(error, "code", "")
        kind = code if code in ("refused", "unknown_tool", "invalid_input") else "tool_failed"
    elif isinstance(error, (ImportError, OSError)):
        advice = "Only the standard library works, without files, sockets, threads or asyncio. Call tools directly."
    return {"class": kind, "message": f"{type(error).__name__}: {message}"[:20_000], "line": line, "advice": advice}


def main() -> NoReturn:
    start = receive()["start"]
    os.environ.clear()
    os.environ["TZ"] = start["time_zone"]
    time.tzset()
    clock.replay(start["clock"], start["then"])
    replace_clocks()
    replace_chance(start["seed"])
    logs = Logs(start["limits"])
    sys.stdin, sys.stdout, sys.stderr = io.StringIO(), logs, logs
    try:
        value = run(start)
        ending: object = {"returned": {"value": None if value is None else {"json": value}, "dropped_timers": 0}}
    except MemoryError:
        os._exit(OUT_OF_MEMORY)
    except BaseException as error:
        ending = {"threw": failure(error)}
    logs.finish()
    end(ending)
