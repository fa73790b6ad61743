#!/bin/sh
# Writes every file in this folder again, with the PyTorch models in tests/oracle. PYTHON names the interpreter.
set -eu
cd "$(dirname "$0")"
hat() { "${PYTHON:-python3}" ../oracle/hat.py golden --seed 11 --case "$1" --out "$2"; }

for case in released paper oat avg-pool concat nlb compressor-only; do
  hat "model-$case" "hat-model-$case.safetensors"
done
hat annotations annotations.json
hat labels hat-labels.safetensors
hat online hat-online.safetensors
hat evaluation hat-eval-predictions.json
