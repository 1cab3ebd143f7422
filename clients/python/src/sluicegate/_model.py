"""Tool calls as a model makes them."""

import json
from dataclasses import dataclass
from typing import Any

from ._images import Image, take_images
from .protocol import CallResult, RunResult, ScriptRun

# All that a model may say about a run. A field that the protocol gains stays closed until it is listed here.
SCRIPT_ARGUMENTS = ("title", "script", "code", "language", "seconds", "calls", "capabilities", "quarantine")
# As much as the host gives a model of a script's text, by default.
TEXT_CHARS = 20_000


@dataclass(frozen=True)
class ModelResult:
    """What goes back to the model."""

    ok: bool
    text: str
    run: ScriptRun | None = None
    """For a script that started: how its run ended. It may hold a stranger's words, so keep it from the model."""
    images: tuple[Image, ...] = ()
    """The images in the answer, which the text mentions by number."""
    detached: bool = False
    """The job waits for a person, and the text says so. That is no error, so `ok` is true."""
    correction: str | None = None
    """For a direct call that a person corrected: the start of the text, which says what was sent."""


class Mistake(Exception):
    """The model got a call wrong, and can put it right."""


def arguments_of(name: str, given: object) -> dict[str, Any]:
    try:
        value = json.loads(given.strip() or "{}") if isinstance(given, str) else {} if given is None else given
        # Python's parser lets NaN and Infinity through.
        json.dumps(value, allow_nan=False)
    except (ValueError, RecursionError) as error:
        raise Mistake(f"The arguments of {name} aren't valid JSON ({error}). Send them again.") from error
    if not isinstance(value, dict):
        raise Mistake(f"The arguments of {name} must be a JSON object.")
    return value


def script_of(given: object) -> dict[str, Any]:
    """The host checks the values."""
    arguments = arguments_of("run_script", given)
    for key in arguments:
        if key not in SCRIPT_ARGUMENTS:
            raise Mistake(f"run_script has no argument {json.dumps(key)}. Nothing ran. Call it again without that.")
    return arguments


def result_of_run(ran: RunResult) -> ModelResult:
    _, images, notice = take_images(ran.get("value"))
    detached = ran.get("detached", False)
    return ModelResult(ran["ok"] or detached, ran["text"] + notice, ran["run"], images, detached)


def result_of_call(call: CallResult, max_chars: int) -> ModelResult:
    correction = call.get("text")
    opening = f"{correction}\n\n" if correction else ""
    if error := call.get("error"):
        if call.get("detached"):
            return ModelResult(True, error["message"], detached=True)
        text = _cut(f"{error['name']}: {error['message']}", max_chars)
        return ModelResult(call["ok"], opening + text, correction=correction)
    value, images, notice = take_images(call.get("value"))
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return ModelResult(call["ok"], opening + _cut(text, max_chars) + notice, images=images, correction=correction)


def _cut(text: str, max_chars: int) -> str:
    if len(text) <= max_chars:
        return text
    return (
        f"{text[:max_chars]}\n[Cut at {max_chars} of {len(text)} characters. "
        "To see the rest of a read, ask for less, or filter it in a script.]"
    )
