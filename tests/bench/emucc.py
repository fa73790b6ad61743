"""Times emucc on a tiled product of 256 x 256, with every check on: python3 tests/bench/emucc.py [build/emucc]

Compiling the file and running it may each take 3 s. The status is 1 if either takes longer.
"""

import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).parents[2]
LIMIT_SECONDS = 3
REPEATS = 5


def cpu_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def seconds_of(command):
    """By the clock, and of CPU time."""
    wall, cpu = time.perf_counter(), cpu_seconds()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, env={**os.environ, "EMU_BUDGET": "inf"})
    return time.perf_counter() - wall, cpu_seconds() - cpu


def main():
    emucc = sys.argv[1] if len(sys.argv) > 1 else ROOT / "build/emucc"
    source = ROOT / "tests/emucc/programs/tiled_product.cu"
    slowest = 0
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder) / "product"
        for name, command in {"compile": [emucc, "-O2", "-DN=256", source, "-o", program], "run": [program]}.items():
            wall, cpu = map(statistics.median, zip(*(seconds_of(command) for _ in range(REPEATS))))
            print(f"{name:8} {wall:.2f} s, {cpu:.2f} s of CPU time (medians of {REPEATS})")
            slowest = max(slowest, wall)
    return int(slowest > LIMIT_SECONDS)


if __name__ == "__main__":
    sys.exit(main())
