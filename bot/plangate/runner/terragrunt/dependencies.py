"""The calls of a Terragrunt run that are not the unit's own: those for its dependencies, and by its hooks."""

import contextlib
import json
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from plangate.runner.process import ProcessResult
from plangate.runner.terragrunt import arguments
from plangate.runner.terragrunt.session import CACHE, Call
from plangate.terraform.masking import Masker
from plangate.terraform.plan_json import PlanError
from plangate.terraform.plan_report import learn_state

_REFUSAL = b"plangate applies only the saved plan, and only once.\n"
_PRINT_STATE = ("output", "show", "state", "console")


class Dependencies:
    def __init__(self, masker: Masker, run: Callable[[Call], ProcessResult]) -> None:
        self._masker = masker
        self._run = run
        # By the dependency's folder, as `output -json` gave them.
        self._outputs: dict[Path, dict[str, Any]] = {}
        self.caches: set[Path] = set()
        # A hook may have printed secrets that the masker does not know.
        self.missed_secrets = False

    @property
    def outputs(self) -> dict[Path, dict[str, Any]]:
        return {
            folder: {name: output.get("value") for name, output in outputs.items()}
            for folder, outputs in self._outputs.items()
        }

    def serve(self, call: Call) -> None:
        if CACHE in call.cwd.parts:
            self.caches.add(_folder(call) / CACHE)
        if call.command in ("apply", "destroy"):
            call.answer(1, stderr=_REFUSAL)
        elif _reads_outputs(call):
            done = self._run(call)
            self._learn(_folder(call), done.stdout.decode(errors="replace"))
            call.answer(done.code, done.stdout, done.stderr)
        else:
            if call.by_hook and call.command in _PRINT_STATE:
                flags = arguments.only(call.flags, arguments.VARIABLES)
                self.learn_state(replace(call, arguments=[*call.options, "show", "-json", *flags]))
            call.let_through()

    def learn_state(self, show: Call) -> None:
        """Learns the state's secrets, because the plan lacks the values that only the apply produced."""
        with contextlib.suppress(OSError, PlanError):
            if not (done := self._run(show)).code:
                learn_state(done.stdout, self._masker)
                return
        self.missed_secrets = True

    def replay(self, call: Call) -> None:
        """Answers from the outputs that the plan fetched, without going to a backend again."""
        if _reads_outputs(call):
            call.answer(0, json.dumps(self._outputs.get(_folder(call), {})).encode())
        elif call.command == "init":
            call.answer(0)
        else:
            self.serve(call)

    def _learn(self, folder: Path, text: str) -> None:
        """Learns secret outputs here, because they are no longer marked once they reach `inputs`."""
        with contextlib.suppress(ValueError):
            # The tool can print warnings before and after the JSON.
            self._outputs[folder], _ = json.JSONDecoder().raw_decode(text, text.index("{"))
            for name, output in self._outputs[folder].items():
                self._masker.add(output.get("value") if output.get("sensitive") else None)
                self._masker.add_named({name: output.get("value")})


def _reads_outputs(call: Call) -> bool:
    words = [word for word in call.arguments if not word.startswith("-")]
    return words == ["output"] and "-json" in call.arguments and not call.by_hook


def _folder(call: Call) -> Path:
    parts = call.cwd.parts
    return Path(*parts[: parts.index(CACHE)]) if CACHE in parts else call.cwd
