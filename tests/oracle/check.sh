#!/bin/bash
# Trains small runs, and checks that the models in PyTorch predict from each what foregrad does.
# Run it from the top of the repository. PYTHON must have torch, numpy and safetensors.
set -e
foregrad=${FOREGRAD:-build/foregrad} python=${PYTHON:-python3} fixture=tests/fixtures/format-1
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# The same videos at ten times the speed, with an odd number of columns, one far from zero, and one wild row.
"$python" - $fixture "$work" <<'END'
import json, pathlib, sys
import numpy as np
source, work = map(pathlib.Path, sys.argv[1:])
labels = json.loads((source / "annotations.json").read_text())
(work / "features").mkdir()
for name, video in labels["database"].items():
    video["duration"] /= 10
    for action in video["annotations"]:
        action["segment"] = [time / 10 for time in action["segment"]]
    rows = np.load(source / f"features/{name}.npy")[:, :7].astype("float32")
    rows[:, 0] += 1e4
    rows[20] = -9999
    np.save(work / f"features/{name}.npy", rows)
(work / "annotations.json").write_text(json.dumps(labels))
END

compare() { # RUN FEATURES
  "$foregrad" predict "$1" "$2" --out "$work/found.json" --overwrite >/dev/null
  "$python" -B tests/oracle/predict.py "$1" "$2" --compare "$work/found.json"
}
check() { # NAME MODEL KEY=VALUE...
  local run=$work/$1 model=$2 sets=()
  for assignment in "${@:3}"; do sets+=(--set "$assignment"); done
  "$foregrad" train "$model" --annotations "$work/annotations.json" --features "$work/features" --out "$run" "${sets[@]}" \
    >"$work/log" 2>&1 || { cat "$work/log"; exit 1; }
  compare "$run" "$work/features/video4.npy"
}

compare $fixture/hat $fixture/features/video4.npy
compare $fixture/sgear $fixture/features/video4.npy
hat=(hidden_dim=16 ffn_dim=16 history_tokens=2 epochs=4)
sgear=(dim=8 head_dim=2 decoder_dim=8 decoder_depth=1 epochs=2)
check voting hat "${hat[@]}"
check online hat "${hat[@]}" voting=false
check offline hat "${hat[@]}" postprocess=nms val_share=0.4
check long-rows hat "${hat[@]}" step_seconds=0.05 window_seconds=0.1
check memory sgear "${sgear[@]}" tau_a=0.1
check paper sgear "${sgear[@]}" tau_a=0.1 pa_k=2 pace_seconds=0
check released sgear "${sgear[@]}" tau_a=0.1 variant=released num_frames=3
