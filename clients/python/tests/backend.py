"""Tools and waits that the tests share."""

import asyncio
import contextlib

from sluicegate import tool

REPLY_ALL = {
    "title": "Reply to everyone",
    "script": "for (const { from } of await tools.inbox({})) await tools.send({ to: from });",
}


def mail():
    sent = []

    @tool(effect="read", untrusted=True)
    def inbox():
        return [{"from": "sam@example.com"}]

    @tool(effect="send", destinations="/to")
    async def send(to: str):
        sent.append(to)

    return sent, [inbox, send]


def endless(effect):
    """A tool that works until it is cancelled."""
    begun, cancelled = asyncio.Event(), asyncio.Event()

    @tool(effect=effect)
    async def wait():
        begun.set()
        try:
            await asyncio.Future()
        finally:
            cancelled.set()

    return wait, begun, cancelled


async def first(chat, kind):
    """The first event of a type, past or future."""
    async with contextlib.aclosing(chat.follow()) as events:
        async for event in events:
            if event["type"] == kind:
                return event


async def question(chat):
    """The first question that is open, now or later."""
    asked = asyncio.Queue()
    unlisten = chat.on_question(asked.put_nowait)
    try:
        return await asked.get()
    finally:
        unlisten()


async def until(condition):
    while not condition():
        await asyncio.sleep(0.01)


def answering(chat, decision):
    """Gives every question the same answer, and returns the list that they are added to."""
    asked = []

    async def answer(question):
        asked.append(question)
        await chat.respond(question["permissionId"], decision)

    chat.on_question(answer)
    return asked
