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
GRADERS = {int(path.name[:2]): f"tests/labs/{path.name}" for path in sorted(HERE.glob("[0-9][0-9]-*.c*"))}
LABS = {lab: Path(grader).stem for lab, grader in GRADERS.items()}

CXX = os.environ.get("CXX", "c++").split()
EMULATOR, DRIVER = "engine-emu.cpp", "engine-emu-emucc.cpp"
COMMON = "engine autograd layers train/optimizer.* tests/labs/*.h tests/labs/grader.cpp tests/labs/checks.cpp"
MODELS = {9: "models/hat", 10: "models/sgear models/vit.*", 12: "models/gpt2.*"}
# A task in a header is compiled again in these files, beside those that hold a task themselves.
USERS = {
    7: ["engine/cpu/softmax.cpp"],
    8: ["engine/cpu/optimizers.cpp"],
    11: ["engine/cpu/pool.cpp"],
}


def read(name):
    return (ROOT / name).read_text(encoding="utf-8")


def uses_cuda(lab):
    return GRADERS[lab].endswith(".cu")


def files_of(lab):
    names = [GRADERS[lab]]
    for pattern in f"{COMMON} {MODELS.get(lab, '')}".split():
        for path in ROOT.glob(pattern):
            inside = path.rglob("*") if path.is_dir() else [path]
            names += [str(one.relative_to(ROOT)) for one in inside if one.suffix in (".h", ".cpp", ".cu", ".cuh")]
    return sorted(name for name in names if uses_cuda(lab) or not name.startswith(("engine/cuda/", "engine/emu/")))


def solution_of(lab):
    return {task: code for name in files_of(lab) for task, code in regions_in(read(name), lab).items()}


def units_of(names):
    """As in the main build, a folder's files are compiled together, and each kernel alone. Keys are file names."""
    units = {}
    for name in names:
        alone = name.startswith("engine/cpu/") or name.endswith(".cu")
        key = Path(name).with_suffix("") if alone else Path(name).parent
        units.setdefault(str(key).replace("/", "-") + Path(name).suffix, []).append(name)
    return {unit: "".join(f'#include "{name}"\n' for name in members) for unit, members in units.items()}


class Writer:
    def __init__(self, scratch):
        self.scratch, self.objects = Path(scratch), {}
        self.emucc = self.scratch / "emucc"

    def compiled(self, name, unit, cuda):
        """From the whole source. Most units are the same in every lab."""
        cuda = cuda and name in ("engine.cpp", "autograd.cpp")  # only these ask which devices there are
        if (unit, cuda) not in self.objects:
            source = self.scratch / f"{abs(hash((unit, cuda)))}{Path(name).suffix}"
            source.write_text(unit)
            self.objects[unit, cuda] = target = source.with_suffix(".o")
            compiler = [self.emucc] if name.endswith(".cu") else [*CXX, "-fopenmp-simd", "-O2" if name == EMULATOR else "-O1"]
            flags = ["-std=c++20", "-I.", "-w", *(["-DFG_EMU"] if cuda else [])]
            subprocess.run([*compiler, *flags, "-c", source, "-o", target], cwd=ROOT, check=True)
        return self.objects[unit, cuda]

    def build_emucc(self, unit):
        if not self.emucc.exists():
            (self.scratch / "lib/emucc").mkdir(parents=True)
            (self.scratch / "lib/emucc/include").symlink_to(ROOT / "engine/emu/include")
            flags = [f'-DEMUCC_CXX="{" ".join(CXX)}"', *"-std=c++20 -I. -w -O1 -x c++ - -o".split()]
            subprocess.run([*CXX, *flags, self.emucc], input=unit, text=True, cwd=ROOT, check=True)

    def write(self, lab, tree, sealed):
        names = files_of(lab)
        edited = [name for name in names if regions_in(read(name), lab)]
        sources = [name for name in names if name.endswith((".cpp", ".cu"))]
        own = [name for name in sources if name in [*edited, *USERS.get(lab, []), GRADERS[lab]]]
        own_units = {f"own-{unit}": text for unit, text in units_of(own).items()}
        given = units_of(name for name in sources if name not in own)
        driver = given.pop(DRIVER, None)

        content = {name: for_student(read(name), lab, sealed) for name in names}
        content |= {f"lab/{unit}": text for unit, text in (own_units if sealed else own_units | given).items()}
        content["lab/units.mk"] = (
            f"OWN := {' '.join(own_units)}\nGIVEN := {'' if sealed else ' '.join(given)}\n"
            f"FAST := own-engine-cpu-gemm.cpp {EMULATOR}\nDEVICES := {'-DFG_EMU' if driver else ''}\n"
        )
        if driver:
            content["lab/emucc.cpp"] = driver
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
            if driver:
                self.build_emucc(driver)
            with ThreadPoolExecutor(os.cpu_count()) as pool:
                objects = list(pool.map(lambda name: self.compiled(name, given[name], uses_cuda(lab)), given))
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
