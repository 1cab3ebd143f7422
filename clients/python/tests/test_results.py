import json
from pathlib import Path

import pytest
from anthropic.types import ToolResultBlockParam
from openai.types.chat import ChatCompletionToolMessageParam, ChatCompletionUserMessageParam
from openai.types.responses.response_input_param import FunctionCallOutput
from pydantic import TypeAdapter

from sluicegate import Image, ModelResult, anthropic_result, openai_responses_result, openai_results, tool

DOT = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABAQAAAAA3bvkkAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg=="
PNG = {"type": "image", "data": DOT, "mimeType": "image/png"}


async def test_a_direct_calls_text_is_bounded(started):
    def fails():
        raise ValueError("no " * 1000)

    tools = [tool(name="dump", effect="read")(lambda: "x" * 5_000_000), tool(effect="read")(fails)]
    chat = await started.open("c", tools=tools)
    result = await chat.handle("1", "dump", {})
    assert result.ok
    assert result.text.startswith("x" * 20_000 + "\n[Cut at 20000 of 5000000 characters.")
    assert len((await chat.handle("2", "fails", {}, max_chars=100)).text) < 250


@pytest.mark.parametrize(
    ("name", "given"), [("shot", {}), ("run_script", {"title": "T", "script": "return tools.shot({})"})]
)
async def test_images_come_apart_from_the_text(started, name, given):
    drawing = PNG | {"data": "PHN2Zy8+", "mimeType": "image/svg+xml"}
    chat = await started.open("c", tools=[tool(name="shot", effect="read")(lambda: {"pages": [PNG, drawing]})])
    result = await chat.handle("1", name, given)
    assert result.images == (Image(PNG["data"], "image/png"),)
    assert PNG["data"] not in result.text
    assert "(image 1, 69 bytes)" in result.text
    assert "1 of 2 images are shown" in result.text


async def test_only_images_that_providers_take_are_shown_and_under_their_true_type(started):
    chat = await started.open("c")
    for each in json.loads((Path(__file__).parents[3] / "tests/fixtures/images.json").read_text()):
        block = json.dumps({"type": "image", "data": each["data"], "mimeType": "image/bmp"})
        result = await chat.handle(each["name"], "run_script", {"title": "T", "script": f"return {block}"})
        assert [image.mime_type for image in result.images] == each["shownAs"], each["name"]


def test_results_fit_the_providers_own_types():
    def checked(theirs, value):
        # Validation drops the keys that the provider doesn't know, and dumping reads the lazy lists.
        adapter = TypeAdapter(theirs)
        assert adapter.dump_python(adapter.validate_python(value), mode="json", warnings=False) == value
        return value

    shown, failed = ModelResult(True, "A page", images=(Image(PNG["data"], "image/png"),)), ModelResult(False, "No")
    url = f"data:image/png;base64,{PNG['data']}"
    assert checked(ToolResultBlockParam, anthropic_result("a", shown))["content"][1]["source"]["data"] == PNG["data"]
    assert checked(ToolResultBlockParam, anthropic_result("b", failed))["is_error"]
    assert checked(FunctionCallOutput, openai_responses_result("a", shown))["output"][1]["image_url"] == url
    *answers, pictures = openai_results({"a": shown, "b": failed})
    assert [checked(ChatCompletionToolMessageParam, each)["tool_call_id"] for each in answers] == ["a", "b"]
    assert checked(ChatCompletionUserMessageParam, pictures)["content"][1]["image_url"]["url"] == url
