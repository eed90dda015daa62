#!/usr/bin/env bash
# Sets up .venv and .venv-slicer, and runs every check.
set -euo pipefail
cd "$(dirname "$0")/.."

# The off-screen Slicer views and Qt panels need these system libraries, and dicom3tools has the DICOM validator.
libraries=(libegl1 libegl-mesa0 libgl1 libgl1-mesa-dri libglib2.0-0 libxkbcommon0 libdbus-1-3 libfontconfig1 fonts-dejavu-core
  dicom3tools)
if command -v apt-get >/dev/null && apt-get install --simulate --no-upgrade "${libraries[@]}" 2>&1 | grep -E '^(Inst|E:) ' >/dev/null; then
  as_root=$([[ $EUID == 0 ]] || echo sudo)
  $as_root apt-get update -qq
  $as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes --no-install-recommends "${libraries[@]}" >/dev/null
fi
bash scripts/setup.sh test
export PATH="$PWD/.venv/bin:$PATH" OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1
unset PYTHONDONTWRITEBYTECODE # uv installs no bytecode, and each child process would compile torch again
# The modules are tested on Slicer's own Python, which uv finds or downloads. pyenv hides a version until it is named.
[[ -x .venv-slicer/bin/python ]] || PYENV_VERSION=3.12 uv venv --quiet --seed --python 3.12 .venv-slicer
uv pip install --quiet --python .venv-slicer --editable ".[test-slicer]"

ruff check .
ruff format --check .
.venv-slicer/bin/mypy # against Slicer's Python and numpy: the stubs of numpy 2.6 take mypy over ten times as long
PYTHONPATH=USSimulation:USLesionEditor:USPseudoCT lint-imports
side_by_side=(--numprocesses auto --maxprocesses 4 --dist loadfile)
pytest "${side_by_side[@]}"
PATH="$PWD/.venv-slicer/bin:$PATH" .venv-slicer/bin/pytest "${side_by_side[@]}" Testing/{host,scene,US*,test_cmake.py}
