import enum
import json
from datetime import UTC, date, datetime
from decimal import Decimal
from typing import Annotated, NotRequired, TypedDict
from uuid import UUID

import pytest
from pydantic import BaseModel, Field, field_validator

from sluicegate import tool


class Size(enum.Enum):
    SMALL = "small"


class Address(TypedDict):
    city: str
    floor: NotRequired[int]


class Customer(BaseModel):
    name: str

    @field_validator("name")
    @classmethod
    def is_known(cls, name):
        if name == "nobody":
            raise ValueError("there is no such customer")
        return name


class Receipt(BaseModel):
    number: int
    sent_at: datetime = Field(serialization_alias="sentAt")


async def test_arguments_arrive_as_their_types_and_are_checked(started):
    got = []

    @tool(effect="read")
    def order(
        customer: Customer,
        day: date,
        size: Size,
        price: Decimal,
        key: UUID,
        stops: list[Address],
        count: int = Field(default=1, le=100),
        from_: Annotated[str, Field(alias="from")] = "shop",
        token: str = "a-secret-default",
    ):
        got.append((customer, day, size, price, key, stops, count, from_, token))

    chat = await started.open("c", tools=[order])
    assert "a-secret-default" not in json.dumps(chat.definitions)
    given = {
        "customer": {"name": "Ada"},
        "day": "2030-01-02",
        "size": "small",
        "price": "1.10",
        "key": str(UUID(int=7)),
        "stops": [{"city": "Oslo"}],
        "from": "web",
    }
    assert (await chat.call_tool("order", given))["ok"]
    parsed = (Customer(name="Ada"), date(2030, 1, 2), Size.SMALL, Decimal("1.10"), UUID(int=7), [{"city": "Oslo"}])
    assert got == [(*parsed, 1, "web", "a-secret-default")]
    for wrong, expected in [
        ({"count": 101}, "100"),
        ({"day": "2030-02-30"}, "day"),
        ({"stops": [{"floor": 1}]}, "city"),
        ({"customer": {"name": "nobody"}}, "customer.name: Value error, there is no such customer"),
    ]:
        assert expected in (await chat.call_tool("order", given | wrong))["error"]["message"]
    assert len(got) == 1


def test_a_type_with_no_schema_is_refused_as_an_argument_but_not_as_an_answer():
    class Socket: ...

    def takes(socket: Socket): ...

    def gives() -> Socket: ...

    with pytest.raises(TypeError, match=r"Socket.*Give the tool an input_schema"):
        tool()(takes)
    assert "outputSchema" not in tool()(gives).spec


async def test_a_return_type_is_shown_to_the_model_and_its_value_becomes_json(started):
    @tool(effect="send")
    def send() -> list[Receipt]:
        return [Receipt(number=1, sent_at=datetime(2030, 1, 2, tzinfo=UTC))]

    chat = await started.open("c", profile="standard", tools=[send])
    assert "sentAt: string" in chat.definitions[0]["description"]
    assert (await chat.call_tool("send"))["value"] == [{"number": 1, "sentAt": "2030-01-02T00:00:00Z"}]


@pytest.mark.parametrize("answer", [object(), float("nan"), b"\xff"])
async def test_a_change_that_returned_has_succeeded_whatever_it_returned(started, answer):
    chat = await started.open("c", profile="standard", tools=[tool(name="send", effect="send")(lambda: answer)])
    result = await chat.handle("1", "send", {})
    assert (result.ok, "send ran, but its answer can't be sent" in result.text) == (True, True)


def test_a_function_that_a_call_wouldnt_run_is_refused():
    async def send():
        yield "sent"

    with pytest.raises(TypeError, match="send yields"):
        tool(effect="send")(send)
