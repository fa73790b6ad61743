"""marks.py TREE SUBMISSIONS > marks.csv: marks each folder, ZIP or source file in SUBMISSIONS.

Only the marked regions are taken from a submission. They go into a copy of TREE, an untouched student tree, and are
run with its tests and a fresh seed. Where work may have been missed, the total is empty and the notes say why.
This runs the students' code, so do it in a container.
"""

import argparse
import csv
import json
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from regions import fault_of, with_regions
from submission import Submission

BUILD_SECONDS = 300
NO_CAUSE = "the build failed or ran out of time"


class Marker:
    def __init__(self, tree, scratch):
        if not (tree / "lab/edited").is_file():
            sys.exit(f"error: {tree} is not a student tree. Give one of the folders that `make labs` wrote.")
        self.tree = shutil.copytree(tree, Path(scratch, "tree"))
        name, *edited = (tree / "lab/edited").read_text().split()
        self.lab = int(name[:2])
        self.blank = {name: (tree / name).read_text(encoding="utf-8") for name in edited}

    def run(self, command, seconds, **environment):
        """Its status and its messages. All that it started is ended with it."""
        with tempfile.TemporaryFile() as messages:
            streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL}
            streams["stderr"] = messages if command[0] == "make" else subprocess.DEVNULL
            environment = os.environ | {"MAKEFLAGS": ""} | environment
            process = subprocess.Popen(command, cwd=self.tree, env=environment, start_new_session=True, **streams)
            try:
                process.wait(seconds)
            except subprocess.TimeoutExpired:
                os.killpg(process.pid, signal.SIGKILL)
            messages.seek(0)
            return process.wait(), messages.read(1 << 16).decode("utf-8", "replace")

    def build(self, code):
        """The compiler's first error, if there is one."""
        for name, blank in self.blank.items():
            text = with_regions(blank, self.lab, code)
            if text != (self.tree / name).read_text(encoding="utf-8"):
                (self.tree / name).write_text(text, encoding="utf-8")
        status, messages = self.run(["make", "build/grader"], BUILD_SECONDS)
        return status and next((line for line in messages.splitlines() if "error" in line), NO_CAUSE)

    def mark(self, code, doubts, seed):
        """Gradescope's results. Code that does not compile costs only its own task, and those that run on it.

        Marks that may have been lost through no fault in the code leave no score, and the output says why.
        """
        notes = [f"{task} was left out: {fault}" for task, text in code.items() if (fault := fault_of(text))]
        code = {task: text for task, text in code.items() if not fault_of(text)}
        if self.build(code):
            sound = {}
            for task, text in code.items():
                if error := self.build(sound | {task: text}):
                    notes.append(f"{task} was left out: {error}")
                    if error == NO_CAUSE:
                        doubts = [*doubts, error]
                else:
                    sound[task] = text
            if error := self.build(sound):
                sys.exit(f"error: the untouched tree does not build: {error}")
        report = self.tree / "results.json"
        report.unlink(missing_ok=True)
        self.run(["build/grader"], 1800, SEED=str(seed))
        if not report.exists():
            return {"tests": [], "output": "\n".join(["No total: the grader was ended", *notes])}
        results = json.loads(report.read_text())
        if doubts and any(test["score"] < test["max_score"] for test in results["tests"]):
            notes = ["No total: " + doubts[0], *doubts[1:5], *notes]
            del results["score"]
            for test in results["tests"]:
                if test["score"] == 0:
                    del test["score"]
        results["output"] = "\n".join([*notes, results["output"]])
        return results


def as_text(cell):
    """A spreadsheet would run a cell that starts like a formula."""
    return "'" + cell if cell.lstrip().startswith(("=", "+", "-", "@")) else cell


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tree", type=Path)
    parser.add_argument("submissions", type=Path)
    parser.add_argument("--one", type=Path, metavar="RESULTS", help="SUBMISSIONS is one student's; write results.json here")
    parser.add_argument("--seed", type=int, default=random.randrange(10**9), help="the same for the whole class [fresh]")
    args = parser.parse_args()
    if not args.submissions.is_dir():
        sys.exit(f"error: {args.submissions} is not a folder")
    with tempfile.TemporaryDirectory() as scratch:
        marker = Marker(args.tree, scratch)

        def results_of(path):
            submission = Submission(path, marker.lab, marker.blank)
            return marker.mark(submission.code, submission.doubts, args.seed)

        if args.one:
            args.one.write_text(json.dumps(results_of(args.submissions), indent=1))
            return
        tasks = [test["name"] for test in marker.mark({}, [], args.seed)["tests"]]
        table = csv.writer(sys.stdout)
        table.writerow(["submission", *tasks, "total", "notes"])
        for submission in sorted(args.submissions.iterdir()):
            if submission.name.startswith((".", "__MACOSX")):
                continue
            print(f"marking {submission.name}", file=sys.stderr)
            results = results_of(submission)
            scores = {test["name"]: test.get("score") for test in results["tests"]}
            name, notes = submission.stem if submission.is_file() else submission.name, results["output"].replace("\n", "; ")
            table.writerow([as_text(name), *(scores.get(task) for task in tasks), results.get("score"), as_text(notes)])


if __name__ == "__main__":
    main()
