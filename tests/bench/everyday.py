"""Debian's Haskell applications on ordinary input. Each is a batch job that needs its data."""

import resource
import subprocess
import time
from pathlib import Path


def workloads(folder: Path) -> list[list[str]]:
    entry = "{}-{:02}-{:02} shop {}\n  expenses:kind{}:item{}  ${}.50\n  assets:bank\n\n"
    (folder / "books.journal").write_text("".join(
        entry.format(2000 + i // 3000, i // 250 % 12 + 1, i % 28 + 1, i, i % 23, i % 7, i % 90)
        for i in range(60000)))
    step = ('step{0}() {{\n  for f in $1/*; do\n'
            '    [ -f $f ] && grep -c "x{0}" $f | sort -n\n  done\n}}\n')
    steps = "".join(step.format(i) for i in range(700))
    (folder / "deploy.sh").write_text("#!/bin/bash\n" + steps)
    section = ("## Part {0}\n\nSome *text* with `code` and a [link](page{0}.html).\n\n"
               "- one\n- two\n\n")
    (folder / "book.md").write_text("".join(section.format(i) for i in range(9000)))
    types = "".join(f"data T{i} = A{i} Int | B{i} [T{i}] deriving (Eq, Ord, Show)\n"
                    for i in range(8))
    for m in range(12):
        imports = f"import M{m - 1} ()\n" * (m > 0)
        (folder / f"M{m}.hs").write_text(f"module M{m} where\n{imports}{types}")
    return [
        ["hledger", "-f", "books.journal", "balance"],
        ["shellcheck", "deploy.sh"],
        ["pandoc", "-f", "markdown", "-t", "html", "book.md"],
        ["ghc", "--make", "-v0", "-O", "-fforce-recomp", "M11.hs"],
    ]


def timed(command: list[str], folder: Path) -> tuple[float, float]:
    """Its wall time, and the processor time of all its processes."""
    def used() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    start, before = time.monotonic(), used()
    subprocess.run(command, cwd=folder, capture_output=True, stdin=subprocess.DEVNULL)
    return time.monotonic() - start, used() - before
