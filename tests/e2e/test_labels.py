"""A thread's label is shown if it is a literal of the program. Any other needs --values."""

import pytest

from compilers import compilers
from heaps import PROGRAMS, ask
from subjects import read_line, started
from support import RTSCOPE, run

USER = "ada@example.org"
OUTPUTS = ["json", "html", "metrics", "eventlog", "folded", "thunk-graph", "sarif", "leak-report"]


@pytest.mark.parametrize("compiler", compilers(), ids=str)
@pytest.mark.parametrize("line, label", [("", "the janitor"), (USER, USER)])
def test_only_a_literal_is_shown_unless_values_are_asked_for(compiler, line, label, tmp_path):
    """GHC 9.0 keeps labels only in its debugging runtime."""
    program = compiler.build(PROGRAMS / "Labelled.hs", "-O", "-g1",
                             *["-debug"] * (compiler.numbers < (9, 2)))
    with started(program) as process:
        process.stdin.write(line.encode() + b"\n")
        read_line(process.stdout)
        done = run(RTSCOPE, "attach", "-hr", "--save=core", "--record",
                   *(f"--{flag}={flag}" for flag in OUTPUTS), process.pid, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    showing = {path.name for path in tmp_path.iterdir() if label.encode() in path.read_bytes()}
    if line:
        assert showing <= {"core"} and label not in done.stderr
    else:
        assert showing >= {"json", "html", "leak-report"}

    plain, with_values = (run(RTSCOPE, "core", "--json=-", *flags, "core", cwd=tmp_path).stdout
                          for flags in ([], ["--values"]))
    assert (label in plain) == (not line)
    # Before 9.6 a label lies in the C heap, whose other text a core keeps only with --values.
    is_saved = not line or compiler.numbers >= (9, 6)
    assert (f"({label})" in with_values) == is_saved
    labels = [thread["label"] for thread in ask(tmp_path / "core", "threads")["threads"]]
    assert (label in labels) == is_saved
