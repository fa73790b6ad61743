"""Checks the manual's links: each leads to a file and a heading, and a linked `name` is in the file that it links to."""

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


def faults():
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]:
        prose = re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S)
        for link in LINK.finditer(prose):
            if fault := fault_of(link[1], page.parent / link[2] if link[2] else page, link[3]):
                yield f"{page.relative_to(ROOT)}: {link[0]}: {fault}"


if __name__ == "__main__":
    sys.exit("\n".join(faults()) or 0)
