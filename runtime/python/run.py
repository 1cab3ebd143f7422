"""Runs one script. The jail was in place before this interpreter started."""

from __future__ import annotations

import ast
import builtins
import io
import os
import sys
import time
import types
from typing import Any, NoReturn

import source
from awaiting import AWAITABLE, DEFERRED, defer_awaited_calls
from calls import Caller, Declined, Infer, ToolError, Tools, awaitable, deferred
from chance import replace_chance
from channel import OUT_OF_MEMORY, Logs, clock, end, note, progress, receive, send
from eventloop import Loop, Stalled, run_alone
from failures import UnknownName, failure
from times import replace_clocks
from unknown import bound_names, first_unknown
from values import plain


class Returned(BaseException):
    """A `return` at the top of the script."""


def finish(value: object) -> NoReturn:
    raise Returned(value)


def pass_on() -> None:
    """Starts each of the script's `except` blocks, so that none catches a `return` or the memory bound."""
    error = sys.exc_info()[1]
    if isinstance(error, MemoryError):
        os._exit(OUT_OF_MEMORY)
    if isinstance(error, (Returned, Stalled)):
        raise error


def run(start: dict[str, Any]) -> object:
    tree = source.parse(start["script"])
    call = Caller(start)
    script = sys.modules["__main__"] = types.ModuleType("__main__")
    vars(script).update(
        {source.RETURN: finish, source.PASS_ON: pass_on, AWAITABLE: awaitable, DEFERRED: deferred},
        tools=Tools._declared(call, start["tools"], strict=source.uses(tree, "hasattr", "getattr")),
        describe=lambda name=None: call("sluicegate:describe", {} if name is None else {"name": name}),
        search=lambda words: call("sluicegate:search", {"words": words}),
        store=lambda key, value=None: call(
            "sluicegate:store", {"key": key} if value is None else {"key": key, "value": value}
        ),
        load=lambda key: call("sluicegate:load", {"key": key}).get("value"),
        infer=Infer(call),
        progress=progress,
        note=note,
        ToolError=ToolError,
        Declined=Declined,
        exit=sys.exit,
    )
    sys.modules["tools"] = script.tools
    loop = Loop() if "asyncio" in start["script"] else None
    if loop:
        call.create_future, vars(script)["asyncio"] = loop.create_future, loop.asyncio
    bare = add_bare_names(tree, vars(script))
    needs = source.needs(tree, bare)
    if "infer" not in bound_names(tree):
        needs += source.needs_a_model(tree)
    unknown = first_unknown(source.as_module(tree, bare), vars(script))
    if loop or "await" in start["script"]:
        defer_awaited_calls(tree)
    flags = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
    code = compile(ast.fix_missing_locations(tree), "script", "exec", flags, dont_inherit=True)
    if unknown:
        raise UnknownName(unknown.id, unknown.lineno)
    send({"needs": needs})
    return execute(code, vars(script), loop)


def add_bare_names(tree: ast.Module, names: dict[str, Any]) -> dict[str, str]:
    """Defines each tool that the script names without `tools.`. Gives the full names of those that it never rebinds."""
    used = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    bare = Tools._bare(names["tools"], used - names.keys() - vars(builtins).keys())
    names.update({name: tool for name, (_, tool) in bare.items()})
    bound = bound_names(tree) if bare else set()
    return {name: path for name, (path, _) in bare.items() if name not in bound}


def execute(code: types.CodeType, names: dict[str, Any], loop: Loop | None) -> object:
    wait, value = loop.run_until_complete if loop else run_alone, None
    try:
        # Code that awaits outside a function gives a coroutine.
        if coroutine := eval(code, names):
            wait(coroutine)
    except Returned as returned:
        value = returned.args[0]
    except SystemExit as exited:
        if exited.code not in (None, 0):
            raise
    # Calls that weren't awaited may still add to the value, and awaiting a part of it may start more.
    if loop:
        loop.see_calls_through()
    value = plain(value, wait)
    if loop:
        loop.see_calls_through()
        loop.raise_what_nothing_awaited()
    return value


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
