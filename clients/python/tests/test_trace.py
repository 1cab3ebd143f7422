import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from opentelemetry import baggage, context, trace
from opentelemetry.sdk.trace import TracerProvider

import sluicegate
from sluicegate import Sluicegate, current_call, tool

GIVEN = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
SCRIPT = {"title": "Look", "script": "return tools.look({})"}
tracer = TracerProvider().get_tracer("backend")


@tool(effect="read")
def look():
    with tracer.start_as_current_span("look") as span:
        parent = f"00-{span.parent.trace_id:032x}-{span.parent.span_id:016x}-01" if span.parent else None
        return {"parent": parent, "given": current_call().traceparent, "user": baggage.get_baggage("user")}


@pytest.fixture
def collector():
    """Its URL, and the bodies that it is sent."""
    bodies = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            bodies.append(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_response(200)
            self.send_header("Content-Length", "0")
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}", bodies
        server.shutdown()


async def test_a_tools_span_is_under_the_hosts_in_the_callers_trace(tmp_path, collector):
    url, bodies = collector
    env = {**os.environ, "OTEL_EXPORTER_OTLP_ENDPOINT": url}
    async with await Sluicegate.start(data_dir=tmp_path, env=env) as gate:
        chat = await gate.open("c", tools=[look])
        token = context.attach(baggage.set_baggage("user", "ada"))
        with tracer.start_as_current_span("request") as request:
            results = [await chat.run_script(**SCRIPT), await chat.call_tool("look")]
        context.detach(token)
    caller = request.get_span_context()
    for seen in (each["value"] for each in results):
        _, trace_id, span_id, _ = seen["parent"].split("-")
        assert (int(trace_id, 16), seen["user"]) == (caller.trace_id, "ada")
        assert seen["given"].startswith(f"00-{trace_id}-{span_id}-")
        assert int(span_id, 16) != caller.span_id
        assert bytes.fromhex(span_id) in b"".join(bodies)


async def test_an_explicit_traceparent_wins_and_with_no_span_there_is_none(started):
    chat = await started.open("c", tools=[look])
    with tracer.start_as_current_span("another request"):
        assert (await chat.run_script(**SCRIPT, traceparent=GIVEN))["value"]["parent"] == GIVEN
        assert (await chat.call_tool("look", traceparent=GIVEN))["value"]["parent"] == GIVEN
        for name, arguments in (("look", {}), ("run_script", SCRIPT)):
            assert (await chat.handle(name, name, arguments, traceparent=GIVEN)).text.count(GIVEN) == 2
    assert (await chat.call_tool("look"))["value"] == {"parent": None, "given": None, "user": None}


async def test_with_a_host_that_doesnt_trace_a_tool_has_the_callers_live_span(started):
    note = tool(name="note", effect="read")(lambda: trace.get_current_span().set_attribute("noted", True))
    chat = await started.open("c", tools=[note])
    with tracer.start_as_current_span("request") as request:
        await chat.call_tool("note")
    assert request.attributes == {"noted": True}


def test_without_opentelemetry_an_explicit_traceparent_still_reaches_the_tool(tmp_path):
    program = f"""
import asyncio, sys
sys.modules["opentelemetry"] = None
from sluicegate import Sluicegate, current_call, tool

async def main():
    async with await Sluicegate.start(data_dir=".") as gate:
        chat = await gate.open("c", tools=[tool(name="look", effect="read")(lambda: current_call().traceparent)])
        print((await chat.call_tool("look", traceparent="{GIVEN}"))["value"])

asyncio.run(main())
"""
    env = {**os.environ, "PYTHONPATH": str(Path(sluicegate.__file__).parent.parent)}
    assert subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, env=env, text=True).strip() == GIVEN
