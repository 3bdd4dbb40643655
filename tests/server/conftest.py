import asyncio
import os

import aiohttp
import pytest
from typer.testing import CliRunner

from plangate.cli.main import app


@pytest.fixture
async def http():
    """A client that keeps cookies, as a browser does."""
    async with aiohttp.ClientSession(cookie_jar=aiohttp.CookieJar(unsafe=True)) as session:
        yield session


@pytest.fixture
def plangate():
    """Runs a command in this process, with no PLANGATE_* variables but those given."""

    async def run(env, *arguments, ok=True):
        unset = {name: None for name in os.environ if name.startswith("PLANGATE_")}
        # Importing is most of a command's cost. The real process is tested in test_process.py.
        result = await asyncio.to_thread(
            CliRunner().invoke, app, list(map(str, arguments)), env=unset | env, catch_exceptions=False
        )
        assert (result.exit_code == 0) is ok, result.output
        return result.stdout if ok else result.stderr

    return run


@pytest.fixture
def postgres_url(postgres):
    return postgres.create_database()


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request):
    """None stands for SQLite in the data directory."""
    return request.getfixturevalue("postgres_url") if request.param == "postgresql" else None
