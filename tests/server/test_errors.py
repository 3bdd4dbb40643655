"""What the bot makes of errors."""

import asyncio

import aiohttp
import pytest

from plangate.github.client import App, GitHubError, Host
from tests.fake_github.accounts import App as Registered


async def test_a_garbled_answer_does_not_put_the_token_in_the_error():
    async def garble(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(b"Not HTTP\r\n\r\n")
        writer.close()

    async with await asyncio.start_server(garble, "127.0.0.1") as server, aiohttp.ClientSession() as session:
        host = Host.at(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}")
        app = App(session, host, 1, Registered({}).private_key)
        with pytest.raises(GitHubError, match="did not answer POST") as caught:
            await app.client().post("/anything", data={})
        assert await app.token(None) not in str(caught.value)
