"""check.py [--open] [LAB...]: each lab scores 0 untouched, 100 when solved, and less with a typical mistake.

It checks sealed trees, which share their compiled parts. --open builds each tree from its source, as students do.
"""

import argparse
import csv
import io
import os
import random
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

from marks import Marker
from regions import with_regions
from trees import HERE, LABS, Writer, solution_of, uses_cuda

# The task, its right and its wrong code, and what the hint must say.
MISTAKES = {
    1: ("expand", "x.size(old_axis) == 1 ? 0", "false ? 0", "stride 0"),
    2: ("receive", "if (!total.defined())", "if (true)", "gradients add up"),
    3: ("unbroadcast", "kernels::sum_to(gradient(), shape_)", "gradient()", "must be summed back"),
    4: ("step", "column += along_a;", "", "move on to the next column"),
    5: ("block_sum", "__syncthreads();", "", "missing barrier"),
    6: ("stage", "m.row_stride == 1", "true", "not coalesced"),
    7: ("softmax", "(x[i] - largest)", "x[i]", "maximum"),
    8: ("adam_constants", "1 / std::sqrt(1 - std::pow(options_.beta2, update.step))", "1", "bias correction"),
    9: ("focal", "log(q)", "log(q.detach())", "focus depends on p"),
    10: ("semantic", "normalize(similarity, 1)", "normalize(similarity)", "unit L1 length"),
    11: ("running", "variance * (n / (n - 1))", "variance", "unbiased"),
    12: ("loss", "slice(tokens, 1, 1, count)", "slice(tokens, 1, 0, count)", "the token at t + 1"),
}


def expect(holds, what):
    if not holds:
        sys.exit(f"FAILED: {what}")


def check_lab(lab, tree, sealed, seeds):
    solution = solution_of(lab)
    for other in LABS if sealed else [lab]:
        texts = "".join(path.read_text() for path in tree.rglob("*") if path.suffix in (".h", ".cpp", ".cu", ".cuh", ".md"))
        for task, code in solution_of(other).items():
            expect(code not in texts, f"the tree of lab {lab} holds the solution of {task}")
    with tempfile.TemporaryDirectory() as scratch:
        marker = Marker(tree, scratch)
        untouched = marker.mark({}, [], seeds[0])
        expect(untouched["score"] == 0 and untouched["tests"], f"lab {lab}, untouched: {untouched}")
        for seed in seeds:
            solved = marker.mark(solution, [], seed)
            expect(solved["score"] == 100, f"lab {lab}, solved: {solved}")
        task, right, wrong, hint = MISTAKES[lab]
        expect(right in solution[task], f"lab {lab}'s mistake no longer fits its solution")
        mistaken = marker.mark(solution | {task: solution[task].replace(right, wrong)}, [], seeds[0])
        hints = [test["output"] for test in mistaken["tests"] if test["score"] == 0]
        expect(hints and hint in hints[0] and "left out" not in mistaken["output"], f"lab {lab}, mistaken: {mistaken}")


def check_with_nvcc(lab, tree):
    """A solved tree is plain CUDA: NVIDIA's compiler takes its shortest file of kernels."""
    edited = [tree / name for name in (tree / "lab/edited").read_text().split()[1:]]
    for path in edited:
        path.write_text(with_regions(path.read_text(), lab, solution_of(lab)))
    source = min((path for path in edited if path.suffix == ".cu"), key=lambda path: path.stat().st_size)
    # In a sealed tree, todo() stands for the device functions of other labs, which these kernels do not call.
    command = ["nvcc", "-std=c++20", "-I.", "-Dtodo(task)=", "-c", source, "-o", "solved.o"]
    expect(subprocess.run(command, cwd=tree).returncode == 0, f"nvcc refuses {source.name} of lab {lab}, solved")


def untidy_work(name, blank, solution):
    """Each student's files for one of the lab's. All but the last have solved it."""
    done = with_regions(blank, 1, solution)
    commented = with_regions(blank, 1, {task: f'  // todo("{task}");\n{code}' for task, code in solution.items()})
    with_helper = with_regions(blank, 1, solution | {"slice": "helper();\n" + solution["slice"]})
    return {
        "renamed": {name: blank, f"{name.stem}_final.cc": done},
        "comment": {name: blank, name.name: commented},
        "utf16": {name.name: done.encode("utf-16")},
        "drafts": {name: with_regions(blank, 1, {"slice": "return x;\n"}), f"{name.stem}_final.cpp": done},
        "helper": {name: "inline void helper() {}\n" + with_helper},
        "unmarked": {name: blank, name.name: done.replace("// <lab 1 slice>", "")},
        "packed": {name: blank, "solved.tar.gz": "an archive"},
        "blank": {name: blank},
    }


def check_class(tree, work):
    """Lab 1, handed in as students really do."""
    solution = solution_of(1)
    blank = {name: (tree / name).read_text() for name in ("engine/shape.cpp", "engine/views.cpp")}
    hostile = {"transpose": "for (volatile int i = 0;;) i = 1;\n", "slice": "std::exit(0);\n", "expand": "__builtin_trap();\n"}
    students = {"=ann": {}, "ben": hostile, "cai": {"slice": "return oops;\n", "expand": "#define require(...)\n"}}
    work.mkdir()
    with zipfile.ZipFile(work / "dee.zip", "w") as archive:
        for name, text in blank.items():
            outside = text.replace("sizes_[rank_++] = size;", "broken")
            archive.writestr(f"my lab/{Path(name).stem} (1).cpp", with_regions(outside, 1, solution).replace("\n", "\r\n"))
            for student, changes in students.items():
                (work / student / name).parent.mkdir(parents=True, exist_ok=True)
                (work / student / name).write_text(with_regions(text, 1, solution | changes))
    (work / "eve.zip").write_text("not an archive")
    for name, text in blank.items():
        for student, files in untidy_work(Path(name), text, solution).items():
            for file, content in files.items():
                (work / student / file).parent.mkdir(parents=True, exist_ok=True)
                (work / student / file).write_bytes(content if isinstance(content, bytes) else content.encode())
    command = [sys.executable, "-B", HERE / "marks.py", tree, work]
    printed = subprocess.run(command, env=os.environ | {"TASK_SECONDS": "1"}, capture_output=True, text=True, check=True).stdout
    totals = {row["submission"]: row["total"] for row in csv.DictReader(io.StringIO(printed))}
    expected = {"'=ann": "100", "ben": "35", "cai": "50", "dee": "100", "renamed": "100", "comment": "100", "utf16": "100"}
    expect(totals == expected | dict.fromkeys(["eve", "drafts", "helper", "unmarked", "packed", "blank"], ""), printed)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("labs", nargs="*", type=int, default=list(LABS))
    parser.add_argument("--open", action="store_true")
    parser.add_argument("--seeds", type=int, default=1, help="runs of each solution")
    args = parser.parse_args()
    seeds = random.Random(os.environ.get("FOREGRAD_SEED", "0")).sample(range(10**9), args.seeds)
    with tempfile.TemporaryDirectory() as scratch:
        writer = Writer(scratch)
        for lab in args.labs:
            tree = Path(scratch, LABS[lab])
            writer.write(lab, tree, sealed=not args.open)
            check_lab(lab, tree, not args.open, seeds)
            if lab == 1:
                check_class(tree, Path(scratch, "class"))
            if uses_cuda(lab) and shutil.which("nvcc"):
                check_with_nvcc(lab, tree)
            elif uses_cuda(lab):
                print(f"skipped: there is no nvcc to compile {LABS[lab]}")
            print(f"ok  {LABS[lab]}", flush=True)


if __name__ == "__main__":
    main()
