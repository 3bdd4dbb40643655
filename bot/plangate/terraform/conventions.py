"""The programs' names, the names of the files that they read, and which tool those files point to."""

import re
from collections.abc import Collection, Iterable
from pathlib import Path

from plangate.terraform.report import Tool

COMMANDS: dict[Tool, str] = {"terraform": "terraform", "opentofu": "tofu"}
REGISTRIES: dict[Tool, str] = {"terraform": "registry.terraform.io/", "opentofu": "registry.opentofu.org/"}
LOCK_FILE = ".terraform.lock.hcl"
TERRAFORM_ENDINGS = (".tf", ".tf.json")
OPENTOFU_ENDINGS = (".tofu", ".tofu.json")
CONFIGURATION_ENDINGS = (*TERRAFORM_ENDINGS, *OPENTOFU_ENDINGS)
VAR_FILE_ENDINGS = (".tfvars", ".tfvars.json")


def is_auto_loaded(path: str) -> bool:
    """Whether this is a var file that the tool loads without `-var-file`."""
    return f"/{path}".removesuffix(".json").endswith(("/terraform.tfvars", ".auto.tfvars"))


def locked_tools(lock_file: bytes) -> list[Tool]:
    """The tools from whose registry a lock file pins a provider."""
    hosts = re.findall(r'(?m)^\s*provider\s+"([^/"]*/)', lock_file.decode(errors="replace"))
    return [tool for tool, host in REGISTRIES.items() if host in hosts]


def needs_opentofu(paths: Iterable[str], locked: Collection[str]) -> bool:
    """Whether a root with these files, and these `locked_tools`, is one that Terraform would misread."""
    return "opentofu" in locked or any(path.endswith(OPENTOFU_ENDINGS) for path in paths)


def folder_needs_opentofu(folder: Path) -> bool:
    lock = folder / LOCK_FILE
    locked = locked_tools(lock.read_bytes()) if lock.is_file() else []
    return needs_opentofu(map(str, folder.iterdir()), locked)
