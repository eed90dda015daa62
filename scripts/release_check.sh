#!/usr/bin/env bash
# What is too slow for every commit, on the last commit. Needs uv, git, and Python 3.15, 3.14 and 3.12.
# Usage: scripts/release_check.sh [install] [oldest] [metrics]. The default is all three. PYTHONS=3.12 narrows the first.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1
cd "$work"
git clone --quiet "$root" source
uv build --quiet --wheel --out-dir dist source
wheel=$(echo "$work"/dist/*.whl)

new_environment() { # PYTHON REQUIREMENT...
  echo "== Python $*"
  cd "$(mktemp -d -p "$work")"
  PYENV_VERSION=$1 uv venv --quiet --python "$1"
  uv pip install --quiet --python .venv "${@:2}"
}
sonosynth() { .venv/bin/sonosynth "$@"; }
scan() { sonosynth simulate --labels case/labels.seg.nrrd --view liver "$@"; }
says_to_install() { # PACKAGE COMMAND...
  local status=0
  "${@:2}" 2>message.txt || status=$?
  cat message.txt
  [[ $status == 2 && $(wc -l <message.txt) == 1 ]]
  grep --quiet "pip install.*$1" message.txt
}
every_engine() {
  scan --engine pix2pix --refine -o pix2pix.png
  scan --engine sdm -o sdm.png
}

# Outside the checkout, on the newest Python and on Slicer's.
check_install() {
  for python in ${PYTHONS:-3.15 3.12}; do
    new_environment $python "$wheel"
    sonosynth demo -o demo
    sonosynth phantom --spacing 4 --ultrasound -o case
    sonosynth prepare --us case/us.nrrd --ct case/ct.nii.gz --us-mask case/us_mask.nrrd \
      --us-landmarks case/us_landmarks.mrk.json --ct-landmarks case/ct_landmarks.mrk.json -o pair | tail -n 1
    says_to_install torch scan --engine pix2pix -o pix2pix.png
    says_to_install monai sonosynth pseudo-ct pair/us.nrrd -o pseudo-ct.nrrd

    echo "== The same with the newest torch, and then with the one that MONAI needs"
    uv pip install --quiet --python .venv "${wheel}[networks]"
    every_engine
    uv pip install --quiet --python .venv "${wheel}[pseudoct]"
    sonosynth pseudo-ct pair/us.nrrd -o pseudo-ct.nrrd | tail -n 1

    local case=$PWD/case pair=$PWD/pair
    new_environment $python "sonosynth[pseudoct,video] @ git+file://$work/source"
    cp -r "$case" "$pair" .
    sonosynth demo -o demo
    every_engine
    scan --frames 2 -o clip.mp4
    sonosynth pseudo-ct pair/us.nrrd -o pseudo-ct.nrrd | tail -n 1
  done
}

# Slicer on macOS stops at these versions.
check_oldest() {
  new_environment 3.12 "$wheel" pytest hypothesis \
    "numpy==1.26.*" "scipy==1.13.*" "SimpleITK==2.4.*" "pillow==10.1.*" "nibabel==5.3.*"
  sonosynth demo -o demo
  .venv/bin/pytest --quiet "$work"/source/Testing/{images,acoustics,anatomy,editing,probe}
}

# With the judging networks' real weights, and the real images beside the checkout.
check_metrics() {
  new_environment 3.14 "${wheel}[test,evaluate]"
  .venv/bin/pytest --quiet "$root/Testing/evaluation"
}

(($#)) || set -- install oldest metrics
for part; do "check_$part"; done
echo "Passed: $*"
