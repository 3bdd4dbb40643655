"""A root whose tool runs in Terragrunt's copy of its source."""

import contextlib
import json
import os
import shutil
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

from plangate.protocol.messages import Task
from plangate.runner import environment, flags, known_variables, process
from plangate.runner.checkout import remove
from plangate.runner.failures import AlreadyReported, Failure
from plangate.runner.leg import Leg
from plangate.runner.process import ProcessResult
from plangate.runner.terragrunt import arguments, mocks
from plangate.runner.terragrunt.dependencies import Dependencies
from plangate.runner.terragrunt.json_log import Log
from plangate.runner.terragrunt.session import CACHE, Call, Session
from plangate.runner.workdir import Command, Workdir
from plangate.source.git.command import Git
from plangate.terraform.plan_json import decode

_WITHHELD = "What Terragrunt and its hooks printed is not shown: the state could not be read to mask it."


class UnitWorkdir(Workdir):
    def __init__(self, leg: Leg, task: Task, command: Command = "plan") -> None:
        super().__init__(leg, task, command)
        self._cache = self.path / CACHE
        self._dependencies = Dependencies(self, self._run_call)
        self._session: Session | None = None
        # The call that Terragrunt is waiting on.
        self._call: Call | None = None
        self._init_flags: list[str] = []
        self._command_flags: list[str] = []
        self._log = Log(b"", leg.workspace)
        self._log_shown = 0
        self._source: Path | None = None
        self._knows_inputs = False

    def prepare(self) -> None:
        super().prepare()
        if (self.path / "terragrunt.stack.hcl").exists() and not any(self.path.glob("terragrunt.hcl*")):
            raise Failure(
                "setup",
                "plangate does not generate stacks",
                "Commit what `terragrunt stack generate` writes, or leave the directory out with `exclude`.",
            )
        remove(self._cache)
        # This plan file never exists, so the tool applies nothing should Terragrunt get past the shim.
        last = ["plan"] if self.command == "plan" else ["apply", f"{self.plan_file}.never"]
        # Terragrunt enforces a unit's `prevent_destroy` only if it sees this flag.
        last += ["-destroy"] * (self.command == "plan" and self.task.options.destroy)
        self._session = self._start("run", "--", *last)
        # Terragrunt skips init where a hook has done it.
        self._wait_for("init", self.command)
        self._source = self._log.source_of(self.copy) if self.copy else None

    def proceed(self) -> None:
        if self._call and self._call.command == "init":
            self._call.answer(0)
            self._wait_for(self.command)
        self._dependencies.check_previewed()

    def apply(self, plan_json: bytes, on_line: Callable[[bytes], None]) -> ProcessResult:
        ephemeral = known_variables.declared_as("ephemeral", self.cwd)
        saved = (decode(plan_json).variables or {}).items()
        planned = {name: variable.value for name, variable in saved if name not in ephemeral}
        env = arguments.without_changed_inputs(self.tool_env, planned)
        self.tool_env = {name: value for name, value in env.items() if not name.startswith("TF_CLI_ARGS")} | {
            name: value for name, value in self.env.items() if name.startswith("TF_CLI_ARGS")
        }
        return super().apply(plan_json, on_line)

    def conclude(self) -> None:
        # A hook may read the plan where `extra_arguments` asked for it.
        wanted = [self.cwd / name for _, name in flags.values(self._command_flags, ["-out"])]
        copies = wanted[-1:] if self.command == "plan" and not self.failed else []
        try:
            for copy in copies:
                shutil.copy(self.plan_file, copy)
            done = self._end(code=int(self.failed))
        finally:
            for copy in copies:
                copy.unlink(missing_ok=True)
        if done and done.code and not self.failed:
            self._fail(done)

    def find_mocks(self) -> None:
        grep = ("grep", "--quiet", "--untracked", "--no-exclude-standard", "-I", "mock_outputs")
        if Git(self.leg.workspace).run(*grep, "--", ":!*/.terraform/*", ok=(0, 1)).returncode:
            return
        rendered = self.plan_file.with_name("rendered.json")
        session = self._start("render", "--json", "--write", f"--out={rendered}")
        for call in session.calls:
            self._dependencies.replay(call)
        self.check_ending(done := session.close())
        if done.code or not rendered.is_file():
            detail = "`terragrunt render --json`, which says so, fails for this unit."
            self.note(
                Failure("plan", "It is not known whether the plan used `mock_outputs`", detail).diagnostic
            )
            self._fail(done)
        found = list(mocks.mocked(json.loads(rendered.read_bytes()), self.path, self._dependencies.outputs))
        self._add_mocked(*(folder for folder, _ in found))
        self.always_mocked = self._names(folder for folder, always in found if always)

    def tidy(self) -> None:
        with contextlib.suppress(OSError):
            self._end(code=1)
            for cache in (self._cache, *self._dependencies.caches):
                if cache.is_relative_to(self.leg.workspace):
                    remove(cache)
        super().tidy()

    @property
    def copy(self) -> Path | None:
        if not self.cwd.is_relative_to(self._cache):
            return None
        # The copy lies two folders below the cache, each named by a hash of an absolute path.
        return self._cache.joinpath(*self.cwd.relative_to(self._cache).parts[:2])

    def origin(self, path: str) -> str | None:
        file, workspace = self.leg.workspace / path, self.leg.workspace
        if not (self.copy and file.is_relative_to(self._cache)):
            return path
        # The unit's own files are laid over those of its source.
        places = ((self.cwd, self.path), (self.copy, self._source))
        found = (
            os.path.relpath((original / file.relative_to(copy)).resolve(), workspace)
            for copy, original in places
            if original and file.is_relative_to(copy)
        )
        return next((each for each in found if each in self.leg.tracked), None)

    def restored(self, path: str) -> str:
        file = self.leg.workspace / path
        if not (self.copy and file.is_relative_to(self._cache)):
            return path
        inside = file.relative_to(self._cache).parts[2:]
        return self.copy.joinpath(*inside).relative_to(self.leg.workspace).as_posix()

    def take_output(self) -> str:
        """Gives nothing until the inputs have shown what is secret, since `run_cmd` prints its results."""
        if self.masker.hide_values or not self._knows_inputs:
            return ""
        if self._dependencies.missed_secrets:
            return _WITHHELD
        lines = self.masker.text(self._log.text).splitlines()
        new, self._log_shown = lines[self._log_shown :], len(lines)
        return "\n".join(new)

    @property
    def var_files(self) -> list[str]:
        given = arguments.only(self._command_flags, arguments.VARIABLES)
        return [*given, *super().var_files]

    @property
    def early_variables(self) -> list[str]:
        if not self._reads_variables_early:
            return []
        return [*arguments.only(self._init_flags, arguments.VARIABLES), *super().var_files]

    @property
    def more_flags(self) -> dict[str, list[str]]:
        return {
            "init": self._init_flags,
            "plan": self._command_flags,
            "apply": arguments.only(self._command_flags, arguments.FOR_APPLY),
        }

    def _start(self, *words: str) -> Session:
        self.stage = self.command
        assert self.leg.terragrunt
        command = [self.leg.terragrunt.path, *words]
        return Session(self.leg, command, self.path, self.env, self.deadline)

    def _wait_for(self, *commands: str) -> None:
        """Lets Terragrunt work until it calls the tool for this unit with one of these."""
        assert self._session
        self._call, self.stage = None, self.command
        for call in self._session.calls:
            if self._is_own(call) and call.command in commands:
                self._call = call
                self._read_log(self._session.output)
                self._adopt(call)
                return
            if call.command == self.command and not call.by_hook:
                call.answer(1)
                raise Failure(
                    self.command,
                    "Terragrunt does not run this unit in its own .terragrunt-cache",
                    "Remove `download_dir`, or make it empty where `TF_IN_AUTOMATION` is set.",
                )
            self._dependencies.serve(call)
        done = self._end(code=1)
        if done and done.code:
            self._fail(done)
        raise Failure(
            self.command,
            f"Terragrunt ended without running `{self.command}`",
            "An `exclude`, `skip` or `errors` block can cause that. To leave the unit out,"
            " add it to `exclude` in .github/plangate.yml.",
        )

    def _is_own(self, call: Call) -> bool:
        # Older versions run a unit that has no `source` in its own folder.
        return not call.by_hook and (call.cwd.is_relative_to(self._cache) or call.cwd == self.path)

    def _adopt(self, call: Call) -> None:
        self.cwd, self.tool_env = call.cwd, self._in_workspace(environment.for_root(call.env, self.task))
        if call.command == "init":
            self._init_flags = call.flags
        else:
            # The runner gives a retired root's `-destroy` itself, and that one narrows nothing.
            retired = self.task.options.destroy
            self._command_flags = [flag for flag in call.flags if not (retired and flag == "-destroy")]
        given = {f"TF_VAR_{name}": value for name, value in flags.assignments(call.flags, "-var").items()}
        files = [name for _, name in flags.values([*call.flags, *self.var_files], ["-var-file"])]
        self.masker.add_named(flags.assignments(call.flags, "-backend-config"))
        for env in (call.env, given):
            self.learn_secrets(env, files)
        self._knows_inputs = True
        if self.command == "apply" and self.mocked:
            raise Failure(
                "apply",
                f"{', '.join(self.mocked)} has no outputs any more",
                "Terragrunt would give its `mock_outputs` to hooks and ephemeral variables. Plan again.",
            )

    def _end(self, code: int) -> ProcessResult | None:
        """Answers the call that waits, and lets the hooks after it run. A retry gets the same answer."""
        if not (session := self._session):
            return None
        self._session, printed = None, len(session.output)
        if self._call:
            self._call.answer(code)
        for call in session.calls:
            if self._is_own(call) and call.command in ("init", self.command):
                call.answer(1)
            else:
                self._dependencies.serve(call)
        done = session.close()
        self._read_log(done.stdout)
        # A hook may have read the new state without the shim and printed it, so learn its secrets.
        if self._call and self._call.command == "apply" and len(done.stdout) > printed:
            show = ["show", "-json", *self.early_variables]
            self._dependencies.learn_state(replace(self._call, arguments=show, env=self.tool_env))
        return done

    def _fail(self, done: ProcessResult) -> None:
        self.stage = self.command
        self.check_ending(done)
        log = Log(done.stdout, self.leg.workspace)
        self.keep_output(log.errors(done.code, with_output=not self._dependencies.missed_secrets), folder=".")
        raise AlreadyReported

    def _read_log(self, output: bytes) -> None:
        self._log = Log(output, self.leg.workspace)
        self._add_mocked(*self._log.mocked)

    def _add_mocked(self, *folders: Path) -> None:
        self.mocked = tuple(sorted({*self.mocked, *self._names(folders)}))

    def _names(self, folders: Iterable[Path]) -> tuple[str, ...]:
        return tuple(sorted({os.path.relpath(folder, self.leg.workspace) for folder in folders}))

    def _run_call(self, call: Call) -> ProcessResult:
        command = [self.leg.program.path, *call.arguments]
        return process.run(
            command, cwd=call.cwd, env=call.env, cancelled=self.leg.cancelled, deadline=self.deadline
        )
