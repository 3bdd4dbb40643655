"""Downloads a root's modules on a developer's machine."""

import os
import shutil
import subprocess
from pathlib import Path

from plangate.runner.checkout import remove
from plangate.runner.module_lock import LockError
from plangate.terraform.conventions import COMMANDS, CONFIGURATION_ENDINGS, folder_needs_opentofu
from plangate.terraform.report import Tool


def download_modules(root: Path, tool: Tool | None) -> None:
    names = [file.name for file in root.iterdir()]
    if not any(name.endswith(CONFIGURATION_ENDINGS) for name in names):
        raise LockError("there are no Terraform or OpenTofu files here")
    has_only_tofu = shutil.which("tofu") and not shutil.which("terraform")
    likely_tofu = folder_needs_opentofu(root) or ".opentofu-version" in names or has_only_tofu
    command = COMMANDS[tool or ("opentofu" if likely_tofu else "terraform")]
    if not shutil.which(command):
        raise LockError(f"`{command}` is not on PATH. Install it, or choose the other with --tool.")
    # The tool would keep a module that is there, whatever has happened to it since.
    remove(root / ".terraform" / "modules")
    env = {name: value for name, value in os.environ.items() if name != "TF_DATA_DIR"}
    done = subprocess.run([command, "get", "-no-color"], cwd=root, env=env, capture_output=True)
    if done.returncode:
        raise LockError(f"`{command} get` failed:\n{done.stderr.decode(errors='replace').strip()}")
