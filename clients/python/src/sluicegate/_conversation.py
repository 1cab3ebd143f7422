"""A conversation's methods."""

import asyncio
import contextlib
import uuid
from collections.abc import AsyncGenerator, Awaitable, Callable, Collection
from typing import Any, Unpack, cast

from . import protocol as wire
from ._errors import ConnectionClosed, RpcError
from ._feed import Watcher
from ._model import TEXT_CHARS, Mistake, ModelResult, arguments_of, result_of_call, result_of_run, script_of
from ._rpc import on_wire, spawn
from ._session import Session
from ._trace import traced

# How many events `follow` holds for a slow reader. Past that it reads them from the journal instead.
BACKLOG = 1_000
EVENTS_PER_PAGE = 200


class Conversation:
    """A conversation on the host. Get one from `Sluicegate.open`."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._request = session.request

    @property
    def id(self) -> str:
        return self._session.id

    @property
    def definitions(self) -> list[wire.ToolDefinition]:
        """The tools to give the model, `run_script` first."""
        return self._session.definitions

    @property
    def runs(self) -> list[wire.ScriptRun]:
        """The runs that aren't over, oldest first, whichever process started them."""
        return list(self._session.feed.runs.values())

    @property
    def questions(self) -> list[wire.PermissionRequested]:
        """The questions that wait for an answer, oldest first."""
        return list(self._session.feed.questions.values())

    async def start_turn(self, message: str) -> wire.TurnStarted:
        """`message` is the person's own words, without pasted or attached text: what it names is trusted.

        Give the model the result's `updates`, if it has any. They say how detached jobs ended, and come only once.
        """
        return cast(wire.TurnStarted, await self._request("turn.start", {"message": message}))

    async def end_turn(self) -> None:
        """Stops the turn's runs, except those that are detached."""
        await self._request("turn.end", {})

    async def taint(self, source: wire.NamedSource, **options: Unpack[wire.ReportTaintOptions]) -> None:
        """Reports something that the model read without this host."""
        await self._request("conversation.taint", {**on_wire(options), "source": source})

    async def handle(
        self,
        tool_use_id: str,
        name: str,
        arguments: object,
        *,
        max_chars: int = TEXT_CHARS,
        traceparent: str | None = None,
        withheld: Collection[str] = (),
        detach_after: int | None = None,
    ) -> ModelResult:
        """Carries out a model's tool call, whose arguments are a dict or JSON text.

        The model's own mistakes come back as results, for it to read. A direct call's text is cut at `max_chars`.
        `traceparent` names the span that it belongs under, by default OpenTelemetry's active one.
        `withheld` names the tools that a script may not call.
        Once a question has waited `detach_after` seconds, this gives a `detached` result and the job goes on.
        """
        if detach_after is not None and (not isinstance(detach_after, int) or detach_after < 0):
            raise TypeError("detach_after must be a whole number of seconds.")
        try:
            if name != "run_script":
                given = arguments_of(name, arguments)
                called = await self.call_tool(
                    name, given, tool_use_id=tool_use_id, traceparent=traceparent, detach_after=detach_after
                )
                return result_of_call(called, max_chars)
            params = {**script_of(arguments), "toolUseId": tool_use_id, "traceparent": traceparent}
            if withheld:
                params["withheld"] = sorted(withheld)
            if detach_after is not None:
                params["detachAfter"] = detach_after
            return result_of_run(await self._run(params))
        except (Mistake, RpcError) as error:
            # A message too large or too deep is an invalid request.
            if isinstance(error, RpcError) and error.code not in (RpcError.INVALID_PARAMS, RpcError.INVALID_REQUEST):
                raise
            return ModelResult(False, str(error))

    async def run_script(self, title: str, script: str, **options: Unpack[wire.RunScriptOptions]) -> wire.RunResult:
        """Runs a script. Cancelling the task that awaits this stops the run."""
        return await self._run({**on_wire(options), "title": title, "script": script})

    async def call_tool(
        self,
        tool: str,
        input: object = None,
        *,
        tool_use_id: str | None = None,
        traceparent: str | None = None,
        detach_after: int | None = None,
    ) -> wire.CallResult:
        """Makes one direct call, through the same gate."""
        # The id tells whose call a function serves, and joins the call after a lost connection.
        use_id = str(uuid.uuid4()) if tool_use_id is None else tool_use_id
        with self._begin(use_id):
            params = {"tool": tool, "input": input, "toolUseId": use_id, **traced(traceparent)}
            if detach_after is not None:
                params["detachAfter"] = detach_after
            called = cast(wire.CallResult, await self._request("call_tool", params))
            if called.get("detached"):
                self._session.callers.keep(called["callId"], use_id)
            return called

    async def respond(
        self, permission_id: str, decision: wire.Decision, **options: Unpack[wire.RespondOptions]
    ) -> wire.Responded:
        """Gives the person's answer to a question. `applied` is false if the question was already over."""
        params = {**on_wire(options), "permissionId": permission_id, "decision": decision}
        return cast(wire.Responded, await self._request("permission.respond", params))

    async def plan(self, permission_id: str, *, after: int = 0, limit: int | None = None) -> wire.RowList:
        """One page of the rows of a question's plan."""
        params = {"permissionId": permission_id, "after": after, "limit": limit}
        return cast(wire.RowList, await self._request("permission.plan", params))

    async def plan_rows(self, permission_id: str) -> list[wire.PlanRow]:
        """All the rows of a question's plan."""
        return await all_rows(self._request, {"permissionId": permission_id})

    async def stop(self, run_id: str) -> None:
        await self._request("run.stop", {"runId": run_id})

    async def undo(self, **options: Unpack[wire.UndoOptions]) -> wire.UndoResult:
        """Undoes, redoes or previews the changes of a run or some calls: files, and those of tools that have `undo`."""
        async with self._session.callers.undoing():
            return cast(wire.UndoResult, await self._request("run.undo", on_wire(options)))

    async def reveal(self, text: str) -> str:
        """Fills in the handles of a model's reply, for the person. Never give the result to the model."""
        return cast(wire.Reveal, await self._request("conversation.reveal", {"text": text}))["text"]

    async def outcome(self, run_id: str, success: bool) -> None:
        """Says whether a run did what the person wanted. What has worked becomes advice for that `user_id`."""
        await self._request("run.outcome", {"runId": run_id, "success": success})

    async def check(self) -> wire.ToolCheck:
        """Probable mistakes in its tools' declarations, and what a hijacked model could do with each. Calls no tool."""
        return cast(wire.ToolCheck, await self._request("conversation.check", {}))

    async def grants(self) -> list[wire.LastingGrant]:
        """The grants that still stand: the person's lasting answers, and those given ahead."""
        return cast(wire.GrantList, await self._request("grant.list", {}))["grants"]

    async def withdraw_grant(self, grant_id: str) -> None:
        """Takes one of them back, so that its calls ask again."""
        await self._request("grant.withdraw", {"grantId": grant_id})

    async def explain(self, run_id: str) -> wire.Report:
        """A run's report, which holds no content."""
        return cast(wire.Report, await self._request("run.explain", {"runId": run_id}))

    async def create_token(self, **options: Unpack[wire.CreateTokenOptions]) -> wire.PersonToken:
        """A token and a `url` for the person's browser, or with `permission_id` for one question alone.

        Only the network server makes them.
        """
        return cast(wire.PersonToken, await self._request("token.create", on_wire(options)))

    async def events(self, after: int = 0, *, limit: int | None = None) -> list[wire.Event]:
        """The journal's events with a `seq` greater than `after`: all of them, or the first `limit`."""
        events: list[wire.Event] = []
        while True:
            page = await self._page(after, EVENTS_PER_PAGE if limit is None else limit - len(events))
            events += page["events"]
            if not page.get("more") or len(events) == limit:
                return events
            after = events[-1]["seq"]

    def on_event(self, listener: Callable[[wire.Event], object]) -> Callable[[], None]:
        """Calls `listener`, which may be `async`, with each new event, until the function this returns is called."""
        return self._session.feed.watch(Watcher(event=listener))

    def on_question(self, handler: Callable[[wire.PermissionRequested], object]) -> Callable[[], None]:
        """Calls `handler`, which may be `async`, once for each question: those that are open now, then each new one."""
        return self._session.feed.watch(Watcher(question=handler))

    async def follow(self, after: int = 0) -> AsyncGenerator[wire.Event, None]:
        """Past events and then live ones, with no gap or repeat."""
        live: list[wire.Event] = []
        behind = True
        awake = asyncio.Event()

        def hold(event: wire.Event) -> None:
            nonlocal behind
            if len(live) < BACKLOG:
                live.append(event)
            else:
                behind = True
            awake.set()

        unwatch = self._session.feed.watch(Watcher(event=hold, end=awake.set))
        try:
            while True:
                batch, live = live, []
                if behind:
                    behind = False
                    page = await self._page(after)
                    batch = page["events"]
                    if page.get("more"):
                        behind = True
                elif not batch:
                    if self._session.ended is not None:
                        raise ConnectionClosed(self._session.ended)
                    awake.clear()
                    await awake.wait()
                for event in batch:
                    if event["seq"] > after:
                        after = event["seq"]
                        if self._session.feed.wants(event):
                            yield event
        finally:
            unwatch()

    def release(self) -> None:
        """Lets go of this conversation's functions and listeners, here and in the host, once no job is at work."""
        self._session.wants_release = True
        self._session.release_if_idle()

    async def _page(self, after: int, limit: int = EVENTS_PER_PAGE) -> wire.EventList:
        params = {"after": after, "limit": min(limit, EVENTS_PER_PAGE)}
        return cast(wire.EventList, await self._request("conversation.events", params))

    def _begin(self, use_id: str, rejoins: bool = False) -> contextlib.ExitStack:
        """Notes a run or call as under way, until the result is closed."""
        end = contextlib.ExitStack()
        end.callback(self._session.release_if_idle)
        end.enter_context(self._session.callers.begin(use_id, rejoins))
        return end

    async def _run(self, params: dict[str, Any]) -> wire.RunResult:
        if self._session.repair:
            params = {"repair": True, **params}
        params |= traced(params.pop("traceparent", None))
        use_id = params.get("toolUseId") or str(uuid.uuid4())
        # Cancelled here, while the host is away, it is never sent.
        await self._session.ready()
        unfinished = self._session.feed.run_named(use_id)
        rejoins = unfinished is not None and unfinished.get("script") == params.get("script")
        # The host knows a repaired run by the script that it was first sent.
        if rejoins and unfinished and "repair" in unfinished and "script" in unfinished["repair"]:
            params["script"] = unfinished["repair"]["script"]
        caller = self._begin(use_id, rejoins)
        run = asyncio.create_task(self._request("run_script", {**params, "toolUseId": use_id}))
        run.add_done_callback(lambda _: caller.close())
        try:
            return cast(wire.RunResult, await asyncio.shield(run))
        except asyncio.CancelledError:
            stopping = spawn(self._keep_stopping(use_id))

            def over(_: object) -> None:
                stopping.cancel()
                if not run.cancelled():
                    run.exception()  # Nobody is left to tell.

            run.add_done_callback(over)
            # Waiting means that no call starts after the caller has moved on. Cancelling again skips the wait, and so
            # does a host that is away: it gets the stop when it is back.
            await asyncio.wait([run, self._session.rpc.reader], return_when=asyncio.FIRST_COMPLETED)
            raise

    async def _keep_stopping(self, use_id: str) -> None:
        """Sends a stop on each connection, since the run is sent again on each. The run's end cancels this."""
        rpc = None
        with contextlib.suppress(ConnectionClosed):
            while True:
                rpc = await self._session.ready(rpc)
                with contextlib.suppress(RpcError):
                    await self._request("run.stop", {"toolUseId": use_id})


async def all_rows(request: Callable[[str, dict[str, Any]], Awaitable[Any]], ids: dict[str, Any]) -> list[wire.PlanRow]:
    """Reads every page of the plan of the question that `ids` name."""
    rows: list[wire.PlanRow] = []
    while True:
        page = await request("permission.plan", {**ids, "after": rows[-1]["row"] if rows else 0})
        rows += page["rows"]
        if not page["more"]:
            return rows
