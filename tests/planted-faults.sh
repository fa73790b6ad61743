#!/bin/sh
# Plants a fault in a copy of the source, and requires `make gpu-check` on the emulator to fail at the right step.
# Run it after `make`, so that only the altered file is compiled again.
set -eu
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
ls -d $(git ls-files) build/obj build/units build/include build/lib build/emucc build/deps 2>/dev/null |
  xargs cp -a --parents -t "$work"

# plant FILE CHANGE STEP MESSAGE
plant() {
  sed "$2" "$1" >"$work/$1"
  ! cmp -s "$1" "$work/$1" || { echo "$2 no longer changes $1" && exit 1; }
  if make -s -C "$work" gpu-check DEVICE=emu ONLY="$3" >"$work/log" 2>&1 || ! grep -q "^FAILED  $3" "$work/log" ||
    ! grep -q "$4" "$work/build/gpu-check.json"; then
    cat "$work/log" && echo "gpu-check missed $2 in $1" && exit 1
  fi
  echo "gpu-check found $2 in $1"
  cp "$1" "$work/$1"
}

# A NaN from the update, and a cast to bfloat16 that cuts where it should round.
plant engine/cuda/optimizers.cu 's/row.view.apply(i);/row.view.weight[i] = NAN;/' 'bench sgear-train bf16' 'not finite'
plant engine/cuda/rounded.cu 's/bfloat16_bits(x\[i\])/__float_as_uint(x[i]) >> 16/' selftest 'in bf16, rounded copies'
