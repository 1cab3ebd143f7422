"""One connection to a host."""

import asyncio
import os
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any, Literal, Self, Unpack, cast

from . import _binary
from ._conversation import Conversation, all_rows
from ._link import Link
from ._requests import Requests
from ._rpc import Message, Rpc, on_wire
from ._session import Inspector, Model, Repairer, Session
from ._tools import Tool
from ._transport import Stdio, Transport, WebSocket
from .protocol import (
    ActivityList,
    ConversationList,
    CreateTokenOptions,
    Decision,
    Deleted,
    GrantList,
    ListActivityOptions,
    ListConversationsOptions,
    ListedQuestion,
    ListGrantsOptions,
    ListQuestionsOptions,
    OpenOptions,
    PersonToken,
    PlanRow,
    QuestionList,
    Responded,
    RespondOptions,
    WebhookData,
)

StrPath = str | os.PathLike[str]
Question = ListedQuestion | WebhookData

RECONNECT_SECONDS = 600


class Sluicegate:
    """One connection to a host, from `start` or `connect`. It serves any number of conversations at once."""

    _requests: Requests
    """Of the newest connection."""

    def __init__(self, dial: Callable[[], Awaitable[Transport]], reconnect: bool | None, seconds: float) -> None:
        self._sessions: dict[str, Session] = {}
        self._dial = dial
        self._link = Link(self._connect, reconnect, seconds)

    @classmethod
    async def start(
        cls,
        *,
        binary: StrPath | None = None,
        data_dir: StrPath | None = None,
        config: StrPath | None = None,
        args: Sequence[str] = (),
        env: Mapping[str, str] | None = None,
        reconnect: bool | None = None,
        reconnect_seconds: float = RECONNECT_SECONDS,
    ) -> Self:
        """Starts `binary serve --stdio args`. By default: `SLUICEGATE_BIN`, the wheel's own, or the `PATH`'s.

        With `reconnect`, a host that ends is started again. By default that is on once a conversation is durable.
        """
        command = ["serve", "--stdio", *args]
        for flag, path in (("--data-dir", data_dir), ("--config", config)):
            if path is not None:
                command += [flag, os.fspath(path)]
        program = os.fspath(binary or _binary.find())
        return await cls(lambda: Stdio.start(program, command, env), reconnect, reconnect_seconds)._ready()

    @classmethod
    async def connect(
        cls,
        url: str,
        *,
        token: str | None = None,
        reconnect: bool | None = None,
        reconnect_seconds: float = RECONNECT_SECONDS,
    ) -> Self:
        """Connects to `sluicegate serve --listen`. The token is `SLUICEGATE_TOKEN` by default.

        With `reconnect`, a lost connection is made again. By default that is on once a conversation is durable.
        """
        token = os.environ.get("SLUICEGATE_TOKEN") if token is None else token
        if not token:
            raise ValueError("The server needs a token. Pass one, or set SLUICEGATE_TOKEN.")
        return await cls(lambda: WebSocket.connect(url, token), reconnect, reconnect_seconds)._ready()

    @property
    def connected(self) -> bool:
        """False while the host is away, and once this is closed."""
        return self._link.rpc.ended is None

    async def open(
        self,
        conversation_id: str,
        *,
        tools: Sequence[Tool[..., Any]] | None = None,
        repair: Repairer | None = None,
        inspect: Inspector | Literal[False] | None = None,
        model: Model | Literal[False] | None = None,
        **options: Unpack[OpenOptions],
    ) -> Conversation:
        """Opens a conversation. Opening it again changes what is given and keeps the rest.

        `repair` is asked once for a new text when a script fails before changing anything.
        `inspect` sees every change before it is judged, whoever's tool makes it. `False` ends that.
        `model` answers a script's `infer`, by asking a model that has no tools. It gives text, or with a `schema`
        either the value or its JSON as text. With `False` scripts have no `infer`, even if the host has a model.
        """
        await self._wait_for_release(conversation_id)
        fresh = Session(conversation_id, self._link, lambda: self._sessions.pop(conversation_id))
        session = self._sessions.setdefault(conversation_id, fresh)
        session.wants_release = False
        await session.open(tools, on_wire(options), inspect, model)
        session.repair = repair or session.repair
        return Conversation(session)

    async def conversations(self, **options: Unpack[ListConversationsOptions]) -> ConversationList:
        """One page of the host's conversations. Pass its `next` as `after` for the one that follows."""
        return cast(ConversationList, await self._link.request("conversation.list", on_wire(options)))

    async def activity(self, **options: Unpack[ListActivityOptions]) -> ActivityList:
        """One page of the changes that were made, newest first, with who allowed each."""
        return cast(ActivityList, await self._link.request("activity.list", on_wire(options)))

    async def questions(self, **options: Unpack[ListQuestionsOptions]) -> QuestionList:
        """One page of the questions that wait, oldest first. Pass its `next` as `after` for the one that follows."""
        return cast(QuestionList, await self._link.request("permission.list", on_wire(options)))

    async def grants(self, **options: Unpack[ListGrantsOptions]) -> GrantList:
        """One page of the "always" answers that still stand, in every conversation."""
        return cast(GrantList, await self._link.request("grant.list", on_wire(options)))

    async def respond(self, question: Question, decision: Decision, **options: Unpack[RespondOptions]) -> Responded:
        """Answers a listed question, or a webhook's, without opening its conversation."""
        params = {**on_wire(options), **_ids_of(question), "decision": decision}
        return cast(Responded, await self._link.request("permission.respond", params))

    async def plan_rows(self, question: Question) -> list[PlanRow]:
        """All the rows of such a question's plan."""
        return await all_rows(self._link.request, _ids_of(question))

    async def create_token(self, question: Question, **options: Unpack[CreateTokenOptions]) -> PersonToken:
        """A token and a `url` for such a question alone. Whoever has them can answer it, with `roles`."""
        return cast(PersonToken, await self._link.request("token.create", on_wire(options) | _ids_of(question)))

    async def delete(self, conversation_id: str) -> bool:
        """Stops a conversation's work and erases its content. Says whether there was such a conversation."""
        await self._wait_for_release(conversation_id)
        session = self._sessions.get(conversation_id)
        # After a reconnect a session opens its conversation again, which must not come second.
        result = await (session or self._link).request("conversation.delete", {"conversationId": conversation_id})
        if session:
            session.drop(f"The conversation {conversation_id} was deleted.")
        return cast(Deleted, result)["deleted"]

    async def delete_tenant(self, tenant: str) -> int:
        """Deletes each of a tenant's conversations, and says how many there were. If it fails, call it again."""
        # A list with no tenant has everyone's.
        if not isinstance(tenant, str) or not tenant:
            raise ValueError("delete_tenant needs a tenant's id.")
        count = 0
        while True:
            page = await self.conversations(tenant=tenant)
            deleted = sum([await self.delete(each["conversationId"]) for each in page["conversations"]])
            if not deleted:
                return count
            count += deleted

    async def close(self, *, grace_seconds: float = 10) -> None:
        """Lets the functions that are running finish, and then ends the connection.

        Their jobs wait for the next backend. It waits for the host to exit if `start` started it.
        """
        if not self._link.is_closing:
            self._link.is_closing = True
            replies = []
            try:
                replies = await self._requests.finish(grace_seconds if self.connected else 0)
            finally:
                await self._link.close(replies)
        await self.wait_closed()

    async def wait_closed(self) -> str:
        """Waits until the connection has ended and won't be made again, and says why."""
        return await asyncio.shield(self._link.closed)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def _ready(self) -> Self:
        await self._link.start(self._resume, self._end)
        return self

    async def _wait_for_release(self, conversation_id: str) -> None:
        session = self._sessions.get(conversation_id)
        if session and session.releasing:
            await asyncio.shield(session.releasing)

    async def _connect(self) -> Rpc:
        requests = Requests(self._sessions)

        def serve(message: Message) -> None:
            if message["method"] != "event":
                requests.serve(message, rpc)
            elif session := self._sessions.get(message["params"]["conversationId"]):
                session.receive(message["params"])

        rpc: Rpc = Rpc(await self._dial(), serve, lambda _: requests.cancel_all())
        self._requests = requests
        return rpc

    def _resume(self, rpc: Rpc) -> None:
        for session in self._sessions.values():
            session.resume(rpc)

    def _end(self, why: str) -> None:
        for session in self._sessions.values():
            session.end(why)


def _ids_of(question: Question) -> dict[str, Any]:
    # Without one, `token.create` would make a token for the whole conversation.
    if not question.get("permissionId"):
        raise ValueError("This needs a question, with its permissionId.")
    return {"conversationId": question["conversationId"], "permissionId": question["permissionId"]}
