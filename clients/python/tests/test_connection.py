import asyncio

import pytest
from backend import endless

from sluicegate import ConnectionClosed, RpcError, Sluicegate


async def test_a_host_that_cant_start_says_why(tmp_path):
    with pytest.raises(ConnectionClosed, match=r"Can't start .*SLUICEGATE_BIN"):
        await Sluicegate.start(binary=tmp_path / "missing")
    (config := tmp_path / "bad.toml").write_text("[limits]\nsecnods = 1\n")
    with pytest.raises(ConnectionClosed, match="secnods"):
        await Sluicegate.start(config=config, data_dir=tmp_path / "data")


async def test_a_connected_client_needs_the_right_token(server, connected):
    url, _, _ = server
    with pytest.raises(ConnectionClosed, match=r"401\. Check the token"):
        await Sluicegate.connect(url, token="wrong")
    with pytest.raises(ValueError, match="needs a token"):
        await Sluicegate.connect(url, token="")

    minted = await (await connected.open("c")).create_token(seconds=600)
    async with await Sluicegate.connect(url, token=minted["token"]) as person:
        with pytest.raises(RpcError) as refused:
            await person.open("c")
    assert refused.value.code == RpcError.FORBIDDEN


async def test_when_a_connected_server_dies_requests_fail_and_functions_are_cancelled(server, connected):
    wait, begun, cancelled = endless("read")
    calling = asyncio.create_task((await connected.open("c", durable=False, tools=[wait])).call_tool("wait"))
    await begun.wait()
    _, _, child = server
    child.kill()
    await child.wait()
    with pytest.raises(ConnectionClosed):
        await calling
    await cancelled.wait()
