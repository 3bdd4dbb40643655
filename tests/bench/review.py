"""A cold `plangate review` of a large plan, against `hcl2.load` of the same files."""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.bench import large_plan

ROUNDS = 3
# A child's peak memory starts at its parent's size, so the review is started by a small process.
_MEASURE = """
import os, subprocess, sys
with open(sys.argv[1], "wb") as output:
    _, status, usage = os.wait4(subprocess.Popen(sys.argv[2:], stdout=output).pid, 0)
print(os.waitstatus_to_exitcode(status), usage.ru_utime + usage.ru_stime, usage.ru_maxrss)
"""


def _review(folder, format):
    """CPU seconds and peak megabytes of a new process, start-up included."""
    command = [
        sys.executable,
        "-c",
        "from plangate.cli.main import main; main()",
        "review",
        folder / "plan.json",
    ]
    command += ["--repo", folder / "head", "--base", folder / "base", "--format", format]
    measure = [sys.executable, "-c", _MEASURE, folder / format, *command]
    status, seconds, peak = subprocess.run(measure, check=True, stdout=subprocess.PIPE).stdout.split()
    assert int(status) == 2
    return float(seconds), int(peak) / (1e6 if sys.platform == "darwin" else 1e6 / 1024)


def _best(folder, format):
    seconds, peaks = zip(*(_review(folder, format) for _ in range(ROUNDS)), strict=True)
    return min(seconds), max(peaks)


def _located(folder):
    """How many replacements point to the forcing line and to the edit in their own file."""
    lines = {file.name: file.read_text().split("\n") for file in (folder / "head").iterdir()}

    def right(finding):
        at, cause = finding["at"], finding["cause"]
        above = reversed(lines[at["path"]][: at["line"]])
        header = next(line for line in above if line.startswith("resource"))
        forcing = lines[at["path"]][at["line"] - 1].startswith("  triggers_replace = local.")
        own = f'"{finding["address"].partition(".")[2]}"' in header
        return forcing and own and cause == {"path": at["path"], "line": 2}

    return sum(map(right, json.loads((folder / "json").read_bytes())["destructive"]))


def _load(folder):
    import hcl2

    hcl2.loads("warm = true")
    start = time.process_time()
    for path in (folder / "head").iterdir():
        with path.open() as file:
            hcl2.load(file)
    return time.process_time() - start


def main():
    with tempfile.TemporaryDirectory() as scratch:
        small, large = Path(scratch, "small"), Path(scratch, "large")
        large_plan.write(small, 1_000)
        large_plan.write(large, 10_000)
        load = _load(large)
        print(f"Cold review: 10,000 resources in 100 files, 1,000 replaced (best of {ROUNDS}, CPU time)")
        for format in ("json", "text"):
            (seconds, peak), (small_seconds, _) = _best(large, format), _best(small, format)
            print(f"  {format}: {seconds:.2f} s against {load:.2f} s for hcl2.load: ", end="")
            print(f"{seconds / load:.2f}x (at most 0.5), {peak:.0f} MB (under 300)")
            print(
                f"  {format}: ten times the resources: {seconds / small_seconds:.1f}x the time (at most 12)"
            )
        print(f"  located, with their causes: {_located(large):,} of 1,000")
