"""Gets conftest and Terragrunt from their makers' releases, for a leg that needs them."""

import contextlib
import hashlib
import io
import platform
import re
import shutil
import subprocess
import tarfile
import time
from collections.abc import Mapping
from http.client import HTTPException
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import urlopen

from plangate.protocol.messages import Assignment
from plangate.runner import log
from plangate.runner.failures import Abort
from plangate.runner.tool import UNKNOWN, find_terragrunt, terragrunt_constraint
from plangate.runner.versions import exact, newest_first, satisfies

MIRROR = "PLANGATE_DOWNLOAD_URL"
# plangate is tested with these versions.
CONFTEST, TERRAGRUNT = "0.68.0", "1.0.6"

_SYSTEMS = ("Linux", "Darwin")
_MACHINES = {"x86_64": "amd64", "amd64": "amd64", "aarch64": "arm64", "arm64": "arm64"}
_PAUSES = (1, 4)
# A release's tag appears some time before its files do, so the next newest are tried too.
_NEWEST_TRIED = 3


class _Missing(Abort):
    pass


def install(assignment: Assignment, folder: Path, env: Mapping[str, str]) -> None:
    """Downloads into `folder` each needed program of which PATH has no fitting version."""
    site = (env.get(MIRROR) or "https://github.com").rstrip("/")
    if assignment.needs_conftest and not _has_conftest(env):
        _write(folder / "conftest", _conftest(f"{site}/open-policy-agent/conftest"))
    if (wanted := assignment.terragrunt) and not _has_terragrunt(wanted.version, env):
        _write(folder / "terragrunt", _terragrunt(f"{site}/gruntwork-io/terragrunt", wanted.version))


def _has_conftest(env: Mapping[str, str]) -> bool:
    """Looks for the newest flag that plangate uses, because a build from source reports no version."""
    with contextlib.suppress(OSError, subprocess.TimeoutExpired):
        if path := shutil.which("conftest", path=env.get("PATH")):
            done = subprocess.run([path, "test", "--help"], env=env, capture_output=True, timeout=60)
            return b"--rego-version" in done.stdout
    return False


def _has_terragrunt(constraint: str | None, env: Mapping[str, str]) -> bool:
    try:
        return find_terragrunt(constraint, env).version != UNKNOWN or constraint in (None, UNKNOWN)
    except Abort:
        return False


def _conftest(project: str) -> bytes:
    system, machine = _platform()
    name = f"conftest_{CONFTEST}_{system}_{machine.replace('amd64', 'x86_64')}.tar.gz"
    archive = _verified(f"{project}/releases/download/v{CONFTEST}", name, "checksums.txt")
    with contextlib.suppress(tarfile.TarError, KeyError), tarfile.open(fileobj=io.BytesIO(archive)) as files:
        if program := files.extractfile("conftest"):
            return program.read()
    raise Abort(f"{name} does not hold conftest.")


def _terragrunt(project: str, constraint: str | None) -> bytes:
    system, machine = _platform()
    name, wanted = f"terragrunt_{system.lower()}_{machine}", terragrunt_constraint(constraint)
    if only := TERRAGRUNT if constraint in (None, UNKNOWN) else exact(wanted):
        versions = [only]
    else:
        # git's list of tags, unlike the API's, has no rate limit to share with other runners.
        tags = _get(f"{project}.git/info/refs?service=git-upload-pack").decode(errors="replace")
        versions = newest_first(set(re.findall(r"refs/tags/v(\d+\.\d+\.\d+)$", tags, re.MULTILINE)))
    fitting = [version for version in versions if satisfies(version, wanted)][:_NEWEST_TRIED]
    if not fitting:
        raise Abort(f"No release of terragrunt is {wanted}. Correct `terragrunt_version` or the unit's own.")
    for version in fitting[:-1]:
        with contextlib.suppress(_Missing):
            return _verified(f"{project}/releases/download/v{version}", name, "SHA256SUMS")
    return _verified(f"{project}/releases/download/v{fitting[-1]}", name, "SHA256SUMS")


def _platform() -> tuple[str, str]:
    system, machine = platform.system(), platform.machine()
    if system not in _SYSTEMS or machine not in _MACHINES:
        raise Abort(f"conftest and terragrunt are not installed on {system} {machine}. Put them on PATH.")
    return system, _MACHINES[machine]


def _verified(release: str, name: str, checksums: str) -> bytes:
    lines = _get(f"{release}/{checksums}").decode(errors="replace").splitlines()
    log.say(f"Downloading {release}/{name}")
    data = _get(f"{release}/{name}")
    if [hashlib.sha256(data).hexdigest(), name] not in (line.replace("*", " ").split() for line in lines):
        raise Abort(
            f"{release}/{name} does not have the SHA-256 that {checksums} gives. It was not installed."
        )
    return data


def _get(url: str) -> bytes:
    pauses = list(_PAUSES)
    while True:
        try:
            with urlopen(url, timeout=120) as response:
                return bytes(response.read())
        except (OSError, HTTPException, ValueError) as error:
            missing = isinstance(error, HTTPError) and error.code == 404
            if missing or not pauses:
                raise (_Missing if missing else Abort)(
                    f"{url} could not be downloaded: {error}. Check the version that is asked for. On a"
                    f" runner that cannot reach it, put the program on PATH or set {MIRROR} to a mirror."
                ) from None
        time.sleep(pauses.pop(0))


def _write(file: Path, program: bytes) -> None:
    file.write_bytes(program)
    file.chmod(0o755)
