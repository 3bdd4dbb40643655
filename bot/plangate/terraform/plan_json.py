"""The output of `show -json`, as people really save it, decoded no further than it has to be."""

import codecs
import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

import msgspec
from msgspec import Raw, Struct

_HOW = "Save a plan with `terraform plan -out=tfplan`, then give the output of `terraform show -json tfplan`."
OLDEST_TERRAFORM = "1.3"

_NULL = Raw(b"null")
_BOMS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
# This skips an object that follows a key, which would be the plan's own `prior_state`.
_OBJECT_START = re.compile(rb'(?<!":)(?<!": )(?<!":  )\{\s*"format_version"|^\{\s*"', re.MULTILINE)
# The setup-terraform action's wrapper repeats the output in lines that start with `::`.
_WORKFLOW_COMMAND = re.compile(rb"^::.*", re.MULTILINE)
_TRAILING = re.compile(r"trailing characters \(byte (\d+)\)")
_PLAN_TEXT = re.compile(
    rb"will perform the following actions|No changes\.|Plan:.* to add|Changes to Outputs:"
)
_MAX_TRIES = 5_000


class PlanError(Exception):
    """The input is not a plan that can be read. The message quotes none of it."""


class Importing(Struct, gc=False):
    id: str | None = None
    identity: Any = None
    unknown: bool = False


class Delta(Struct, gc=False):
    actions: tuple[str, ...]
    before: Raw = _NULL
    after: Raw = _NULL
    after_unknown: Raw = _NULL
    before_sensitive: Raw = _NULL
    after_sensitive: Raw = _NULL
    replace_paths: tuple[tuple[Any, ...], ...] | None = None
    importing: Importing | None = None


class ResourceChange(Struct, gc=False):
    address: str
    change: Delta
    mode: str = "managed"
    provider_name: str = ""
    previous_address: str | None = None
    deposed: str | None = None
    action_reason: str | None = None


class StateResource(Struct, gc=False):
    address: str = ""
    mode: str = "managed"
    type: str = ""
    deposed_key: str | None = None
    values: Raw = _NULL
    sensitive_values: Raw = _NULL


class StateModule(Struct):
    resources: list[StateResource] = []
    child_modules: "list[StateModule]" = []

    def everything(self) -> Iterator[StateResource]:
        yield from self.resources
        for child in self.child_modules:
            yield from child.everything()


class Named(Struct):
    """A variable or an output."""

    value: Any = None
    default: Any = None
    sensitive: bool = False


class StateValues(Struct):
    outputs: dict[str, Named] = {}
    root_module: StateModule = msgspec.field(default_factory=StateModule)


class State(Struct):
    values: StateValues = msgspec.field(default_factory=StateValues)


class Block(Struct):
    """A provider's configuration, or a module call."""

    expressions: dict[str, Any] = {}
    module: "Module | None" = None


class Module(Struct):
    variables: dict[str, Named] = {}
    module_calls: dict[str, Block] = {}
    resources: Raw = Raw()


class Configuration(Struct):
    provider_config: dict[str, Block] = {}
    root_module: Module = msgspec.field(default_factory=Module)


class CheckAddress(Struct):
    to_display: str = ""
    kind: str = ""


class Problem(Struct):
    message: str = ""


class Check(Struct, gc=False):
    address: CheckAddress
    status: str = ""
    instances: "list[Check]" = []
    problems: list[Problem] = []


class Plan(Struct):
    format_version: str | None = None
    terraform_version: str | None = None
    variables: dict[str, Named] | None = None
    planned_values: Raw = _NULL
    resource_changes: list[ResourceChange] | None = None
    resource_drift: list[ResourceChange] | None = None
    output_changes: dict[str, Delta] | None = None
    action_invocations: list[dict[str, Any]] | None = None
    deferred_changes: list[Raw] | None = None
    prior_state: State | None = None
    configuration: Configuration | None = None
    checks: list[Check] | None = None
    errored: bool = False
    # OpenTofu writes neither of these two fields.
    applyable: bool | None = None
    complete: bool = True


_plan = msgspec.json.Decoder(Plan, float_hook=Decimal)
_keys = msgspec.json.Decoder(dict[str, Raw])
load = msgspec.json.Decoder(float_hook=Decimal).decode


def decode(data: bytes) -> Plan:
    data = _utf8(data)
    try:
        plan = _plan.decode(data)
        if _is_plan(plan) and _supported(plan.format_version):
            return plan
    except msgspec.DecodeError:
        pass
    return _search(data)


def leaves(value: Any) -> list[Any]:
    found = [value]
    for each in found:
        found += each.values() if isinstance(each, dict) else each if isinstance(each, list) else ()
    return [each for each in found if not isinstance(each, dict | list)]


