#!/usr/bin/env bash
# Adds one of pyproject.toml's dependency groups to the environment that install.sh has copied this into.
set -euo pipefail

cd "$(dirname "$0")"
exec uv pip install --quiet --no-cache --python "$PWD" \
  --constraint requirements.lock --build-constraint requirements.lock --group "$1"
