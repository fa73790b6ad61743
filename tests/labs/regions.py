"""A solution is the lines between `// <lab N task>` and `// </lab>`."""

import re

REGION = re.compile(r"^([ \t]*)// <lab (\d+) (\w+)>[ \t]*\n(.*?)^[ \t]*// </lab>[ \t]*$", re.M | re.S)


def regions_in(text, lab):
    """The code of each of a lab's tasks."""
    return {found[3]: found[4] for found in REGION.finditer(text) if int(found[2]) == lab}


def with_regions(text, lab, code):
    """A task that `code` lacks is left to be written."""

    def replace(found):
        indent, number, task = found.group(1, 2, 3)
        if int(number) != lab:
            return found[0]
        body = code.get(task, f'{indent}todo("{task}");  // replace this line\n')
        return f"{indent}// <lab {number} {task}>\n{body}{indent}// </lab>"

    return REGION.sub(replace, text)


def for_student(text, lab, sealed):
    """Only this lab's markers stay. The other labs' code stays too, unless the tree is sealed."""

    def replace(found):
        indent, number, task = found.group(1, 2, 3)
        if int(number) == lab:
            return found[0]
        return f'{indent}todo("{task}");  // lab {number}, compiled into lab/given.a' if sealed else found[4].rstrip("\n")

    return with_regions(REGION.sub(replace, text), lab, {})


def bare(code):
    """Without comments, strings and characters."""
    return re.sub(r"""//[^\n]*|/\*.*?\*/|"(?:\\.|[^"\\\n])*"|(?<!\w)'(?:\\.|[^'\\\n])+'""", " ", code, flags=re.S)


def fault_of(code):
    """Why this code would reach outside its region, if it would."""
    code = bare(code)
    if re.search(r"^\s*(#|%:)(?!\s*pragma\b)", code, re.M):
        return "it has a preprocessor line, and only #pragma is allowed"
    depth = 0
    for brace in re.findall(r"[{}]|<%|%>", code):
        depth += 1 if brace in ("{", "<%") else -1
        if depth < 0:
            break
    return "its braces do not match" if depth != 0 or "/*" in code else None
