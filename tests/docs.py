"""Checks the manual against the code.

Each link leads to a file and a heading, and a linked `name` is in the file that it links to. The reference lists every
name that the installed headers declare in `fg`, and tests/api or the test of TrainedRun uses every name that it lists.
"""

import re
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
LINK = re.compile(r"\[([^\]]+)\]\((?!https?:)([^)#]*)#?([^)]*)\)")


def headings_of(text):
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in re.findall(r"^#+ (.*)", text, re.M)}


def fault_of(words, target, heading):
    if not target.exists():
        return "there is no such file"
    if heading and heading not in headings_of(target.read_text()):
        return "there is no such heading"
    if words.startswith("`") and target.suffix in (".h", ".cpp", ".cu", ".cuh"):
        code = re.sub(r"//.*", "", target.read_text())
        name = words.strip("`").replace(".", ", ")  # Suite.Test is written TEST(Suite, Test)
        if not re.search(rf"(?<!\w){re.escape(name)}(?!\w)", code):
            return "the name is not in that file"
    return None


def link_faults():
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]:
        prose = re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S)
        for link in LINK.finditer(prose):
            if fault := fault_of(link[1], page.parent / link[2] if link[2] else page, link[3]):
                yield f"{page.relative_to(ROOT)}: {link[0]}: {fault}"


def bare(code):
    """Without comments, strings, characters and preprocessor lines."""
    return re.sub(r"""//[^\n]*|/\*.*?\*/|"(?:\\.|[^"\\\n])*"|'\\?.'|^#(?:\\\n|[^\n])*""", " ", code, flags=re.S | re.M)


def with_includes(header):
    includes = re.findall(r'^#include "(.*)"', (ROOT / header).read_text(), re.M)
    return {header}.union(*map(with_includes, includes))


def declarations_in(code):
    """Each declaration outside fg::detail, up to its semicolon or its body."""
    scopes, statement = [], ""
    for token in re.findall(r"=\s*\{\}|[{};]|[^{};=]+|=", bare(code)):
        if token not in ("{", "}", ";"):
            statement += token
            continue
        opens_namespace = re.match(r"\s*namespace\s+([\w:]+)", statement) if token == "{" else None
        if scopes == ["fg"] and not (opens_namespace and opens_namespace[1] == "detail"):
            yield statement
        if token == "{":
            if opens_namespace and not scopes and opens_namespace[1] not in ("fg", "fg::detail"):
                yield statement
            scopes.append(opens_namespace[1] if opens_namespace else "")
        elif token == "}":
            scopes.pop()
        statement = ""


def name_of(declaration):
    """The last word before the parameters, the value or the base class."""
    while (shorter := re.sub(r"(?<!operator)(?<!operator<)<[^<>]*>", " ", declaration)) != declaration:
        declaration = shorter
    words = re.findall(r"\w+", re.split(r"[(=]|(?<!:):(?!:)", declaration)[0])
    return words[-1] if words else None


def documented_names():
    """The first column of the reference's tables, where a name is written as `name`, `name(x)` or `x.name()`."""
    cells = re.findall(r"^\| (`.*?) \|", (ROOT / "docs/reference.md").read_text(), re.M)
    return {re.match(r"(?:\w+\.)?(\w+)", span)[1] for cell in cells for span in re.findall(r"`(.*?)`", cell)}


def interface_faults():
    documented = documented_names()
    for header in sorted(with_includes("train/foregrad.h") | with_includes("train/foregrad_run.h")):
        for name in sorted(set(map(name_of, declarations_in((ROOT / header).read_text()))) - documented - {None}):
            yield f"{header} is installed, and declares {name}. Add it to docs/reference.md, or move it to fg::detail."
    programs = [*ROOT.glob("tests/api/*.cpp"), ROOT / "tests/train/trained_run_test.cpp"]
    used = {word for path in programs for word in re.findall(r"\w+", bare(path.read_text()))}
    for name in sorted(documented - used - {"operator"}):
        yield f"docs/reference.md lists {name}, and no program in tests/api uses it."


if __name__ == "__main__":
    sys.exit("\n".join([*link_faults(), *interface_faults()]) or 0)
