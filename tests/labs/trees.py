"""trees.py OUT [--open] [--gradescope]: cuts a student tree for each lab from the source, or a bundle that marks it."""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from regions import for_student, regions_in

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
LABS = {int(path.name[:2]): path.stem for path in sorted(HERE.glob("[0-9][0-9]-*.cpp"))}

COMMON = "engine autograd layers train/optimizer.* tests/labs/*.h tests/labs/grader.cpp tests/labs/checks.cpp"
MODELS = {9: "models/hat", 10: "models/sgear models/vit.*"}
# A task in a header is compiled again in these files, beside those that hold a task themselves.
USERS = {
    7: ["engine/cpu/softmax.cpp"],
    8: ["engine/cpu/optimizers.cpp"],
}


def read(name):
    return (ROOT / name).read_text(encoding="utf-8")


def files_of(lab):
    names = [f"tests/labs/{LABS[lab]}.cpp"]
    for pattern in f"{COMMON} {MODELS.get(lab, '')}".split():
        for path in ROOT.glob(pattern):
            inside = path.rglob("*") if path.is_dir() else [path]
            names += [str(one.relative_to(ROOT)) for one in inside if one.suffix in (".h", ".cpp", ".cu", ".cuh")]
    return sorted(names)


def solution_of(lab):
    return {task: code for name in files_of(lab) for task, code in regions_in(read(name), lab).items()}


def units_of(names):
    """As in the main build, a folder's files are compiled together, and each kernel alone."""
    units = {}
    for name in names:
        alone = name.startswith(("engine/cpu/", "engine/cuda/"))
        key = Path(name).with_suffix("") if alone else Path(name).parent
        units.setdefault(str(key).replace("/", "-"), []).append(name)
    return {unit: "".join(f'#include "{name}"\n' for name in members) for unit, members in units.items()}


class Writer:
    def __init__(self, scratch):
        self.scratch, self.objects = Path(scratch), {}

    def compiled(self, unit):
        """From the whole source. Most units are the same in every lab."""
        if unit not in self.objects:
            self.objects[unit] = target = self.scratch / f"{abs(hash(unit))}.o"
            flags = "-std=c++20 -I. -DFG_EMU -fopenmp-simd -w -O1 -x c++ -c - -o".split()
            subprocess.run([*os.environ.get("CXX", "c++").split(), *flags, target], input=unit, text=True, cwd=ROOT, check=True)
        return self.objects[unit]

    def write(self, lab, tree, sealed):
        names = files_of(lab)
        edited = [name for name in names if regions_in(read(name), lab)]
        sources = [name for name in names if name.endswith((".cpp", ".cu"))]
        own = [name for name in sources if name in [*edited, *USERS.get(lab, []), f"tests/labs/{LABS[lab]}.cpp"]]
        own_units = {f"own-{unit}": text for unit, text in units_of(own).items()}
        given = units_of(name for name in sources if name not in own)

        content = {name: for_student(read(name), lab, sealed) for name in names}
        content |= {f"lab/{unit}.cpp": text for unit, text in (own_units if sealed else own_units | given).items()}
        content["lab/units.mk"] = (
            f"OWN := {' '.join(own_units)}\nGIVEN := {'' if sealed else ' '.join(given)}\n"
            f"FAST := own-engine-cpu-gemm own-engine-cuda-gemm\n"
        )
        content["lab/edited"] = "\n".join([LABS[lab], *edited, ""])
        content["Makefile"] = read("tests/labs/student.mk")
        content["LICENSE"] = read("LICENSE")
        content[".gitignore"] = "/build/\n/results.json\n"
        content["README.md"] = read(f"docs/labs/{LABS[lab]}.md") + "\n" + read("docs/labs/working.md").replace("# ", "## ", 1)
        content["README.md"] += "\nHand in " + ", ".join(f"`{name}`" for name in edited) + ".\n"
        for name, text in content.items():
            (tree / name).parent.mkdir(parents=True, exist_ok=True)
            (tree / name).write_text(text, encoding="utf-8")
        if sealed:
            with ThreadPoolExecutor(os.cpu_count()) as pool:
                objects = list(pool.map(self.compiled, given.values()))
            subprocess.run(["ar", "rcs", tree / "lab/given.a", *objects], check=True)


SETUP = """#!/bin/sh
set -e
command -v g++ && command -v make && command -v python3 || { apt-get update && apt-get install -y g++ make python3; }
make -C "$(dirname "$0")/tree" build/grader
"""
RUN = """#!/bin/sh
root=${AUTOGRADER:-/autograder}
exec python3 "$root/source/marks.py" "$root/source/tree" "$root/submission" --one "$root/results/results.json"
"""


def write_bundle(tree, target):
    with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED) as bundle:
        for name, script in (("setup.sh", SETUP), ("run_autograder", RUN)):
            entry = zipfile.ZipInfo(name)
            entry.external_attr = 0o100755 << 16
            bundle.writestr(entry, script)
        for name in ("marks.py", "regions.py", "submission.py"):
            bundle.write(HERE / name, name)
        for path in sorted(tree.rglob("*")):
            bundle.write(path, "tree" / path.relative_to(tree))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--open", action="store_true", help="give the other labs' solutions as source, which builds anywhere")
    parser.add_argument("--gradescope", action="store_true", help="write autograder bundles in place of trees")
    args = parser.parse_args()
    if args.out.exists() and (not args.out.is_dir() or any(args.out.iterdir())):
        sys.exit(f"error: {args.out} is not an empty folder, and may hold someone's work. Choose a new one.")
    with tempfile.TemporaryDirectory() as scratch:
        writer, done = Writer(scratch), Path(scratch, "done")
        done.mkdir()
        for lab, name in LABS.items():
            tree = (Path(scratch) if args.gradescope else done) / name
            writer.write(lab, tree, sealed=not (args.open or args.gradescope))  # Gradescope builds on its own system
            if args.gradescope:
                write_bundle(tree, done / f"{name}.zip")
        shutil.copytree(done, args.out, dirs_exist_ok=True)
    print(f"Wrote {len(LABS)} {'bundles' if args.gradescope else 'labs'} to {args.out}")


if __name__ == "__main__":
    main()
