"""Small plans written by hand, and GitHub's own Markdown parser to read what is made of them."""

import json
from html.parser import HTMLParser

import cmarkgfm
from cmarkgfm.cmark import Options
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

from plangate.terraform.masking import Masker
from plangate.terraform.plan_report import read_plan

seeded = settings(derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck))
_PIECES = [
    *"`|*_~\\<>&![]()#-+=:$@ \t\r\n\0\x1b\u202e\u2028aé1.😀",
    "```",
    "~~~",
    "    ",
    "1. ",
    "---",
    "&amp;",
    "&#64;",
]
_PIECES += [
    "</details>",
    "<img src=x>",
    "<!--",
    "[a](b)",
    "[^1]",
    "@octocat",
    "#12",
    "GH-3",
    ":tada:",
    "a@b.test",
]
_PIECES += ["https://evil.test", "www.evil.test", "\n::error::x", "##[group]", "\n> [!NOTE]", "\n- [ ] "]
hostile = st.lists(st.sampled_from(_PIECES), max_size=12).map("".join)


def resource(before, after, actions=None, address="a_thing.x", about=None, **change):
    actions = actions or ["create" if before is None else "delete" if after is None else "update"]
    change = {"actions": actions, "before": before, "after": after, **change}
    return {"address": address, "change": change, **(about or {})}


def plan(*resources, **more):
    return json.dumps({"format_version": "1.2", "resource_changes": resources, **more}).encode()


def read(data, key=b"key", **masking):
    return read_plan(data, key=key, masker=Masker(**masking))


class Rendered(HTMLParser):
    """Raw HTML is let through, as GitHub lets much of it through."""

    def __init__(self, markdown):
        super().__init__()
        self.tags, self.links, self.open = [], [], []
        # `prose` is the text outside code, where GitHub looks for mentions and references.
        self.text = self.prose = ""
        self.feed(cmarkgfm.github_flavored_markdown_to_html(markdown, options=Options.CMARK_OPT_UNSAFE))

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.links += [value for name, value in attrs if name in ("href", "src")]
        if tag != "br":
            self.open.append(tag)

    def handle_endtag(self, tag):
        assert tag == "br" or self.open.pop() == tag

    def handle_data(self, data):
        self.text += data
        self.prose += " " if "code" in self.open else data
