#!/usr/bin/env bash
# What is too slow for every commit: the wheel on each Python given, with the newest and with the oldest libraries that it
# allows, and the metrics with their real weights. Usage: scripts/release_check.sh python3.11 python3.12
set -euo pipefail
cd "$(dirname "$0")/.."
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1

bash scripts/setup.sh test,evaluate
.venv/bin/python -m build --wheel --outdir "$work"
# Slicer on macOS stops at these versions.
oldest="numpy==1.26.* scipy==1.13.* SimpleITK==2.4.* pillow==10.1.* nibabel==5.3.*"
for python in "${@:-python3}"; do
  for pins in "" "$oldest"; do
    "$python" -m venv --clear "$work/venv"
    read -ra pinned <<<"$pins"
    "$work/venv/bin/pip" install --quiet "$work"/*.whl pytest hypothesis "${pinned[@]}"
    (cd "$work" && venv/bin/sonosynth demo -o demo)
    "$work/venv/bin/pytest" --quiet Testing/{acoustics,anatomy,editing,probe,scanning}
  done
done
.venv/bin/pytest --quiet Testing/evaluation
