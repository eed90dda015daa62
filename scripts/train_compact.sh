#!/bin/sh
# Make the data set, train Stage I's three compact networks on one CPU core and put them in sonosynth/models/.
# Usage: scripts/train_compact.sh CASES WORK
# CASES holds the patients of scripts/patients.json. Run it again to resume.
set -eu
cases=${1:?give the folder of cases}
work=${2:?give a folder to work in}
root=$(dirname "$0")/..
export OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1
# glibc would otherwise hand each step's memory back to the system, and fault it in again.
export MALLOC_TRIM_THRESHOLD_=2000000000 MALLOC_MMAP_THRESHOLD_=1000000000

train() { # RUN MODEL OPTION...
    run=$work/$1
    shift
    "${PYTHON:-python}" -m sonosynth train "$@" --data "$work/data" -o "$run" --device cpu
    cp "$run/weights.safetensors" "$root/sonosynth/models/$1.safetensors"
}

[ -f "$work/data/dataset.json" ] || "${PYTHON:-python}" -m sonosynth dataset --cases "$cases" \
    --split "$root/scripts/patients.json" --phantoms 6 --frames 192 --workers 2 -o "$work/data"

train segmenter segmenter --steps 3000
train pix2pix-first pix2pix --steps 5500
train pix2pix pix2pix --steps 900 --start-from "$work/pix2pix-first/weights.safetensors"
train sdm sdm --steps 800 # after Pix2Pix, from whose shipped weights its encoder starts
