#!/bin/sh
# Make the data set, train the three compact networks on two CPU cores and put them in sonosynth/models/.
# Usage: scripts/train_compact.sh CASES WORK
# CASES holds the patients of scripts/patients.json. Run it again to resume.
set -eu
cases=${1:?give the folder of cases}
work=${2:?give a folder to work in}
root=$(dirname "$0")/..
export OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1
# glibc would otherwise hand each step's memory back to the system, and fault it in again.
export MALLOC_TRIM_THRESHOLD_=2000000000 MALLOC_MMAP_THRESHOLD_=1000000000

train() {
    "${PYTHON:-python}" -m sonosynth train "$1" --preset compact --data "$work/data" -o "$work/$1" \
        --minutes "$2" --steps 1000000 --precision bf16 --device cpu
    cp "$work/$1/weights.safetensors" "$root/sonosynth/models/$1.safetensors"
}

[ -f "$work/data/dataset.json" ] || "${PYTHON:-python}" -m sonosynth dataset --cases "$cases" \
    --split "$root/scripts/patients.json" --phantoms 6 --frames 320 --workers 2 -o "$work/data"

train segmenter 24 &
segmenter=$!
train pix2pix 24
train sdm 9 # after Pix2Pix, from whose shipped weights its encoder starts
wait $segmenter
