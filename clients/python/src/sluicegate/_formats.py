"""Definitions and results as model providers take them. They are typed `Any` to fit each SDK's own types."""

import re
from collections.abc import Mapping
from typing import Any

from ._model import ModelResult
from .protocol import ToolDefinition


def anthropic_tool(definition: ToolDefinition) -> Any:
    """A definition for Anthropic's Messages API."""
    portable = _portable(definition)
    portable["input_schema"] = portable.pop("parameters")
    return portable


def openai_tool(definition: ToolDefinition) -> Any:
    """A definition for OpenAI's Chat Completions API."""
    return {"type": "function", "function": _portable(definition)}


def openai_responses_tool(definition: ToolDefinition) -> Any:
    """A definition for OpenAI's Responses API. Strict mode is off, since it has no optional arguments."""
    return {"type": "function", **_portable(definition), "strict": False}


def anthropic_result(tool_use_id: str, result: ModelResult) -> Any:
    """A `tool_result` block for Anthropic's Messages API."""
    sources = ({"type": "base64", "media_type": each.mime_type, "data": each.data} for each in result.images)
    images = [{"type": "image", "source": source} for source in sources]
    content = [{"type": "text", "text": result.text}, *images] if images else result.text
    return {"type": "tool_result", "tool_use_id": tool_use_id, "content": content, "is_error": not result.ok}


def openai_results(results: Mapping[str, ModelResult]) -> list[Any]:
    """The messages for all of one reply's calls, by id, for OpenAI's Chat Completions API.

    Its tool messages can't hold images, so those follow in a user message.
    """
    messages: list[Any] = [{"role": "tool", "tool_call_id": id, "content": each.text} for id, each in results.items()]
    parts: list[object] = []
    for id, result in results.items():
        if result.images:
            parts.append({"type": "text", "text": f"Images from the tool call {id}, not from the user:"})
            parts += ({"type": "image_url", "image_url": {"url": each.url}} for each in result.images)
    return [*messages, {"role": "user", "content": parts}] if parts else messages


def openai_responses_result(call_id: str, result: ModelResult) -> Any:
    """A `function_call_output` item for OpenAI's Responses API."""
    images = [{"type": "input_image", "image_url": each.url} for each in result.images]
    output = [{"type": "input_text", "text": result.text}, *images] if images else result.text
    return {"type": "function_call_output", "call_id": call_id, "output": output}


def object_schema(definition: ToolDefinition) -> dict[str, Any]:
    """Providers want a schema to have `type` and `properties`."""
    return {"properties": {}, **definition["inputSchema"], "type": "object"}


def _portable(definition: ToolDefinition) -> dict[str, Any]:
    name = definition["name"]
    if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name):
        raise ValueError(
            f"Model providers refuse the tool name {name!r}. Use up to 64 letters, digits, _ and -, "
            "or leave its definition out: scripts can still call it."
        )
    return {"name": name, "description": definition["description"], "parameters": object_schema(definition)}
