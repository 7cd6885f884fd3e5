"""Programs are written against the installed headers, so each function in them is a promise."""

import os
import re

from support import BUILD, ROOT, run

RELEASED = ROOT / "tests" / "e2e" / "data" / "released-functions.txt"


def functions_of(header, include, listing):
    """Lines of `Header.h: prototype`, with no storage class and no names of parameters."""
    done = run("gcc", "-std=gnu11", "-D_GNU_SOURCE", f"-I{include}/rtscope", "-fsyntax-only",
               "-aux-info", listing, "-include", header, "-xc", "/dev/null")
    assert done.returncode == 0, done.stderr
    pattern = rf"^/\* {re.escape(str(header))}:\S+ \*/ \w+ (.*?);(?: /\* \((.*?)\))?"
    for prototype, names in re.findall(pattern, listing.read_text(), re.M):
        result, _, parameters = prototype.partition("(")
        for name in filter(None, names.split(", ")):
            parameters = re.sub(rf" ?\b{name}\b(?=[,)])", "", parameters, count=1)
        yield f"{header.parent.name}/{header.name}: {result.rstrip()}({parameters}"


def test_each_released_function_keeps_its_header_and_its_type(tmp_path):
    done = run("make", "-C", ROOT, "install", f"BUILD={os.path.relpath(BUILD, ROOT)}",
               f"PREFIX={tmp_path}")
    assert done.returncode == 0, done.stderr
    include = tmp_path / "include"
    present = {line for header in include.rglob("*.h")
               for line in functions_of(header, include, tmp_path / "listing")}
    released = set(RELEASED.read_text().splitlines())
    assert not released - present, "these are released, and must stay"
    assert not present - released, f"add to {RELEASED.name}:\n" + "\n".join(present - released)
