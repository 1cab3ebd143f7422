import functools
import json
from typing import Annotated, Literal

import pytest
from anthropic.types import ToolParam
from backend import REPLY_ALL, mail
from openai.types.chat import ChatCompletionFunctionToolParam
from openai.types.responses import FunctionToolParam
from pydantic import TypeAdapter

from sluicegate import ModelResult, anthropic_tool, openai_responses_tool, openai_tool, tool


def test_a_signature_becomes_a_schema():
    @tool(effect="read", open_world=True)
    def search(query: Annotated[str, "Words"], kinds: list[Literal["a", "b"]], limit: int | None = None):
        """Finds things."""
        return query

    assert search("still a function", []) == "still a function"
    assert search.spec == {
        "name": "search",
        "description": "Finds things.",
        "effect": "read",
        "openWorld": True,
        "inputSchema": {
            "type": "object",
            "properties": {
                "query": {"type": "string", "description": "Words"},
                "kinds": {"type": "array", "items": {"enum": ["a", "b"]}},
                "limit": {"anyOf": [{"type": "integer"}, {"type": "null"}]},
            },
            "required": ["query", "kinds"],
            "additionalProperties": False,
        },
    }
    with pytest.raises(TypeError, match="Give the tool an input_schema"):
        tool()(lambda **anything: None)


@pytest.mark.parametrize(
    ("convert", "theirs"),
    [
        (anthropic_tool, ToolParam),
        (openai_tool, ChatCompletionFunctionToolParam),
        (openai_responses_tool, FunctionToolParam),
    ],
)
async def test_definitions_fit_the_providers_own_types(started, convert, theirs):
    chat = await started.open("c", tools=mail()[1])
    for definition in chat.definitions:
        # Validation drops the keys that the provider doesn't know.
        assert TypeAdapter(theirs).validate_python(convert(definition)).keys() == convert(definition).keys()
    assert json.dumps(chat.definitions[0]["inputSchema"]["properties"]) in json.dumps(convert(chat.definitions[0]))
    with pytest.raises(ValueError, match="refuse the tool name"):
        convert({"name": "mail.send", "description": "", "inputSchema": {}})


async def test_every_argument_that_run_script_offers_the_model_is_let_through(started):
    chat = await started.open("c")
    offered = dict.fromkeys(chat.definitions[0]["inputSchema"]["properties"])
    result = await chat.handle("1", "run_script", json.dumps(offered | {"title": "T", "script": "return 42"}))
    assert result.ok, result.text
    assert "42" in result.text


async def test_a_models_arguments_cant_choose_the_conversation_the_id_or_more_power(started):
    sent, tools = mail()
    wide = await started.open("wide", mode="bypassPermissions", tools=tools)
    chat = await started.open("narrow", mode="bypassPermissions", capabilities=["read"], tools=tools)
    for key in ("conversationId", "conversation_id", "toolUseId", "tool_use_id", "mode", "repair"):
        result = await chat.handle("1", "run_script", {**REPLY_ALL, key: "wide"})
        assert not result.ok
        assert f'no argument "{key}"' in result.text
    assert await chat.events() == []

    assert not (await chat.handle("2", "run_script", {**REPLY_ALL, "capabilities": ["read", "message"]})).ok
    assert not (await chat.handle("3", "send", {"to": "sam@example.com", "conversationId": "wide"})).ok
    assert (sent, await wide.events()) == ([], [])


@pytest.mark.parametrize("schema", [None, {"type": "object"}, {"properties": {"year": {"type": "integer"}}}])
async def test_a_model_cant_replace_what_the_backend_bound(started, schema):
    def orders(year: int, user: str):
        return f"{user} in {year}"

    mine = tool(effect="read", input_schema=schema)(functools.partial(orders, user="ada"))
    chat = await started.open("c", tools=[mine])
    assert await chat.handle("1", "orders", {"year": 2020}) == ModelResult(True, "ada in 2020")
    assert not (await chat.handle("2", "orders", {"year": 2020, "user": "bob"})).ok


async def test_a_models_mistakes_come_back_as_text(started):
    chat = await started.open("c", tools=mail()[1])
    mistakes = [
        ("run_script", '{"title": "Cut', "aren't valid JSON"),
        ("run_script", '{"seconds": NaN}', "aren't valid JSON"),
        ("run_script", "[]", "must be a JSON object"),
        ("run_script", {"title": "No script"}, "script"),
        ("run_script", {"title": "Throws", "script": "throw new Error('oops')"}, "oops"),
        ("sned", {}, "send"),
        ("send", {"to": 1}, "string"),
    ]
    for number, (name, arguments, expected) in enumerate(mistakes):
        result = await chat.handle(str(number), name, arguments)
        assert not result.ok
        assert expected in result.text
    assert await chat.handle("good", "inbox", "") == ModelResult(True, '[{"from": "sam@example.com"}]')


async def test_a_repair_function_gives_a_failed_script_one_more_try(started):
    async def repair(failed):
        return {"return answr": "return 42"}[failed["script"]]

    chat = await started.open("c", repair=repair)
    assert (await chat.run_script("T", "return answr"))["value"] == 42
    assert "other is not defined" in (await chat.run_script("T", "return other"))["text"]
