"""What the model is told of an error that nothing caught."""

from __future__ import annotations

from calls import Declined, ToolError
from eventloop import Stalled

PARSED = "An answer that is JSON arrives already parsed. Use it as it is, without json.loads."
NO_SYSTEM = (
    "Only the standard library works, without files, sockets or threads. "
    "Call tools directly, or together with asyncio.gather."
)
NO_MEANING = "Tools are called as tools.name(...), and list(tools) has their names."
# What scripts often use without importing it, by its module.
MEMBERS = {
    "collections": ("Counter", "defaultdict", "deque", "namedtuple"),
    "dataclasses": ("dataclass", "asdict"),
    "datetime": ("date", "timedelta", "timezone"),
    "decimal": ("Decimal",),
    "time": ("sleep",),
    "typing": ("Any", "Dict", "List", "Optional"),
    "zoneinfo": ("ZoneInfo",),
}
SPEAKERS = ("text", "output", "emit", "display", "console", "log", "final_answer", "yield_control")


class UnknownName(Exception):
    """A name that pre-flight found, and its line."""


def failure(error: BaseException) -> dict[str, object]:
    # A task group's errors come wrapped.
    while type(error).__name__.endswith("ExceptionGroup"):
        error = error.exceptions[0]  # type: ignore[attr-defined]
    kind, line, advice, message = "exception", None, None, f"{type(error).__name__}: {error}"
    name = None
    trace = error.__traceback__
    while trace:
        line = trace.tb_lineno if trace.tb_frame.f_code.co_filename == "script" else line
        trace = trace.tb_next
    if isinstance(error, SyntaxError) and line is None:
        kind, line, message = "syntax", error.lineno, f"{type(error).__name__}: {error.msg}"
        advice = "Nothing ran. A script is plain Python that may return, and may await outside a function."
    elif isinstance(error, UnknownName):
        name, line = error.args
        message, advice = f"NameError: name {name!r} is not defined", f"Nothing ran. {_instead_of(name)}"
    elif isinstance(error, NameError) and "is not defined" in message and message.count("'") == 2:
        advice = _instead_of(name := message.split("'")[1])
    elif isinstance(error, Stalled):
        kind = "stalled"
        message = "The script waits for something that will never happen: no call or timer is left to wake it."
    elif isinstance(error, Declined):
        kind = "declined"
    elif isinstance(error, ToolError):
        code = getattr(error, "code", "")
        kind = code if code in ("refused", "unknown_tool", "invalid_input") else "tool_failed"
    elif isinstance(error, TypeError) and "the JSON object must be str" in message:
        advice = PARSED
    elif isinstance(error, (TypeError, AttributeError)) and "'coroutine'" in message:
        advice = "Await it first."
    elif "can't start new thread" in message or (
        isinstance(error, (ImportError, OSError)) and not isinstance(error, TimeoutError)
    ):
        advice = NO_SYSTEM
    # An awaited call fails where it was made, not where the batch was awaited.
    line = getattr(error, "_line", None) or line
    undefined = name if advice and advice.endswith(NO_MEANING) else None
    return {"class": kind, "message": message[:20_000], "line": line, "advice": advice, "undefined": undefined}


def _instead_of(name: str) -> str:
    import importlib.util

    if name in SPEAKERS:
        return "Use return for the result, and print for anything else."
    if name in ("true", "false", "null"):
        return "Python has True, False and None."
    if module := next((module for module, members in MEMBERS.items() if name in members), None):
        return f"Write from {module} import {name} first."
    if name.isidentifier() and name != "__main__" and importlib.util.find_spec(name):
        return f"If it is the module, write import {name} first."
    return NO_MEANING
