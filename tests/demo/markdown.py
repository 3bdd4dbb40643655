"""Markdown as GitHub shows it: raw HTML is parsed, and only harmless tags are kept."""

import re
from html import escape
from html.parser import HTMLParser

import cmarkgfm
from cmarkgfm.cmark import Options
from markupsafe import Markup

TAGS = re.compile(
    "a|b|blockquote|br|code|del|details|em|h[1-6]|hr|i|kbd|li|ol|p|pre|strong|sub|summary|sup|ul"
    "|table|tbody|td|th|thead|tr"
)
DIFF_LINES = {"+": "added", "-": "removed", "!": "changed", "#": "remark", "@": "remark"}
ALERT = re.compile(r"(?<=<blockquote>\n<p>)\[!(NOTE|TIP|IMPORTANT|WARNING|CAUTION)\]\n")
# The bot and the simulated GitHub are the only places that a link can lead to.
LOCAL = re.compile(r"http://127\.0\.0\.1:\d+/")


def render(text):
    options = Options.CMARK_OPT_UNSAFE | Options.CMARK_OPT_GITHUB_PRE_LANG
    html = cmarkgfm.github_flavored_markdown_to_html(text or "", options)
    cleaner = _Cleaner()
    cleaner.feed(ALERT.sub(lambda match: f"<strong>{match[1].title()}</strong><br>", html))
    return Markup(cleaner.finish())


class _Cleaner(HTMLParser):
    def __init__(self):
        super().__init__()
        self._html = []
        self._open = []
        self._language = None

    def handle_starttag(self, tag, attributes):
        if not TAGS.fullmatch(tag):
            return
        attributes, kept = dict(attributes), ""
        if tag == "pre":
            self._language = attributes.get("lang")
        elif tag == "details" and "open" in attributes:
            kept = " open"
        elif tag == "a" and LOCAL.match(address := attributes.get("href") or ""):
            kept = f' href="{escape(address)}"'
        self._html.append(f"<{tag}{kept}>")
        if tag not in ("br", "hr"):
            self._open.append(tag)

    def handle_endtag(self, tag):
        while tag in self._open:
            self._html.append(f"</{(closed := self._open.pop())}>")
            if closed == tag:
                return

    def handle_data(self, data):
        if "pre" in self._open and self._language == "diff":
            for line in data.splitlines(keepends=True):
                self._html.append(f'<span class="line {DIFF_LINES.get(line[0], "")}">{escape(line)}</span>')
        elif "code" in self._open:
            self._html.append(escape(data))
        else:
            self._html.append(re.sub(r"\b([0-9a-f]{7})[0-9a-f]{33}\b", r"<code>\1</code>", escape(data)))

    def finish(self):
        self.close()
        return "".join(self._html + [f"</{tag}>" for tag in reversed(self._open)])
