#!/usr/bin/env bash
# Sets up .venv and runs every check. Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/.."

# The off-screen Slicer views and Qt panels need these system libraries.
libraries=(libegl1 libegl-mesa0 libgl1 libgl1-mesa-dri libglib2.0-0 libxkbcommon0 libdbus-1-3 libfontconfig1 fonts-dejavu-core)
if command -v apt-get >/dev/null && apt-get install --simulate --no-upgrade "${libraries[@]}" 2>&1 | grep -E '^(Inst|E:) ' >/dev/null; then
  as_root=$([[ $EUID == 0 ]] || echo sudo)
  $as_root apt-get update -qq
  $as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes --no-install-recommends "${libraries[@]}" >/dev/null
fi
bash scripts/setup.sh test

export PATH="$PWD/.venv/bin:$PATH" OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1
ruff check .
ruff format --check .
mypy
PYTHONPATH=USSimulation:USLesionEditor lint-imports
pytest --numprocesses auto --maxprocesses 4 --dist loadfile "$@"
