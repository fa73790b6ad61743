#!/bin/sh
# Writes the files in this folder again, with the PyTorch models in tests/oracle. PYTHON names the interpreter.
# sgear-metrics.* stay: they hold what the functions of S-GEAR's authors gave for synthetic logits and segments.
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

for case in features-released features-paper frames-released frames-paper; do
  "${PYTHON:-python3}" ../oracle/sgear.py golden --seed 11 --case $case --out sgear-model-$case.safetensors
done
"${PYTHON:-python3}" ../oracle/ops.py ops.safetensors
"${PYTHON:-python3}" ../oracle/pretrained.py tiny pretrained
"${PYTHON:-python3}" ../oracle/gpt2.py golden gpt2 --tiny
"${PYTHON:-python3}" ../oracle/stores.py stores ../fixtures/format-1/hat
"${PYTHON:-python3}" ../oracle/conv.py tiny .
