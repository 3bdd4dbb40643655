"""Checks a plan with conftest."""

import re
import shutil
import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from plangate.runner import process, rego_guard
from plangate.runner.failures import Failure
from plangate.runner.process import ProcessResult
from plangate.runner.rego import PolicySet
from plangate.runner.workdir import Workdir
from plangate.terraform.diagnostics import MAX_DETAIL_LENGTH
from plangate.terraform.plan_json import decode
from plangate.terraform.report import Violation
from plangate.terraform.violations import PolicyMessage, violations

TIMEOUT_SECONDS = 300.0

# Rego can read its environment. It gets what a version manager's shim and `http.send` need, and no login.
_PASSED_ON = (
    *("PATH", "HOME", "SSL_CERT_FILE", "SSL_CERT_DIR", "GOGC", "GOMAXPROCS", "GOMEMLIMIT"),
    *("HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy"),
)
# conftest gives commas and colons in a path a meaning, so every directory is copied to this name.
_FOLDER = "policy"
_ARGUMENTS = (
    *("test", "-", "--parser=json", f"--policy={_FOLDER}", f"--data={_FOLDER}", "--all-namespaces"),
    *("--show-builtin-errors", "--no-fail", "--no-color", "--output=json"),
)
_NOT_LOADED = b"running test: load: "
_LOOKS_LIKE_V0 = re.compile(rb"keyword is required|deprecated built-in")
_PLACE = re.compile(rf"(?<![\w/]){_FOLDER}/([^\n:]+?\.(?:rego|json|ya?ml))(?:(?::| at line )(\d+))?")
_BUILT_IN = re.compile(r"built-in error: \[\{Code:\w+ Message:([\w.]+):? (.*?) Location:", re.DOTALL)
_WRONG_TYPE = re.compile(
    r"operand \d must be [a-z{}, ]+ but got (?:null|boolean|number|string|array|object|set)"
)
_PREAMBLE = re.compile(
    r"^Error: (?:(?:running test|load|loading policies|load documents|get compiler|query rule|check"
    r"|evaluating policy|\d+ errors? occurred(?: during loading)?):\s+)*"
)


class _Result(Struct):
    msg: str
    metadata: dict[str, Any] = {}


# What `print` and `trace` wrote is in other fields, which are never read.
class _Namespace(Struct):
    namespace: str
    successes: int = 0
    failures: list[_Result] = []
    warnings: list[_Result] = []
    exceptions: list[_Result] = []


def check_policies(root: Workdir, plan_json: bytes) -> tuple[Violation, ...] | None:
    """Returns None if a policy did not run. The root's diagnostics then say why."""
    root.stage = "policy"
    sets = [root.leg.policies[directory] for directory in root.task.policies]
    findings: list[PolicyMessage] = []
    complete = True
    for policies in sets:
        try:
            findings += _findings(root, policies, plan_json)
        except Failure as failure:
            root.note(failure.diagnostic)
            complete = False
    if not complete:
        return None
    addresses = [change.address for change in decode(plan_json).resource_changes or []] if findings else []
    sources = [text for policies in sets for text in policies.sources.values()]
    return violations(findings, addresses, sources, root.leg.assignment.digest_key, root.masker)


def _findings(root: Workdir, policies: PolicySet, plan_json: bytes) -> Iterator[PolicyMessage]:
    policies.check()
    if doubtful := rego_guard.single_valued_rules(policies.sources):
        guard = {f"{rego_guard.PACKAGE}.rego": rego_guard.guard(doubtful).encode()}
        policies = replace(policies, files={**policies.files, **guard})
    done = _test(root, policies, plan_json, "v1")
    # No policy is valid in both Rego v0 and v1 with different meanings, so it is safe to try both.
    if done.code and _NOT_LOADED in done.stderr:
        old = _test(root, policies, plan_json, "v0")
        if _NOT_LOADED not in old.stderr or _LOOKS_LIKE_V0.search(done.stderr):
            done = old
    if done.code:
        raise _failure(root, policies, done)
    try:
        namespaces = msgspec.json.decode(done.stdout, type=list[_Namespace])
    except msgspec.DecodeError:
        raise Failure(
            "policy", "What conftest printed cannot be read", "Check which one is on PATH."
        ) from None
    if lost := [
        int(r.msg) for each in namespaces if each.namespace == rego_guard.PACKAGE for r in each.failures
    ]:
        rule = doubtful[min(lost)]
        raise Failure(
            "policy",
            f"conftest would ignore this `{rule.name}` rule, which holds for this plan",
            f"It has to be a set of messages, as in `{rule.name} contains msg if {{ ... }}`.",
            policies.path(rule.file),
            rule.line,
        )
    if not any(each.successes or each.failures or each.warnings or each.exceptions for each in namespaces):
        raise Failure(
            "policy",
            f"{policies.directory} has no rule that conftest evaluates",
            "Those are named `deny`, `violation` or `warn`, with or without a suffix such as `_public`."
            " Each directory is checked by itself, so link shared packages into those that use them.",
        )
    for each in namespaces:
        yield from (PolicyMessage("deny", each.namespace, r.msg, _details(r)) for r in each.failures)
        yield from (PolicyMessage("warn", each.namespace, r.msg, _details(r)) for r in each.warnings)


