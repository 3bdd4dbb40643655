"""What the gate says to a pull request that deletes a root whose state may still hold resources."""

import json
import re
from collections.abc import Sequence

from plangate.review.checks.check import name, paragraphs
from plangate.review.markdown import code, fence, names
from plangate.source.root import Selected

_MOST = 5


def offer_to_retire(deleted: Sequence[Selected]) -> str:
    applied = [each for each in deleted if each.root.environment.apply != "never"]
    retired = [each.root.name for each in applied if each.root.retired]
    waiting = (
        f"The state of the retired {names(retired)} is not known to be empty. If its destroy is still to be "
        "applied, or has failed, finish that first: the deletion then needs no acknowledging."
    )
    others = [each for each in applied if not each.root.retired]
    return paragraphs(waiting if retired else "", _how(others) if others else "")


def _how(roots: Sequence[Selected]) -> str:
    listed = [
        f"Add `destroy: true` to the item of {name(each.root.name)} at {code(each.item)}."
        for each in roots[:_MOST]
        if each.item
    ]
    items = [
        f"  - {{dir: {_scalar(each.root.dir)}, destroy: true}}" for each in roots[:_MOST] if not each.item
    ]
    advice = [
        f"To destroy the resources of {names(each.root.name for each in roots)} instead, keep the files for "
        "now and retire the root. Once that is applied, deleting it needs no acknowledging.",
        *listed,
        *["Put this in `.github/plangate.yml`:"] * bool(items),
    ]
    return paragraphs(" ".join(advice), fence("\n".join(["roots:", *items]), "yaml") if items else "")


def _scalar(text: str) -> str:
    """A string in JSON is one in YAML too."""
    return (
        text
        if re.fullmatch(r"[\w./][\w./-]*", text) and text.lower() != "null"
        else json.dumps(text, ensure_ascii=False)
    )
