#!/bin/sh
# Make the simulated pairs, train the compact pseudo-CT network and its ablation alike on one CPU core, put the former
# in sonosynth/models/, and score both on the test patients.
# Usage: scripts/train_pseudo_ct.sh CASES WORK
# CASES holds the patients of scripts/pseudo_ct_patients.json and pseudo_ct_test_patients.json. Run it again to resume.
set -eu
cases=${1:?give the folder of cases}
work=${2:?give a folder to work in}
scripts=$(dirname "$0")
export OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1
# glibc would otherwise hand each step's memory back to the system, and fault it in again.
export MALLOC_TRIM_THRESHOLD_=2000000000 MALLOC_MMAP_THRESHOLD_=1000000000

sonosynth() { "${PYTHON:-python}" -m sonosynth "$@"; }

pairs() {
    folder=$work/$1
    shift
    [ ! -d "$folder" ] || return 0
    rm -rf "$folder.unfinished"
    sonosynth pairs --cases "$cases" --kidney-boxes "$scripts/kidney_boxes.json" "$@" -o "$folder.unfinished"
    mv "$folder.unfinished" "$folder"
}

pairs pairs --split "$scripts/pseudo_ct_patients.json" --phantoms 3
for model in pseudo-ct pseudo-ct-plain; do
    sonosynth train $model --data "$work/pairs" -o "$work/$model" --device cpu
done
cp "$work/pseudo-ct/weights.safetensors" "$scripts/../sonosynth/models/pseudo-ct.safetensors"

for mm in 0 3; do
    pairs test-${mm}mm --split "$scripts/pseudo_ct_test_patients.json" --misregistration $mm
    for model in pseudo-ct pseudo-ct-plain; do
        echo "$model, against CTs that are misregistered by $mm mm"
        sonosynth evaluate pseudo-ct --data "$work/test-${mm}mm" --model "$work/$model/weights.safetensors"
    done
done
