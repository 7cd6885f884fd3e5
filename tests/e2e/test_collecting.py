"""A core taken at any stage of a collection still holds all the live data, and loses no block."""

import shutil

import pytest

from compilers import compilers
from stepper import limit_files
from support import ROOT, report_of, run

SOURCE = ROOT / "tests" / "e2e" / "programs" / "FirstCollection.hs"
TREE_OBJECTS = 3 * 20000

# For each stage, the gdb commands that go on to it from the one before.
STAGES = {
    "roots": ["tbreak markStablePtrTable", "run"],
    "copying": ["tbreak alloc_todo_block", "ignore $bpnum 20", "continue", "finish"],
    "weak pointers": ["tbreak traverseWeakPtrList", "continue"],
    "tidying": ["tbreak gcStableNameTable", "continue"],
}


@pytest.mark.parametrize("compiler", compilers(), ids=str)
def test_each_stage_of_a_collection(compiler, tmp_path):
    commands = [command for number, steps in enumerate(STAGES.values())
                for command in (*steps, f"gcore {tmp_path}/{number}.core")]
    done = run("gdb", "-nx", "-batch", *(f"-ex={command}" for command in [*commands, "kill"]),
               "-iex=set debuginfod enabled off", "--args", compiler.build(SOURCE, "-O"),
               "+RTS", "-A8m", preexec_fn=limit_files)
    for number, stage in enumerate(STAGES):
        core = tmp_path / f"{number}.core"
        assert core.exists(), done.stderr
        _, report = report_of(tmp_path, core, command="core")
        peak = report["peak"]
        assert peak["objects"] == pytest.approx(TREE_OBJECTS, rel=0.02), stage
        assert peak["approximate"] or stage == "tidying", stage
        assert peak["invalid_closures"] == 0, stage
        assert report["blocks"]["lost"] == report["blocks"]["unchecked"] == 0, stage
    shutil.rmtree(tmp_path)
