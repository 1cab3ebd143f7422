import asyncio
import re
from signal import SIGKILL

from backend import question
from deployments import Server

CONFIG = """mcp.allow = ["notes/*"]
[openapi.notes]
spec = "api.yaml"
url = "http://127.0.0.1:PORT"
variables = ["KEY"]
headers.X-Key = "${KEY}"
"""


async def test_the_latest_servers_are_given_again_after_a_restart(tmp_path):
    keys = []

    async def answer(reader, writer):
        keys.extend(re.findall(r"x-key: (\S+)", (await reader.readuntil(b"\r\n\r\n")).decode()))
        writer.write(b"HTTP/1.1 204 No Content\r\nConnection: close\r\n\r\n")
        writer.close()

    async with await asyncio.start_server(answer, "127.0.0.1") as api, Server(tmp_path) as host:
        (tmp_path / "api.yaml").write_text("openapi: 3.1.0\npaths: { /notes: { post: { operationId: add } } }")
        (tmp_path / "config.toml").write_text(CONFIG.replace("PORT", str(api.sockets[0].getsockname()[1])))
        host.flags = ["--config", tmp_path / "config.toml"]
        await host.up()
        gate = await host.client()

        await gate.open("c", tenant="acme", servers={"notes": {"KEY": "the-first-key"}})
        servers = {"notes": {"KEY": "the-second-key"}}
        await gate.open("c", servers=servers)
        servers["notes"]["KEY"] = "another-tenants-key"
        chat = await gate.open("c", mode="default")
        script = {"title": "Add", "script": "await tools.notes.add()"}
        handled = asyncio.create_task(chat.handle("use-1", "run_script", script))
        permission_id = (await question(chat))["permissionId"]
        await host.down(SIGKILL)
        await host.up()
        await chat.respond(permission_id, "allow")
        assert ((await handled).ok, keys) == (True, ["the-second-key"])
