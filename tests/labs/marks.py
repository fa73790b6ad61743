"""marks.py TREE SUBMISSIONS > marks.csv: marks each folder, ZIP or source file in SUBMISSIONS.

Only the marked regions are taken from a submission. They go into a copy of TREE, an untouched student tree, and are
run with its tests and a fresh seed. This runs the students' code, so do it in a container.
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
import zipfile
from pathlib import Path

from regions import fault_of, regions_in, with_regions

MOST_FILE_BYTES, MOST_FILES, BUILD_SECONDS = 1 << 20, 20000, 300


def sources_in(submission, suffixes):
    """The text of each file with one of these suffixes. The markers say what it is, since a download may rename it."""

    def wanted(path, size):
        return size <= MOST_FILE_BYTES and "__MACOSX" not in path.parts and path.suffix.lower() in suffixes

    found = {}
    for path in sorted(submission.rglob("*")) if submission.is_dir() else [submission]:
        if path.is_symlink() or not path.is_file():
            continue
        if path.suffix.lower() == ".zip":
            with zipfile.ZipFile(path) as archive:
                members = [m for m in archive.infolist()[:MOST_FILES] if wanted(Path(m.filename), m.file_size)]
                found |= {f"{path}/{member.filename}": archive.read(member) for member in members}
        elif wanted(path, path.stat().st_size):
            found[str(path)] = path.read_bytes()
    return {name: "\n".join(raw.decode("utf-8-sig", "replace").splitlines()) for name, raw in found.items()}


class Marker:
    def __init__(self, tree, scratch):
        if not (tree / "lab/edited").is_file():
            sys.exit(f"error: {tree} is not a student tree. Give one of the folders that `make labs` wrote.")
        self.tree = shutil.copytree(tree, Path(scratch, "tree"))
        name, *edited = (tree / "lab/edited").read_text().split()
        self.lab = int(name[:2])
        self.blank = {name: (tree / name).read_text(encoding="utf-8") for name in edited}
        self.homes = {task: name for name, text in self.blank.items() for task in regions_in(text, self.lab)}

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
        return status and next((line for line in messages.splitlines() if "error" in line), "the build failed")

    def code_in(self, submission, notes):
        try:
            sources = sources_in(submission, {Path(name).suffix for name in self.blank})
        except (zipfile.BadZipFile, RuntimeError, OSError) as error:
            notes.append(f"it cannot be read: {error}")
            return {}
        code = {}
        for task, home in self.homes.items():
            versions = {name: found[task] for name, text in sources.items() if task in (found := regions_in(text, self.lab))}
            named = {text for name, text in versions.items() if Path(name).name == Path(home).name}
            choices = named or set(versions.values())
            choices = {text for text in choices if f'todo("{task}")' not in text} or choices
            fault = "its markers were not found" if not choices else "it is there in several versions" if len(choices) > 1 else None
            if fault := fault or fault_of(*choices):
                notes.append(f"{task} was left out: {fault}")
            else:
                (code[task],) = choices
        return code

    def mark(self, code, notes, seed):
        """Gradescope's results. Code that does not compile costs only its own task, and those that run on it."""
        if self.build(code):
            sound = {}
            for task, text in code.items():
                if error := self.build(sound | {task: text}):
                    notes.append(f"{task} was left out: {error}")
                else:
                    sound[task] = text
            if error := self.build(sound):
                sys.exit(f"error: the untouched tree does not build: {error}")
        report = self.tree / "results.json"
        report.unlink(missing_ok=True)
        self.run(["build/grader"], 1800, SEED=str(seed))
        results = json.loads(report.read_text()) if report.exists() else {"score": 0, "tests": [], "output": "the grader was ended"}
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

        def results_of(submission):
            notes = []
            return marker.mark(marker.code_in(submission, notes), notes, args.seed)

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
            scores = {test["name"]: test["score"] for test in results["tests"]}
            name, notes = submission.stem if submission.is_file() else submission.name, results["output"].replace("\n", "; ")
            table.writerow([as_text(name), *(scores.get(task, 0) for task in tasks), results["score"], as_text(notes)])


if __name__ == "__main__":
    main()
