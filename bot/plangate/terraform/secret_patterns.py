"""What looks like a secret though nothing marks it: by its name, or by its form."""

import re
from collections.abc import Callable, Iterator

Span = tuple[int, int]

_WORD_START = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|[\W_]+")
_SECRET_NAME = re.compile(
    r"passw(?:or)?d|pass_?phrase|secret(?!s_?manager|ar)|token(?!i[sz])|credential|connection_?string"
    r"|(?:access|account|api|app|auth|client|encryption|instrumentation|licen[cs]e|master|primary|private"
    r"|secondary|shared|signing|storage|subscription)_?key(?!_?vault)"
    r"|(?<![a-z])(?:pwd?|pass|psk|dsn|authorization|conn_?str)$"
)
# Names with these endings describe a secret, and do not hold one.
_ABOUT = re.compile(
    r"(?:^|_)(?:arns?|count|days|enabled|endpoint|expiry|from|(?<!access_key_)ids?|length|method|mode|names?|path"
    r"|permissions|policy|refs?|size|source|ttl|type|units|validity|versions?)$|^http_tokens$"
)

_QUOTED = r"""\\"(?:(?!\\").)*+(?:\\")?|"(?:[^"\\]|\\.)*+"?|'[^']*+'?"""
_SIGN = r"[ \t]*+(=>|=(?!=)|:(?!//))[ \t]*+"
_NAMED = re.compile(
    rf"""(?<![\w.-])(?=([\w.-]++)(?:\\?["'])?\]?{_SIGN})|(?="([^"=;]{{1,200}}+)"{_SIGN})"""
    r"|(?<!\S)(?=--([\w-]++)( )(?!-))"
)
_ELEMENT = re.compile(r"<([\w.:-]++)>([^<]++)(?=</\1>)")
_YAML_PAIR = re.compile(r"""[\s-]*+("?)(name|value)\1: ++["']?(.*?)["']?""")
_STRING = re.compile(_QUOTED)
_LETTER = re.compile(r"[A-Za-z]")
_ARROW = re.compile(r" -> ")
_TIGHT_VALUE = re.compile(r"""\{[^}]*+\}|[^\s;&"']++""")
_CONNECTION_VALUE = re.compile(r"""\{[^}]*+\}|[^;"'=]++(?=;)""")
# In a sentence such as "cannot get a token: access denied", what follows the colon is no value.
_WORD_IN_PROSE = re.compile(r"\S++(?=\s*$)|(?=\S*\d)\S{6,}+(?<!:)|[\\\"'{\[]")
_HEREDOC = re.compile(r"<<-?(\w+)")
_NO_SECRET = re.compile(
    r"(?:(?:var|local|module|data|each)\.[\w.\[\]-]+|null|true|false|\"\"|\[\]|\{\}"
    r"|\((?:sensitive value|known after apply)\))[\s,]*$"
    # The tool's progress lines, after an address such as `random_password.admin`.
    r"|(?:Refreshing|Creat|Modif|Destr|Read|Still|Import|Preparing|Provisioning|Plan to|Drift|Open|Clos)\w*"
    r"(?:\.\.\.| [a-z'])"
)
_FORMS = re.compile(
    r"://[^\s:/@\"']*+:([^\s/\"]+)@"
    # Generated passwords have slashes. A port, which a path with an @ can follow, is all digits.
    r"|://[^\s:/@\"']*+:(?!\d*+/)([^\s@\"]{1,200}+)@"
    r"|\bjdbc:oracle:\w++:\w++/([^\s@]{1,200}+)@"
    r"|\bcurl\s[^|;]{0,200}?(?<!\S)(?:-u|--user)[ =][\"']?[^\s:]*+:([^\s\"']++)"
    r"|(?<=http)s?://([\w.~%-]{16,}+)@"
    r"|:([^\s:/]+)@(?:tcp|unix)\("
    r"|[?&;](?:sig|[\w-]*Signature|code|key)=([^\s&\"']{12,}+)"
    r"|\b(?:Bearer|Basic) (?![A-Z]?[a-z]+(?![\w+/=-]))([\w.~+/=-]{12,}+)"
    r"|\bsensitive\(\"((?:[^\"\\]|\\.)++)"
    r"|hooks\.slack\.com/services/([\w/]++)"
    r"|\b(gh[pousr]_\w{30,}+|github_pat_\w{30,}+|glpat-[\w-]{20,}+|xox[abprs]-[\w-]{10,}+"
    r"|A[KS]IA[A-Z0-9]{16}\b|AIza[\w-]{35}|(?<!-)eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*+)"
)
_HINT = re.compile(
    r"[:=]|--|</|Bearer |Basic |sensitive\(|hooks\.|gh[pousr]_|github_pat_|glpat-|xox|A[KS]IA|AIza|eyJ"
)
_PEM = re.compile(r"-----(BEGIN|END) [A-Z0-9 ]+-----")
_PEM_BODY = re.compile(r"[A-Za-z0-9+/]{16}")
# A message can quote just a PEM block's first line, which must not hide the rest of a log.
_MAX_ODD_PEM_LINES = 5
_MAX_OPEN_LINES = 500


def secret_name(name: str) -> bool:
    words = _words(name)
    return bool(_SECRET_NAME.search(words)) and not _ABOUT.search(words)


