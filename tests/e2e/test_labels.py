"""A thread's label is shown if it is a literal of the program. Any other needs --values."""

import pytest

from compilers import compilers
from heaps import PROGRAMS, ask
from support import RTSCOPE, run

USER = "ada@example.org"
OUTPUTS = {"json": "r.json", "html": "r.html", "metrics": "r.prom", "eventlog": "r.eventlog",
           "folded": "r.folded", "thunk-graph": "r.dot"}


@pytest.mark.parametrize("compiler", compilers(), ids=str)
def test_only_a_literal_is_shown_unless_values_are_asked_for(compiler, tmp_path):
    """GHC 9.0 keeps labels only in its debugging runtime."""
    program = compiler.build(PROGRAMS / "Labelled.hs", "-O", "-g1",
                             *["-debug"] * (compiler.numbers < (9, 2)))
    done = run(RTSCOPE, "run", "-hr", "--save=core", "--record",
               *(f"--{flag}={file}" for flag, file in OUTPUTS.items()), program,
               input=USER + "\n", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert "(the janitor)" in (tmp_path / "r.json").read_text()
    assert USER not in done.stderr
    assert {path.name for path in tmp_path.iterdir() if USER.encode() in path.read_bytes()} <= {
        "core"}

    plain, with_values = (run(RTSCOPE, "core", "--json=-", *flags, "core", cwd=tmp_path).stdout
                          for flags in ([], ["--values"]))
    assert "(the janitor)" in plain and USER not in plain
    assert "(the janitor)" in with_values and f"({USER})" in with_values
    assert USER in [thread["label"] for thread in ask(tmp_path / "core", "threads")["threads"]]
