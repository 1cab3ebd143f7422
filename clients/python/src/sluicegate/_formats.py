"""Definitions as model providers take them. They are typed `Any` so that they fit each SDK's own types."""

import re
from typing import Any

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


def _portable(definition: ToolDefinition) -> dict[str, Any]:
    name = definition["name"]
    if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name):
        raise ValueError(
            f"Model providers refuse the tool name {name!r}. Use up to 64 letters, digits, _ and -, "
            "or leave its definition out: scripts can still call it."
        )
    parameters = {"properties": {}, **definition["inputSchema"], "type": "object"}
    return {"name": name, "description": definition["description"], "parameters": parameters}