def describes(name: str) -> bool:
    """Whether the name describes a secret without holding it, as `name` and `version` do."""
    return bool(_ABOUT.search(_words(name)))


def suspicious(text: str) -> bool:
    """A quick test, which is False only if a `Scanner` would find nothing."""
    return bool(_HINT.search(text))


class Scanner:
    """Finds secrets in the lines of one text. It remembers a value that runs over several."""

    def __init__(self, is_secret: Callable[[str], bool]) -> None:
        self._is_secret = is_secret
        self._pem_lines_left = 0
        self._open_lines_left = 0
        self._heredoc: str | None = None
        self._depth = 0
        self._yaml_indent: int | None = None
        self._after_secret_name = False

    def spans(self, line: str) -> list[Span]:
        spans = list(self._pem(line))
        if self._continues(line):
            return [(_indent(line), len(line))]
        if suspicious(line):
            spans += (found.span(found.lastindex or 0) for found in _FORMS.finditer(line))
            spans += self._named(line)
            spans += (found.span(2) for found in _ELEMENT.finditer(line) if self._is_secret(found[1]))
        return spans + self._paired(line)

    def _paired(self, line: str) -> list[Span]:
        """In YAML, `name: DB_PASSWORD` has its `value` on the next line."""
        found, wanted = _YAML_PAIR.fullmatch(line), self._after_secret_name
        self._after_secret_name = bool(found and found[2] == "name" and self._is_secret(found[3]))
        return [found.span(3)] if wanted and found and found[2] == "value" else []

    def _pem(self, line: str) -> Iterator[Span]:
        start = _indent(line) if self._pem_lines_left else None
        if start is not None and line.strip() and not _PEM_BODY.search(line):
            self._pem_lines_left -= 1
        for marker in _PEM.finditer(line):
            if marker[1] == "BEGIN":
                start = marker.start() if start is None else start
                self._pem_lines_left = _MAX_ODD_PEM_LINES
            elif start is not None:
                yield start, marker.end()
                start, self._pem_lines_left = None, 0
        if start is not None:
            yield start, len(line)

    def _continues(self, line: str) -> bool:
        """Whether the line is part of a secret value that an earlier one opened."""
        if self._open_lines_left:
            self._open_lines_left -= 1
            if self._heredoc is not None:
                if self._heredoc not in line.split()[:2]:
                    return True
            elif self._yaml_indent is not None:
                if not line.strip() or _indent(line) > self._yaml_indent:
                    return True
            elif self._depth > 0:
                self._depth += _nesting(line)
                return bool(line.strip(" \t\r,)]}"))
        self._open_lines_left, self._heredoc, self._yaml_indent, self._depth = 0, None, None, 0
        return False

    def _named(self, line: str) -> Iterator[Span]:
        covered = 0
        for found in _NAMED.finditer(line):
            group = found.lastindex or 0
            name, sign, start = found[group - 1], found[group], found.end(group)
            if found.start() < covered or not self._is_secret(name):
                continue
            if sign == ":" and line[found.start() - 1 : found.start()] == ":":  # A part of an ARN.
                continue
            spaced = sign != " " and line[start : start + 1] in (" ", "\t")
            while line[start : start + 1] in (" ", "\t"):
                start += 1
            if start == len(line) or _NO_SECRET.match(line, start):
                continue
            prose = sign == ":" and spaced and bool(_LETTER.search(line, 0, found.start()))
            if not prose or _WORD_IN_PROSE.match(line, start):
                for span in self._value(line, start, spaced and not prose):
                    covered = span[1]
                    yield span

    def _value(self, line: str, start: int, spaced: bool) -> Iterator[Span]:
        end = len(line.rstrip())
        if string := _STRING.match(line, start):
            mark = '\\"' if line[start] == "\\" else line[start]
            # A template can have quotes of its own.
            close = max(line.rfind(mark) + len(mark), string.end()) if "${" in string[0] else string.end()
            yield start + len(mark), close - len(mark) * line.endswith(mark, start + len(mark), close)
            if (arrow := _ARROW.match(line, close)) and _STRING.match(line, arrow.end()):
                yield arrow.end(), end
        elif heredoc := _HEREDOC.match(line, start):
            self._heredoc, self._open_lines_left = heredoc[1], _MAX_OPEN_LINES
        elif line[start:end] in ("|", "|-", "|+", ">", ">-"):
            self._yaml_indent, self._open_lines_left = _indent(line), _MAX_OPEN_LINES
        elif spaced or line[start] == "[" or line.startswith('{"', start):
            if (depth := _nesting(line[start:])) > 0:
                self._depth, self._open_lines_left = depth, _MAX_OPEN_LINES
            yield start, end
        elif value := _CONNECTION_VALUE.match(line, start) or _TIGHT_VALUE.match(line, start):
            yield value.span()


def _words(name: str) -> str:
    """`dbPassword2` and `DB-PASSWORD-2` both end in `db_password`."""
    return _WORD_START.sub("_", name).lower().rstrip("_0123456789")


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _nesting(text: str) -> int:
    bare = _STRING.sub("", text)
    return sum(map(bare.count, "([{")) - sum(map(bare.count, ")]}"))
