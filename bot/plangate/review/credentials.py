"""Taking tokens and keys out of the errors of git and of libraries, which quote what they were given."""

import re

_SECRET = re.compile(
    r"\b(?:gh[pousr]|github_pat)_[\w.-]{20,}"
    r"|\beyJ[\w-]+\.[\w-]+\.[\w-]*"
    r"|(?<=\bBearer )[\w.+/=-]{16,}|(?<=\bBasic )[\w+/=]{16,}"
    r"|(?<=[?&]code=)[^&\s]+|(?<=[?&]state=)[^&\s]+"
    r"|(?<=://)[^/\s:@]*:[^/\s@]+(?=@)"
    r"|(?s:-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(?:-----END [A-Z ]*-----|\Z))"
)


def redact(text: str) -> str:
    return _SECRET.sub("***", text)
