#!/usr/bin/env bash
# Sets up .venv and writes the demo's pictures and clip to the folder $1, or to demo/.
set -euo pipefail
root=$(dirname "$0")/..
bash "$root/scripts/setup.sh"
"$root/.venv/bin/sonosynth" demo -o "${1:-demo}"
