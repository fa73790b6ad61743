"""Times foregrad and its peers in turn, and prints the table of docs/results.md. `make bench` runs it.

The peers are tests/oracle in PyTorch, eager and compiled, and OpenBLAS and BLIS. The faster one counts.
"""

import argparse
import ctypes
import dataclasses
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ORACLE = Path(__file__).parents[1] / "oracle"
BLAS = {"OpenBLAS": "libopenblas.so.0", "BLIS": "libblis.so.4"}

# What holds PyTorch's own kernels, its two libraries and the two BLAS to AVX2.
AVX2_ONLY = {
    "ATEN_CPU_CAPABILITY": "avx2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "OPENBLAS_CORETYPE": "Haswell",
    "BLIS_ARCH_TYPE": "haswell",
}

# The oracle's arguments, and those of both programs.
MODELS = {
    "hat-train": ("hat.py --what train", "--batch 32 --iters 3 --warmup 2"),
    "hat-infer": ("hat.py --what infer", "--batch 32 --iters 5 --warmup 2"),
    "hat-stream": ("hat.py --what stream", "--batch 1 --iters 64 --warmup 4"),
    "sgear-train": ("sgear.py --what features-train", "--batch 16 --iters 3 --warmup 2"),
    "vit-infer": ("sgear.py --what vit-infer", "--batch 8 --image-size 224 --iters 5 --warmup 2"),
    "resnet-train": ("conv.py --what train", "--batch 16 --iters 3 --warmup 2"),
    "resnet-infer": ("conv.py --what infer", "--batch 8 --iters 5 --warmup 2"),
    "gpt2-train": ("gpt2.py --what train", "--batch 4 --iters 3 --warmup 2"),
    "gpt2-generate": ("gpt2.py --what generate", "--batch 1 --iters 3 --warmup 2"),
}


def run(*command):
    """The JSON on the command's last line, with its whole time and its peak memory."""
    command = [str(word) for word in command]
    with tempfile.TemporaryFile("w+") as messages:
        began = time.perf_counter()
        process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=messages, text=True)
        printed = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        if status != 0:
            messages.seek(0)
            sys.exit(f"{' '.join(command)} failed:\n{messages.read()[-2000:]}")
    measured = {"wall_ms": 1e3 * (time.perf_counter() - began), "peak_gb": usage.ru_maxrss * 1024 / 1e9}
    return json.loads(printed.splitlines()[-1]) | measured


def time_blas(library, shapes):
    """Runs in a process of its own, so that one library's threads do not disturb the next."""
    import numpy as np

    sgemm, medians = ctypes.CDLL(library).cblas_sgemm, []
    row_major, operation = 101, {False: 111, True: 112}
    for shape in shapes:
        m, n, k, flip_a, flip_b = (shape[key] for key in ("m", "n", "k", "a_transposed", "b_transposed"))
        a, b, c = (np.random.uniform(-1, 1, size).astype(np.float32) for size in (m * k, k * n, m * n))
        a, b, c = (x.ctypes.data_as(ctypes.c_void_p) for x in (a, b, c))
        times = []
        for _ in range(3 + 10):
            began = time.perf_counter()
            sgemm(row_major, operation[flip_a], operation[flip_b], m, n, k, ctypes.c_float(1),
                  a, m if flip_a else k, b, k if flip_b else n, ctypes.c_float(0), c, n)  # fmt: skip
            times.append(1e3 * (time.perf_counter() - began))
        medians.append(statistics.median(times[3:]))
    print(json.dumps({"median_ms": medians}))


