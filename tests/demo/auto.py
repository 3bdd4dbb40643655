"""The story, unattended."""

import re
import textwrap

from tests.demo.scripts import GATE
from tests.demo.story import PEOPLE
from tests.fake_github import Refused


async def play(story):
    """Whether it ended as it should."""
    seen = {}

    async def report():
        await story.world.settle()
        for name, check in (story.pull.checks | story.release_checks).items():
            if seen.get(name) != (check.id, check.summary):
                seen[name] = check.id, check.summary
                _say(f"{name}: {check.conclusion or check.status} ({check.title})")
                for note in check.annotations:
                    _say(f"  {note['path']}:{note['start_line']}: {note.get('title', note['message'])}")
                if name == GATE:
                    _say(
                        textwrap.indent(check.summary.split("\n\n")[0].removeprefix("> [!WARNING]\n> "), "  ")
                    )
        for comment in story.conversation:
            if comment.author not in PEOPLE and comment.id not in seen:
                seen[comment.id] = comment.body
                _say(f"{comment.author} replies: {_visible(comment.body)}")

    print(f"\nBundles go to {story.store}.")
    _show_disk(story)
    print(f"\nauthor opens #{story.pull.number}, {story.pull.title}", flush=True)
    await report()
    approvals = [("reviewer", "Approve", story.gated)] * len(story.script.roots)
    for person, action, *subject in [*story.script.moves, *approvals]:
        print(f"\n{person} presses {': '.join([action, *subject])}", flush=True)
        try:
            story.place.act(person, action, *subject)
        except Refused as refusal:
            _say(f"Refused: {refusal}")
        await report()

    print("\nThe comment on the pull request, with the receipt\n")
    _say(_visible(story.summary.body))
    _show_disk(story)
    return story.is_applied


def _show_disk(story):
    print("\nOn disk")
    for name, text in story.on_disk.items():
        _say(f"{name}: {text}")


def _visible(markdown):
    return re.sub(r"<!--.*?-->", "", markdown).strip()


def _say(text):
    print(textwrap.indent(text, "  "), flush=True)
