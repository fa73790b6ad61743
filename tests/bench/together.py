"""together.py FOREGRAD ARGUMENT...: times a training alone, and then two of it at once, on the default threads."""

import statistics
import subprocess
import sys
import tempfile
import time


def seconds(copies):
    with tempfile.TemporaryDirectory() as work:
        began = time.perf_counter()
        commands = [[*sys.argv[1:], "--out", f"{work}/{i}"] for i in range(copies)]
        runs = [subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) for command in commands]
        statuses = [run.wait() for run in runs]
        if any(statuses):
            sys.exit(f"{' '.join(commands[0])} failed")
        return time.perf_counter() - began


rounds = [(seconds(1), seconds(2)) for _ in range(3)]
one, two = (statistics.median(times) for times in zip(*rounds))
print(f"One takes {one:.1f} s. Two at once take {two:.1f} s, which is {two / one:.2f} times as long.")