class Sitting:
    def __init__(self, args):
        self.args = args
        self.common = ["--threads", args.threads, "--device", args.device]
        self.peak_gflops = self.read_gbps = 0

    def ours(self, *arguments):
        isa = ["--isa", "avx2"] if self.args.avx2 else []
        return run(self.args.foregrad, *arguments, *self.common, *isa, "--json")

    def oracle(self, script, *arguments):
        return run(sys.executable, "-B", ORACLE / script, *arguments, *self.common)

    def in_turn(self, contenders, key):
        """Each contender's middle round. Taking turns spreads the machine's changes of speed over all."""
        rounds = [{name: work() for name, work in contenders.items()} for _ in range(self.args.rounds)]
        return {name: sorted((r[name] for r in rounds), key=key)[(len(rounds) - 1) // 2] for name in contenders}

    def our_gemm(self):
        result = self.ours("bench", "gemm")
        self.peak_gflops = max(self.peak_gflops, result["peak_gflops"] or 0)
        self.read_gbps = max(self.read_gbps, result["read_gbps"] or 0)
        return {"median_ms": [shape["median_ms"] for shape in result["shapes"]], "shapes": result["shapes"]}

    def gemm(self):
        shapes, contenders = self.our_gemm()["shapes"], {"ours": self.our_gemm}
        for name, library in BLAS.items():
            contenders[name] = lambda library=library: run(sys.executable, __file__, "--blas", library, json.dumps(shapes))
        results = self.in_turn(contenders, lambda r: statistics.geometric_mean(r["median_ms"]))
        ours = results.pop("ours")["median_ms"]
        best = [min(times) for times in zip(*(r["median_ms"] for r in results.values()))]
        ratios = [peer / our for peer, our in zip(best, ours)]
        rates = [2e-6 * s["m"] * s["n"] * s["k"] / ms for s, ms in zip(shapes, ours)]
        mean = statistics.geometric_mean
        return {"ours_ms": mean(ours), "peer": "the faster BLAS", "peer_ms": mean(best), "gflops": mean(rates),
                "note": f"{len(shapes)} shapes, from {min(ratios):.2f} to {max(ratios):.2f}"}  # fmt: skip

    def model(self, case):
        (script, *what), both = (words.split() for words in MODELS[case])
        both += ["--precision", self.args.precision]
        contenders = {
            "ours": lambda: self.ours("bench", case, *both),
            "eager": lambda: self.oracle(script, "bench", *what, *both),
            "compiled": lambda: self.oracle(script, "bench", *what, *both, "--compile"),
        }
        if case.endswith("infer") and self.args.precision == "fp32" and not self.args.avx2:
            contenders["bf16"] = lambda: self.ours("bench", case, *both[:-1], "bf16")
        key = "mean_ms" if case == "hat-stream" else "median_ms"
        results = self.in_turn(contenders, lambda r: r[key])
        ours, peer = results["ours"], min("eager", "compiled", key=lambda name: results[name][key])
        row = {"ours_ms": ours[key], "peer": peer, "peer_ms": results[peer][key]}
        row["gflops"] = ours["gflops"] * ours["mean_ms"] / ours[key]
        if case == "hat-stream":
            row["gbps"] = ours["gbps"]
            row["note"] = f"slowest step {ours['max_ms']:.0f} ms"
        if case == "gpt2-generate":
            row["gbps"] = ours["gbps"]
        if "bf16" in results:
            row["note"] = f"our bf16 is {ours[key] / results['bf16'][key]:.2f} times our fp32"
        if case.endswith("train"):
            if self.args.device == "cuda":  # the GPU's memory, and not the host's
                for result in results.values():
                    result["peak_gb"] = result["peak_tensor_bytes"] / 1e9
            least = min(results["eager"]["peak_gb"], results["compiled"]["peak_gb"])
            row["note"] = f"peak memory {ours['peak_gb']:.2f} GB, against {least:.2f}"
        return row

    def whole_run(self):
        sys.dont_write_bytecode = True
        sys.path.insert(0, str(ORACLE))
        from hat import Config

        data = ["--annotations", self.args.data / "annotations.json", "--features", self.args.data / "features"]
        with tempfile.TemporaryDirectory() as work:
            folder, config = Path(work, "run"), Path(work, "config.json")

            def theirs():
                settings = json.loads((folder / "config.json").read_text())["settings"]
                config.write_text(json.dumps({f.name: settings[f.name] for f in dataclasses.fields(Config)}))
                return self.oracle("hat.py", "fit", *data, "--config", config, "--out", Path(work, "fit"))

            # The peer has only what is in the paper.
            plain = ["voting=false", "rehearse=false", "schedule=steps", "input_dropout=0", "time_stretch=1", "feature_mix=0"]
            command = ["train", "hat", *data, "--out", folder, "--overwrite", *(f"--set={setting}" for setting in plain)]
            contenders = {"ours": lambda: self.ours(*command), "eager": theirs}
            results = self.in_turn(contenders, lambda r: r["wall_ms"])
        return {"ours_ms": results["ours"]["wall_ms"], "peer": "eager", "peer_ms": results["eager"]["wall_ms"]}

    def line(self, case, row):
        share = "-"
        if "gflops" in row and self.peak_gflops and self.args.precision == "fp32":
            share = f"{max(row['gflops'] / self.peak_gflops, row.get('gbps', 0) / self.read_gbps):.0%}"
        times = f"{row['ours_ms']:,.1f} | {row['peer_ms']:,.1f}, {row['peer']}"
        return f"| `{case}` | {times} | **{row['peer_ms'] / row['ours_ms']:.2f}** | {share} | {row.get('note', '')} |"


def main():
    if sys.argv[1:2] == ["--blas"]:
        return time_blas(sys.argv[2], json.loads(sys.argv[3]))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("foregrad")
    parser.add_argument("--cases", nargs="+", choices=["gemm", *MODELS, "hat-run"])
    parser.add_argument("--data", type=Path, help="for hat-run: a folder with annotations.json and features/")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--precision", default="fp32", choices=["fp32", "tf32", "bf16"])
    parser.add_argument("--avx2", action="store_true", help="hold foregrad and its peers to AVX2")
    args = parser.parse_args()
    cases = args.cases or ["gemm"] * (args.device == "cpu") + [*MODELS] + ["hat-run"] * bool(args.data)
    if "hat-run" in cases and not args.data:
        parser.error("hat-run needs --data")
    os.environ.update({f"{name}_NUM_THREADS": str(args.threads) for name in ("OMP", "OPENBLAS", "BLIS")})
    if args.avx2:
        os.environ.update(AVX2_ONLY)

    sitting, rows = Sitting(args), {}
    if args.device == "cpu":
        sitting.our_gemm()  # a limit that is read only once may be far too low, on a busy host
    for case in cases:
        print(f"timing {case}", file=sys.stderr)
        rows[case] = {"gemm": sitting.gemm, "hat-run": sitting.whole_run}.get(case, lambda case=case: sitting.model(case))()
        if args.device == "cpu":
            sitting.our_gemm()  # the limits are the best seen in the whole sitting
    print("| Case | foregrad, ms | Peer, ms | Times as fast | Share of the limit | |\n|---|---|---|---|---|---|")
    print("\n".join(sitting.line(case, row) for case, row in rows.items()))
    if sitting.peak_gflops:
        print(f"\nThe limits on {args.threads} threads: {sitting.peak_gflops:.0f} GFLOP/s, {sitting.read_gbps:.0f} GB/s.")


if __name__ == "__main__":
    main()
