"""Finds a student's code for each task, and every reason to think that some of their work was not found."""

import json
import re
import zipfile
from pathlib import Path

from regions import bare, regions_in, with_regions

MOST_FILE_BYTES, MOST_FILES = 1 << 20, 20000
SOURCES = (".cpp", ".cc", ".cxx", ".h", ".hpp", ".cu", ".cuh", ".txt")
ARCHIVES = (".zip", ".tar", ".gz", ".tgz", ".bz2", ".xz", ".7z", ".rar")


def entries_of(submission):
    """The name, size and reader of each file, those in a ZIP included."""
    for path in sorted(submission.rglob("*")) if submission.is_dir() else [submission]:
        name = path.relative_to(submission.parent)
        if path.is_symlink() or not path.is_file() or "__MACOSX" in name.parts:
            continue
        if path.suffix.lower() != ".zip":
            yield name, path.stat().st_size, path.read_bytes
            continue
        with zipfile.ZipFile(path) as archive:
            if len(archive.infolist()) > MOST_FILES:
                raise OSError(f"{name} holds more than {MOST_FILES} files")
            for member in archive.infolist():
                yield name / member.filename, member.file_size, lambda member=member: archive.read(member)


def squeezed(code):
    return re.sub(r"\s", "", bare(code))


class Submission:
    """`blank` has the text of each file that the lab edits. Markers say which is which, since a download may rename it."""

    def __init__(self, path, lab, blank):
        self.lab, self.doubts, self.code = lab, [], {}
        homes = {task: name for name, text in blank.items() for task in regions_in(text, lab)}
        try:
            sources = dict(self.sources_in(path))
        except (zipfile.BadZipFile, RuntimeError, OSError) as error:
            self.doubts.append(f"it cannot be read: {error}")
            return

        versions = {task: {} for task in homes}
        for name, text in sources.items():
            found = {task: code for task, code in regions_in(text, lab).items() if task in homes}
            for task, code in found.items():
                versions[task].setdefault(squeezed(code), (name, code))
            originals = {homes[task] for task in found} or {home for home in blank if Path(home).name == name.name}
            self.look_outside_regions(name, text, "".join(blank[home] for home in originals))
        for task, found in versions.items():
            self.choose(task, found)
        if not self.code and not self.doubts:
            self.doubts.append("no task is written between its markers")

    def sources_in(self, path):
        for name, size, read in entries_of(path):
            suffix = name.suffix.lower()
            if "__MACOSX" in name.parts or suffix not in SOURCES + ARCHIVES:
                continue
            if suffix in ARCHIVES or size > MOST_FILE_BYTES:
                self.doubts.append(f"{name} was not read: " + ("unpack it" if suffix in ARCHIVES else "it is over 1 MiB"))
                continue
            raw = read()
            yield name, "\n".join(raw.decode(json.detect_encoding(raw), "replace").splitlines())

    def look_outside_regions(self, name, text, original):
        """Only regions are marked, so work beside them would be lost. todo() stands for another lab in a sealed tree."""
        if not original:
            if re.search(rf"<\s*lab\s+{self.lab}\s", text) and not regions_in(text, self.lab):
                self.doubts.append(f"the markers in {name} are damaged")
            return
        known = squeezed(original)
        for line in bare(with_regions(text, self.lab, {})).splitlines():
            if squeezed(line) not in known and not line.lstrip().startswith("todo("):
                self.doubts.append(f"{name} has code outside the markers, which is not marked: {line.strip()[:60]}")
                return

    def choose(self, task, found):
        written = [version for key, version in found.items() if key not in ("", "todo();")]
        if not found:
            self.doubts.append(f"the markers of {task} were not found")
        elif len(written) > 1:
            self.doubts.append(f"{task} differs between " + " and ".join(str(name) for name, _ in written))
        elif written:
            self.code[task] = written[0][1]
