import argparse
import asyncio
import signal
import socket
import sys

from tests.demo import auto, page, story
from tests.demo.estate import Estate
from tests.demo.scripts import STORIES
from tests.support import tools

PROGRAMS = ("tofu", "terraform")


def parse_arguments():
    parser = argparse.ArgumentParser(
        prog="python -m tests.demo",
        description="Plays a pull request on a simulated GitHub, with a real apply.",
    )
    parser.add_argument("--auto", action="store_true", help="play it unattended and print what happens")
    parser.add_argument(
        "--port", type=int, default=0, help="the page's port on 127.0.0.1 (default: a free one)"
    )
    parser.add_argument("--story", choices=STORIES, help="default: the first, or with --auto all")
    parser.add_argument("--tool", choices=PROGRAMS, help="default: the first that is installed")
    return parser.parse_args()


def listen(port):
    try:
        return socket.create_server(("127.0.0.1", port))
    except (OSError, OverflowError) as error:
        sys.exit(f"Cannot listen on port {port}: {error}. Name another, or none for a free one.")


async def run(program, names, listener):
    """Serves the first story's page on `listener`, or without one plays the stories unattended."""
    # SIGINT too, which Python leaves ignored when a script starts this in the background.
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, asyncio.current_task().cancel)
    for name in names:
        print(
            f"Story {name}: starting a simulated GitHub and the bot, and deploying with {program}...",
            flush=True,
        )
        async with story.begin(program, name) as started:
            if listener:
                estate = Estate(started.world, program)
                async with estate.growing(), page.serving(started, estate, listener) as url:
                    print(f"Open {url} in a browser. Ctrl-C ends the demo and removes its files.", flush=True)
                    await asyncio.Future()
            if not await auto.play(started):
                return f"The story did not end with {started.script.ending} on disk."
    return 0


def main():
    arguments = parse_arguments()
    program = arguments.tool or next(filter(tools.find, PROGRAMS), PROGRAMS[0])
    for name in (program, "providers"):
        if not tools.find(name):
            return f"The demo needs {name}. {tools.HOW_TO_GET[name]}"
    names = [arguments.story] if arguments.story else list(STORIES)
    try:
        return asyncio.run(run(program, names, None if arguments.auto else listen(arguments.port)))
    except (KeyboardInterrupt, asyncio.CancelledError):
        return "Interrupted." if arguments.auto else 0


if __name__ == "__main__":
    sys.exit(main())
