"""Run a model's scripts in Sluicegate, with your own functions as their tools."""

from . import protocol
from ._call import Call, current_call
from ._client import Sluicegate
from ._conversation import Conversation
from ._errors import ConnectionClosed, RetryAfter, RpcError
from ._formats import (
    anthropic_result,
    anthropic_tool,
    openai_responses_result,
    openai_responses_tool,
    openai_results,
    openai_tool,
)
from ._images import Image
from ._model import ModelResult
from ._question_text import question_text
from ._tools import Declaration, Tool, tool

__all__ = [
    "Call",
    "ConnectionClosed",
    "Conversation",
    "Declaration",
    "Image",
    "ModelResult",
    "RetryAfter",
    "RpcError",
    "Sluicegate",
    "Tool",
    "anthropic_result",
    "anthropic_tool",
    "current_call",
    "openai_responses_result",
    "openai_responses_tool",
    "openai_results",
    "openai_tool",
    "protocol",
    "question_text",
    "tool",
]
