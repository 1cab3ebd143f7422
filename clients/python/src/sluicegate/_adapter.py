"""What the frameworks' adapters share."""

import base64
import difflib
import itertools
import json
import re
from collections.abc import Awaitable, Callable, Collection, Mapping
from contextvars import ContextVar
from typing import Any

from ._callers import is_inherited
from ._conversation import Conversation
from ._formats import object_schema
from ._late_runners import Runner
from ._model import ModelResult
from ._session import Model
from ._tools import Declaration, tool
from .protocol import Infer, ToolDefinition

Declarations = Mapping[str, Declaration]

# A tool gets the context of the `handle` that caused it, so this finds the agent's run that the call belongs to.
_caller: ContextVar[tuple[str, Collection[str], Runner]] = ContextVar("sluicegate.caller")

PAUSED = "It has paused, and is called again when its agent resumes."


class Paused(Exception):
    """A direct call's tool has interrupted its agent's run, which will repeat the call when it resumes."""

    def __init__(self) -> None:
        super().__init__(PAUSED)


def check_names(declarations: Declarations, names: Collection[str]) -> None:
    """Refuses a declaration that may have been meant for one of `names` which has none.

    An agent's tools can differ from step to step, so a spare declaration is no mistake while every tool has its own.
    """
    undeclared = [name for name in names if name not in declarations]
    unknown = [name for name in declarations if name not in names]
    if unknown and undeclared:
        pairs = ((name, other) for name in unknown for other in undeclared)
        name, nearest = max(pairs, key=lambda pair: difflib.SequenceMatcher(None, *pair).ratio())
        raise ValueError(f"There is no tool named {name}. Did you mean {nearest}, which has no declaration?")


async def adopt(chat: Conversation, tools: Mapping[str, Declaration]) -> tuple[list[ToolDefinition], set[str]]:
    """Declares an agent's tools, and says what to offer the model.

    That is the definitions of the conversation's other tools, `run_script` first, and the names of those of the agent's
    that the host hasn't left to scripts.
    """
    await chat._session.adopt([tool(name=name, **declared)(_forward(chat, name)) for name, declared in tools.items()])
    others = [each.copy() for each in chat.definitions if each["name"] not in chat._session.adopted]
    for each in others:
        each["inputSchema"] = object_schema(each)
    return others, {each["name"] for each in chat.definitions} & tools.keys()


def serve(chat: Conversation, names: Collection[str], run: Runner) -> None:
    """Has `run` make these tools' calls for jobs that were begun before this process started."""
    chat._session.late_runners.add(names, run)


async def handle(
    chat: Conversation,
    tool_use_id: str,
    name: str,
    arguments: object,
    own: Collection[str],
    run: Runner,
    withheld: Collection[str],
    detach_after: int | None,
) -> ModelResult:
    """Carries out a model's call. It can reach the agent's `own` tools, no other agent's, and none that is `withheld`.

    If `run` raises `Paused`, so does this. `run` also makes the calls of a detached job, after this has returned.
    """
    paused: Paused | None = None
    has_run = False
    has_returned = False

    async def watched(called: str, given: dict[str, Any]) -> object:
        nonlocal paused, has_run
        has_run = True
        try:
            return await run(called, given)
        except Paused as error:
            if has_returned:
                raise RuntimeError(f"{called} interrupts its agent, whose run is over. Call it again.") from None
            paused = error
            raise

    out_of_reach = {*withheld, *chat._session.adopted.difference(own)}
    token = _caller.set((chat.id, own, watched))
    try:
        # The same id only joins an attempt that paused, so a resumed call goes on to the first id that hasn't.
        ids = itertools.chain([tool_use_id], (f"{tool_use_id}/{attempt}" for attempt in itertools.count(2)))
        while True:
            result = await chat.handle(next(ids), name, arguments, withheld=out_of_reach, detach_after=detach_after)
            if paused:
                raise paused
            if has_run or result.ok or not result.text.endswith(f"ToolError: {PAUSED}"):
                return result
    finally:
        has_returned = True
        _caller.reset(token)


def model_function(ask: Callable[[str], Awaitable[str]]) -> Model:
    """The `model` of `open`, from a function that gives a model's text for a prompt."""

    async def infer(request: Infer) -> str:
        if "schema" not in request:
            return await ask(request["prompt"])
        schema = json.dumps(request["schema"], ensure_ascii=False)
        text = await ask(f"{request['prompt']}\n\nAnswer only with JSON that fits this schema: {schema}")
        fenced = re.fullmatch(r"```\w*\n(.*)```", text.strip(), re.DOTALL)
        return fenced[1] if fenced else text

    return infer


def image_block(data: bytes | str, mime_type: str) -> dict[str, str]:
    """An image as a tool's answer holds it. Text is taken as base64."""
    encoded = data if isinstance(data, str) else base64.b64encode(data).decode()
    return {"type": "image", "data": encoded, "mimeType": mime_type}


def _forward(chat: Conversation, name: str) -> Callable[..., Awaitable[object]]:
    async def forward(**given: Any) -> object:
        caller = _caller.get(None)
        if caller and caller[0] == chat.id and name in caller[1]:
            return await caller[2](name, given)
        if is_inherited.get():
            return await chat._session.late_runners.run(name, given)
        raise LookupError(f"{name} didn't run: only the agent that has it can call it.")

    return forward
