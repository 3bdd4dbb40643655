#!/usr/bin/env bash
# Installs plangate from the action's own checkout, outside the workspace, which each job empties.
set -euo pipefail

cd "$(dirname "$0")/../.."
venv=$(mktemp -d "$RUNNER_TEMP/plangate.XXXXXX")
uv venv --quiet --no-project --python '>=3.11' "$venv"
# The runner adds a cloud's SDK with these copies, so the commit that it checks out has no say in that.
cp deploy/action/add-packages.sh pyproject.toml requirements.lock "$venv"
"$venv/add-packages.sh" runner
uv pip install --quiet --no-cache --python "$venv" --no-deps --build-constraint requirements.lock .
echo "program=$venv/bin/plangate-job" >>"$GITHUB_OUTPUT"
