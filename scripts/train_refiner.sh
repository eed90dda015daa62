#!/bin/sh
# Train the compact refiner on one CPU core and put it in sonosynth/models/.
# Usage: scripts/train_refiner.sh DATA REAL WORK
# DATA is the data set that scripts/train_compact.sh makes, and REAL the Annotated Ultrasound Liver images with
# their index.csv. Run it again to resume.
set -eu
data=${1:?give the data set}
real=${2:?give the folder of real images}
work=${3:?give a folder to work in}
export OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1

"${PYTHON:-python}" -m sonosynth train refiner --data "$data" --real "$real" -o "$work" --device cpu
cp "$work/weights.safetensors" "$(dirname "$0")/../sonosynth/models/refiner.safetensors"
