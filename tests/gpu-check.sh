#!/bin/sh
# gpu-check.sh FOREGRAD DEVICE REPORT.json: the self-test, the goldens, a training run and the benchmarks on one
# device, beside PyTorch if PYTHON has it.
# It goes on past a failure, and needs no network. On emu the models are tiny and the times mean nothing.
set -u
foregrad=$1 device=$2 report=$3 python=${PYTHON:-python3}
mkdir -p "$(dirname "$report")"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
passed=true separator= launcher=

check() {
  name=$1
  shift
  $launcher "$foregrad" "$@" --device "$device" --json >"$work/out" 2>"$work/err"
  status=$?
  if [ $status = 0 ]; then echo "ok      $name"; else echo "FAILED  $name" && tail -n 5 "$work/err" && passed=false; fi
  [ -s "$work/out" ] || echo null >"$work/out"
  printf '%s\n  "%s": {"status": %s, "result": %s}' "$separator" "$name" $status "$(cat "$work/out")" >>"$work/checks"
  separator=,
}

check selftest selftest
for golden in tests/golden/*-model-*.safetensors tests/golden/pretrained/*.safetensors; do
  for gemm in cublas own; do check "verify $(basename "$golden" .safetensors) $gemm" verify "$golden" --gemm $gemm; done
done

if [ "$device" = emu ]; then
  once="--batch 1 --warmup 0"
  hat="$once --set feat_dim=20 --set hidden_dim=24 --set ffn_dim=40"
  stream="$hat --iters 3" hat="$hat --iters 1"
  sgear="$once --iters 1 --image-size 32 --set dim=12 --set head_dim=4 --set decoder_dim=8 --set num_classes=20 --set num_frames=2"
  frames=$sgear resnet=
else
  hat="--batch 32" stream="--iters 500" sgear="--image-size 224" frames="--iters 2" resnet="resnet-train resnet-infer"
  check demo demo --out "$work/demo"
  for gemm in cublas own; do check "bench gemm $gemm" bench gemm --gemm $gemm; done
fi
for precision in fp32 tf32 bf16; do
  for what in hat-train hat-infer; do check "bench $what $precision" bench $what $hat --precision $precision; done
  check "bench hat-stream $precision" bench hat-stream $stream --precision $precision
  for what in sgear-train sgear-infer sgear-frames-train vit-infer; do
    check "bench $what $precision" bench $what $sgear --precision $precision
  done
  for what in $resnet; do check "bench $what $precision" bench $what --precision $precision; done
  if [ "$device" = cuda ] && "$python" -c 'import torch' 2>/dev/null; then
    "$python" tests/bench/peers.py "$foregrad" --device cuda --precision $precision --rounds 1 | tee "${report%.json}-$precision.md"
  fi
done
check "frames in little memory" bench sgear-frames-train $frames --precision bf16 --set recompute=true

# NCCL, on every GPU there is. The last loss depends on all the sums before it.
if command -v mpirun >/dev/null; then
  if [ "$device" = emu ]; then ranks=2 && "$foregrad" demo --out "$work/demo" >/dev/null 2>&1; else ranks=$(nvidia-smi -L | wc -l); fi
  train="train hat --annotations $work/demo/annotations.json --features $work/demo/features --max-steps 3 --set batch_size=8"
  check "train alone" $train --out "$work/alone"
  launcher="mpirun --allow-run-as-root --oversubscribe -n $ranks"
  check "train on $ranks ranks" $train --out "$work/ranks"
  sed -n '3s/.*"loss": *\([^,]*\),.*/\1/p' "$work/alone/log.jsonl" "$work/ranks/log.jsonl" -s |
    awk '{ loss[NR] = $1 } END { exit !(NR == 2 && (loss[1] / loss[2] - 1) ^ 2 < 1e-6) }' ||
    { echo "FAILED  the losses on $ranks ranks" && passed=false; }
else
  echo "skipped NCCL: there is no mpirun"
fi

printf '{"passed": %s, "device": "%s", "commit": "%s", "checks": {%s\n}}\n' \
  $passed "$device" "$(git describe --always --dirty 2>/dev/null)" "$(cat "$work/checks")" >"$report"
echo "Wrote $report"
$passed