def _details(result: _Result) -> tuple[str, ...]:
    return tuple(
        value for name, value in result.metadata.items() if isinstance(value, str) and name != "query"
    )


def _test(root: Workdir, policies: PolicySet, plan_json: bytes, syntax: str) -> ProcessResult:
    leg = root.leg
    if not (program := shutil.which("conftest", path=leg.env.get("PATH"))):
        raise Failure(
            "policy", "`conftest` is not on PATH", "Install it, as plangate's action does for a job."
        )
    # conftest runs in a new folder, so that it finds no conftest.toml of the repository's.
    with tempfile.TemporaryDirectory(dir=leg.scratch) as folder, tempfile.TemporaryFile(dir=folder) as plan:
        try:
            policies.write(Path(folder, _FOLDER))
            plan.write(plan_json)
            plan.seek(0)
            done = process.run(
                [program, *_ARGUMENTS, f"--rego-version={syntax}"],
                cwd=Path(folder),
                env={"HOME": folder} | {name: leg.env[name] for name in _PASSED_ON if name in leg.env},
                cancelled=leg.cancelled,
                deadline=time.monotonic() + TIMEOUT_SECONDS,
                stdin=plan,
            )
        except OSError as error:
            raise Failure("policy", "conftest did not run", str(error)) from None
    if done.timed_out:
        summary = f"The policies in {policies.directory} were stopped after {TIMEOUT_SECONDS:g} seconds"
        raise Failure("policy", summary, "Look for a rule that loops over the plan inside another such loop.")
    if leg.cancelled.is_set() and done.code:
        raise Failure("policy", "The job was cancelled")
    return done


def _failure(root: Workdir, policies: PolicySet, done: ProcessResult) -> Failure:
    text = _PREAMBLE.sub("", done.stderr.decode(errors="replace")).strip()
    place = next((found for found in _PLACE.finditer(text) if found[1] in policies.files), None)
    summary = f"The policies in {policies.directory} failed to run"
    if _NOT_LOADED in done.stderr:
        # The plan has not been read yet, so nothing of it is quoted.
        summary = f"The policies in {policies.directory} do not compile"
        detail = _PLACE.sub(lambda found: policies.path(found[0].removeprefix(f"{_FOLDER}/")), text)
        if "cannot be used for rule name" in text:
            detail += "\n\nBeside files in the old syntax, one in the new needs `import rego.v1`."
    elif text.startswith("unknown flag"):
        detail = f"The conftest on PATH is too old ({text.splitlines()[0]}). Install 0.60 or newer."
    elif built_in := _BUILT_IN.search(text):
        # The error can quote a piece of a secret, which the masker would not recognise.
        cause = f": {built_in[2]}" if _WRONG_TYPE.fullmatch(built_in[2]) else ""
        detail = (
            f"`{built_in[1]}` failed on a value{cause}. Rego would pass the plan without this rule."
            " Test the value first, as with `is_string` or `regex.match`: it can also be null."
        )
    elif root.masker.hide_values:
        detail = "The details are not shown, because of `values: hidden`."
    else:
        detail = root.masker.mask_secrets(text) or f"conftest stopped with exit code {done.code}."
    path, line = (policies.path(place[1]), int(place[2] or 1)) if place else (None, None)
    return Failure("policy", summary, detail[:MAX_DETAIL_LENGTH], path, line)
