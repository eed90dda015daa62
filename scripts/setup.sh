#!/usr/bin/env bash
# Makes .venv in the checkout and installs the package in it, with the extras named in $1 if any.
set -euo pipefail
cd "$(dirname "$0")/.."
[[ -x .venv/bin/python ]] || "${PYTHON:-python3}" -m venv .venv
.venv/bin/python -m pip install --quiet --disable-pip-version-check uv
.venv/bin/uv pip install --quiet --python .venv --editable ".${1:+[$1]}"
