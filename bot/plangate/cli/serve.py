"""`plangate serve`."""

import os
from typing import Annotated

import typer

# Within the 30 seconds that container platforms allow before they kill.
_LONGEST_STOP_SECONDS = 25


def serve(
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[
        int, typer.Option(min=0, max=65535, help="The port to listen on; 0 picks a free one.")
    ] = 8080,
) -> None:
    """Run the bot. It takes its settings from PLANGATE_* variables; without any, it offers a setup page."""
    import asyncio

    from plangate.server import logs
    from plangate.web.site import ConfigError

    try:
        logs.configure(os.environ)
        asyncio.run(_serve(host, port))
    except ConfigError as error:
        typer.echo(error, err=True)
        raise typer.Exit(1) from None


async def _serve(host: str, port: int) -> None:
    import asyncio
    import gc
    import logging
    import signal
    import threading
    from contextlib import closing

    from plangate.passes.workers import Workers
    from plangate.server.app import serving
    from plangate.server.config import read_config

    log, stop = logging.getLogger(__name__), asyncio.Event()

    def give_up() -> None:
        log.warning("Stopped without waiting; unfinished work will be repeated")
        os._exit(1)

    def on_signal(number: int) -> None:
        if stop.is_set():
            # SIGTERM often comes twice: to the process group, and again from a parent such as make.
            if number == signal.SIGINT:
                give_up()
            return
        log.info("Stopping")
        stop.set()
        # A thread that waits for git cannot be cancelled.
        deadline = threading.Timer(_LONGEST_STOP_SECONDS, give_up)
        deadline.daemon = True
        deadline.start()

    config = read_config(os.environ)
    # aiohttp reads .netrc along with the proxy settings, and a login there would clash with the App's token.
    os.environ["NETRC"] = os.devnull
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, on_signal, number)
    links: list[str] = []
    with closing(Workers()) as workers:
        async with serving(config, workers, host, port, invite=links.append) as address:
            # Or every full collection walks all that was imported.
            gc.freeze()
            gc.set_threshold(10_000)
            typer.echo(f"plangate is listening on {address}")
            for link in links:
                typer.echo(
                    f"It has no GitHub App yet. To create one, open this link, which works once:\n{link}"
                )
            await stop.wait()
    # Closing the loop would restore the default, by which a repeated SIGTERM kills.
    asyncio.get_running_loop().remove_signal_handler(signal.SIGTERM)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    log.info("Stopped")
