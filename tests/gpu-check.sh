#!/bin/sh
# gpu-check.sh FOREGRAD DEVICE REPORT.json: the self-test, the goldens, a training run and the benchmarks on one
# device, beside PyTorch if PYTHON has it. ONLY is a regular expression for the names of the steps to run.
# It goes on past a failure, and needs no network. On emu the models are tiny and the times mean nothing.
set -u
foregrad=$1 device=$2 report=$3 python=${PYTHON:-python3} only=${ONLY:-}
mkdir -p "$(dirname "$report")" && rm -f "$report" || exit
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
: >"$work/checks"
failed= skipped= launcher=

# Standard input as a JSON string.
quoted() { printf '"%s"' "$(tr '\t' ' ' | tr -cd '\n -~' | cut -c 1-300 | sed 's/[\\"]/\\&/g; s/$/\\n/' | tr -d '\n')"; }

is_wanted() { echo "$1" | grep -qE -- "$only"; }

skip() {
  is_wanted "$1" || return 0
  echo "skipped $1: $2"
  skipped="${skipped:+$skipped, }\"$1: $2\""
}

# step NAME COMMAND...: it passes if its status is 0. The report keeps the line of JSON that it prints, or else the
# end of its text, and after a failure the end of its messages.
step() {
  name=$1
  shift
  is_wanted "$name" || return 0
  "$@" >"$work/out" 2>"$work/err"
  status=$?
  result=$(grep '^{.*}$' "$work/out" | tail -n 1)
  entry="\"status\": $status, \"result\": ${result:-$(tail -n 20 "$work/out" | quoted)}"
  if [ $status = 0 ]; then
    echo "ok      $name"
  else
    echo "FAILED  $name"
    cat "$work/out" "$work/err" | tail -n 8 | cut -c 1-600
    failed="${failed:+$failed, }\"$name\""
    entry="$entry, \"messages\": $(cat "$work/out" "$work/err" | grep -v '^{' | tail -n 20 | quoted)"
  fi
  [ ! -s "$work/checks" ] || echo , >>"$work/checks"
  printf '  "%s": {%s}' "$name" "$entry" >>"$work/checks"
}

check() {
  name=$1
  shift
  step "$name" $launcher "$foregrad" "$@" --device "$device" --json
}

check selftest selftest
for golden in tests/golden/*-model-*.safetensors tests/golden/pretrained/*.safetensors; do
  for gemm in cublas own; do check "verify $(basename "$golden" .safetensors) $gemm" verify "$golden" --gemm $gemm; done
done

tiny_hat="--batch 1 --warmup 0 --set feat_dim=20 --set hidden_dim=32 --set ffn_dim=40"
if [ "$device" = emu ]; then
  stream="$tiny_hat --iters 3" hat="$tiny_hat --iters 1"
  sgear="--batch 1 --warmup 0 --iters 2 --image-size 32 --set dim=12 --set head_dim=4 --set decoder_dim=8"
  sgear="$sgear --set num_classes=20 --set num_frames=2"
  frames=$sgear others=
else
  hat="--batch 32" stream="--iters 500" sgear="--image-size 224" frames="--iters 2"
  others="gpt2-train resnet-train resnet-infer"
  check demo demo --out "$work/demo"
  for gemm in cublas own; do check "bench gemm $gemm" bench gemm --gemm $gemm; done
fi
for precision in fp32 tf32 bf16; do
  for what in hat-train hat-infer; do check "bench $what $precision" bench $what $hat --precision $precision; done
  check "bench hat-stream $precision" bench hat-stream $stream --precision $precision
  for what in sgear-train sgear-infer sgear-frames-train vit-infer; do
    check "bench $what $precision" bench $what $sgear --precision $precision
  done
  for what in $others; do check "bench $what $precision" bench $what --precision $precision; done
done
check "the default from frames" bench sgear-frames-train $frames --precision bf16

# NCCL, on every GPU that this process may use. The last loss depends on all the sums before it.
same_losses() {
  sed -s -n '3s/.*"loss": *\([0-9][^,]*\),.*/\1/p' "$work/alone/log.jsonl" "$work/ranks/log.jsonl" |
    awk '{ print; loss[NR] = $1 } END { exit !(NR == 2 && loss[2] > 0 && (loss[1] / loss[2] - 1) ^ 2 < 1e-6) }'
}
if ! command -v mpirun >/dev/null; then
  skip "train on ranks" "there is no mpirun"
elif is_wanted "train on ranks"; then
  if [ "$device" = emu ]; then
    ranks=2
  elif [ -n "${CUDA_VISIBLE_DEVICES:-}" ]; then
    ranks=$(echo "$CUDA_VISIBLE_DEVICES" | tr , '\n' | grep -c .)
  else
    ranks=$(nvidia-smi -L | grep -c ^GPU)
  fi
  [ -d "$work/demo" ] || step "train on ranks: the data" "$foregrad" demo --out "$work/demo" --json
  train="train hat --annotations $work/demo/annotations.json --features $work/demo/features --max-steps 3 --set batch_size=8"
  check "train on ranks: alone" $train --out "$work/alone"
  launcher="mpirun --allow-run-as-root --oversubscribe -n $ranks"
  check "train on ranks: $ranks" $train --out "$work/ranks"
  step "train on ranks: the same losses" same_losses
fi

# NVIDIA's own checks of memory, races and barriers. It is slow, so a tiny model takes most of them.
if [ "$device" = emu ]; then
  skip compute-sanitizer "the emulator makes these checks itself"
elif command -v compute-sanitizer >/dev/null; then
  for tool in memcheck racecheck synccheck; do
    launcher="compute-sanitizer --tool $tool --error-exitcode 1"
    check "compute-sanitizer $tool" bench hat-train $tiny_hat --iters 3 --precision bf16
  done
  launcher="compute-sanitizer --tool memcheck --error-exitcode 1"
  check "compute-sanitizer selftest" selftest
else
  skip compute-sanitizer "it is not installed"
fi

# This comes last, since PyTorch takes minutes to compile.
if [ "$device" = cuda ] && "$python" -c 'import torch; assert torch.cuda.is_available()' 2>/dev/null; then
  for precision in fp32 tf32 bf16; do
    step "PyTorch $precision" "$python" tests/bench/peers.py "$foregrad" --device cuda --precision $precision --rounds 1
  done
else
  skip PyTorch "it needs a GPU, and a PYTHON whose PyTorch can use it"
fi

[ -s "$work/checks" ] || failed="\"no step matches ONLY\""
cat >"$report" <<END || exit
{"passed": $([ -z "$failed" ] && echo true || echo false), "failed": [$failed], "skipped": [$skipped],
"only": $(printf %s "$only" | quoted), "device": "$device", "commit": "$(git describe --always --dirty 2>/dev/null)",
"gpus": $(nvidia-smi --query-gpu=name,compute_cap,memory.total,driver_version --format=csv,noheader 2>/dev/null | quoted),
"nvcc": $(nvcc --version 2>/dev/null | tail -n 1 | quoted), "checks": {
$(cat "$work/checks")
}}
END
if [ -z "$failed" ]; then echo "Passed."; else echo "FAILED: $failed"; fi
echo "Wrote $report. That one file is all that we need from you."
[ -z "$failed" ]
