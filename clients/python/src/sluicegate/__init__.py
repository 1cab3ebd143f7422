"""Run a model's scripts in Sluicegate, with your own functions as their tools."""

from . import protocol
from ._client import Sluicegate
from ._conversation import Conversation
from ._errors import ConnectionClosed, RpcError
from ._formats import anthropic_tool, openai_responses_tool, openai_tool
from ._model import ModelResult
from ._tools import Call, Tool, current_call, tool

__all__ = [
    "Call",
    "ConnectionClosed",
    "Conversation",
    "ModelResult",
    "RpcError",
    "Sluicegate",
    "Tool",
    "anthropic_tool",
    "current_call",
    "openai_responses_tool",
    "openai_tool",
    "protocol",
    "tool",
]
