"""The line of a failed condition. Plan JSON has its message and what it is about, but no line."""

from plangate.source.blame.configuration import Configuration
from plangate.source.blame.declarations import Declaration
from plangate.source.blame.reported_changes import parse_address
from plangate.source.hcl import expressions as hcl
from plangate.source.location import Location

_BLOCK_TYPES = {"var": "variable", "output": "output", "check": "check"}
_CONDITIONS = ("validation", "assert", "precondition", "postcondition")


def locate(head: Configuration, address: str, message: str) -> Location | None:
    if (place := parse_address(address)) is None:
        return None
    modules = head.descend(place.modules)
    header = place.steps[len(modules) - 1][0]
    if header[0] == "resource" and header[1] in _BLOCK_TYPES:
        header = _BLOCK_TYPES[header[1]], header[2]
    if (block := modules[-1].module.find(*header)) is None:
        return None
    holders = [block, *block.nested("lifecycle")]
    conditions = [found for holder in holders for name in _CONDITIONS for found in holder.nested(name)]
    if len(conditions) > 1:
        conditions = [condition for condition in conditions if _says(condition, message)]
    return (conditions[0].line_of("condition") if len(conditions) == 1 else None) or block.header


def _says(condition: Declaration, message: str) -> bool:
    if not (found := condition.attribute("error_message")):
        return False
    written = found[1].expression
    parts = written.parts if isinstance(written, hcl.Template) else (written,)
    texts = [str(part.value).strip() for part in parts if isinstance(part, hcl.Literal)]
    return bool(texts) and all(text in message for text in texts)