def _utf8(data: bytes) -> bytes:
    if data.startswith(b"PK\x03\x04"):
        raise PlanError("This is a saved plan file. Give the output of `terraform show -json` for it.")
    encoding = next((name for bom, name in _BOMS.items() if data.startswith(bom)), None)
    if encoding is None and b"\0" in data[:2]:
        encoding = "utf-16-le" if data[0] else "utf-16-be"
    if encoding:
        return data.decode(encoding, errors="replace").encode()
    return data.removeprefix(codecs.BOM_UTF8)


def _is_plan(plan: Plan) -> bool:
    return plan.planned_values != _NULL or plan.resource_changes is not None or plan.errored


def _supported(version: str | None) -> bool:
    # Version 0.2, from before Terraform 1.1, is a subset of 1.x. Version 0.1 marked no secrets.
    return version is not None and (version.partition(".")[0] == "1" or version == "0.2")


def _search(data: bytes) -> Plan:
    """Finds the one plan among other lines, or says what is there instead."""
    data = _WORKFLOW_COMMAND.sub(b"", data).lstrip()
    plans = []
    mistake = None
    position = 0
    for _ in range(_MAX_TRIES):
        found = _OBJECT_START.search(data, position)
        if not found:
            break
        versioned = found[0].endswith(b'"format_version"')
        position, document = found.end(), None
        try:
            document = _document(data, found.start())
            position = found.start() + len(document)
            plans.append(_checked(document))
        except PlanError as error:
            if versioned and document is None:
                raise
            mistake = error if versioned else mistake or error
    if len(plans) > 1:
        raise PlanError(f"This holds {len(plans)} plans, one after another. Give one root's plan at a time.")
    if plans:
        return plans[0]
    if _PLAN_TEXT.search(data) and not re.search(rb'"format_version"|"@level"|"lineage"', data):
        raise PlanError(f"This is a plan as plain text, not JSON. {_HOW}")
    if mistake:
        raise mistake
    if not data.strip():
        raise PlanError(f"The plan is empty; the command that wrote it may have failed. {_HOW}")
    if data.lstrip()[:1] in (b"{", b"["):
        raise PlanError(f"This is truncated JSON, or JSON that is not a plan. {_HOW}")
    kind = "binary data" if b"\0" in data else "plain text"
    raise PlanError(f"This is {kind}, not JSON. {_HOW}")


def _document(data: bytes, start: int) -> memoryview:
    rest = memoryview(data)[start:]
    try:
        msgspec.json.decode(rest, type=Raw)
    except msgspec.DecodeError as error:
        if trailing := _TRAILING.search(str(error)):
            return rest[: int(trailing[1]) - 1]
        if "truncated" in str(error):
            raise PlanError(
                f"The JSON is truncated: it stops after {len(rest):,} bytes. Save it again."
            ) from None
        raise PlanError(
            f"The JSON is damaged, truncated or mixed with other output ({error}). {_HOW}"
        ) from None
    return rest


def _checked(document: memoryview) -> Plan:
    keys = _keys.decode(document)
    if "@level" in keys:
        raise PlanError(f"This is the stream of `plan -json`, which has no values. {_HOW}")
    if "lineage" in keys or keys.keys() in ({"format_version"}, {"format_version", "terraform_version"}):
        raise PlanError(f"This is a state file, not a plan. {_HOW}")
    if "values" in keys and "format_version" in keys:
        raise PlanError(f"This is the state, which `show -json` prints when it is given no plan file. {_HOW}")
    if "valid" in keys:
        raise PlanError(f"This is the output of `validate -json`, not a plan. {_HOW}")
    if "format_version" not in keys:
        raise PlanError(f"This JSON is not a plan: it has no `format_version`. {_HOW}")
    version = str(load(keys["format_version"]))
    if version.startswith("0.") and not _supported(version):
        raise PlanError(
            "This plan is from an early Terraform, whose JSON does not mark secrets. "
            f"plangate supports Terraform {OLDEST_TERRAFORM} and later."
        )
    if not _supported(version):
        shown = version if re.fullmatch(r"[\d.]{1,10}", version) else "unknown"
        raise PlanError(
            f"The plan's format version is {shown}, and plangate reads 1.x. "
            "Upgrade plangate, or plan with a version of the tool that writes 1.x."
        )
    try:
        plan = _plan.decode(document)
    except msgspec.ValidationError as error:
        raise PlanError(f"This JSON does not have the shape of a plan: {error}.") from None
    if not _is_plan(plan):
        raise PlanError(f"This JSON is not a plan: it has no `planned_values` or `resource_changes`. {_HOW}")
    return plan
