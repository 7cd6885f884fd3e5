"""What only a -prof build has: its cost centres. test_exactness.py has its bytes and blocks."""

import json
import os
import re

import pytest
from compilers import compilers
from subjects import read_line, started
from support import RTSCOPE, report_of, run
from test_exactness import (BUILDS, CONTENTS, PROGRAMS, assert_balanced, censuses, differences,
                            nearest_census)

EACH_COMPILER = pytest.mark.parametrize("compiler", compilers(), ids=str)
PROFILED = ("-O", *BUILDS["threaded-prof"][0])


def bands_of(report):
    return {row["name"]: row["bytes"] for row in report["peak"]["census"]}


@pytest.mark.parametrize("compiler, length", [(compilers()[0], 200),
                                              *((each, 25) for each in compilers())], ids=str)
def test_census_is_that_of_hc(tmp_path, compiler, length):
    program = compiler.build(CONTENTS, *PROFILED, strip=True)
    _, report = report_of(tmp_path, "-i0", "-hc", f"-L{length}", "--", program,
                          env={**os.environ, "GHCRTS": f"-hc -i0 -A64m -L{length}"})
    ours = bands_of(report)
    assert len(ours) > 30 and any(name.endswith("...") for name in ours) == (length == 25)
    differing = differences(ours, nearest_census(tmp_path / "Contents.hp", ours))
    if compiler.numbers >= (9, 2):
        # This GHC counts only the first array in each pinned block, be it live or dead.
        assert sum(map(abs, differing.values())) < 200_000
        differing = {name: size for name, size in differing.items()
                     if not re.search(r"pinned|buffers|CAF$|^MAIN$", name)}
    assert differing == {}
    assert ours in censuses(tmp_path / "Contents.rtscope.hp")


def test_saved_core_keeps_the_cost_centres(tmp_path):
    program = compilers()[0].build(CONTENTS, *PROFILED, strip=True)
    _, live = report_of(tmp_path, "-i0", "-hc", "--save=heap.core", "--", program)
    _, saved = report_of(tmp_path, "-hc", "heap.core", command="core")
    assert any("ballast" in name for name in bands_of(saved))
    assert bands_of(saved) == bands_of(live)


def test_hc_without_prof_says_so(tmp_path):
    program = compilers()[0].build(PROGRAMS / "Forgets.hs", "-threaded", strip=True)
    done = run(RTSCOPE, "run", "-hc", "--", program, cwd=tmp_path)
    assert done.returncode == 0 and "-hc needs a program built with -prof" in done.stderr
    assert "ARR_WORDS" in (tmp_path / "Forgets.hp").read_text()


@EACH_COMPILER
@pytest.mark.parametrize("options, certain", [
    ("-p -hy", True), ("-hr", False), ("-hc -hbdrag,void", False)])
def test_lost_blocks_beside_ghcs_profilers(tmp_path, compiler, options, certain):
    program = compiler.build(PROGRAMS / "Forgets.hs", "-threaded", "-prof")
    _, report = report_of(tmp_path, "--sanity", "--", program, 1, 7,
                          env={**os.environ, "GHCRTS": options + " -i0"})
    if certain:
        assert_balanced(report, lost=8)
    else:
        assert report["blocks"]["lost"] == report["sanity"]["fault_count"] == 0
        assert "heap profiler" in report["blocks"]["unchecked_because"]


@EACH_COMPILER
def test_findings_name_the_stack_that_allocated_them(tmp_path, compiler):
    """The program grows between cores, and only when it is told to."""
    source = PROGRAMS / "Charged.hs"
    cores = [f"{step}.core" for step in range(6)]
    with started(compiler.build(source, *PROFILED, strip=True), ready=True) as process:
        for core in cores:
            process.stdin.write(b"\n")
            assert read_line(process.stdout) == "ready"
            run(RTSCOPE, "attach", f"--save={core}", process.pid, cwd=tmp_path)
    done, report = report_of(tmp_path, "--record", "--leak-report", "--html=page.html", *cores,
                             command="core")
    found = {finding["kind"]: finding for finding in report["findings"]}
    stacks = {kind: [centre["name"] for centre in finding["cost_centre_stack"]]
              for kind, finding in found.items()}
    assert stacks.keys() == {"growth", "threads"} and stacks["threads"][0] == "Main.wait"
    assert stacks["growth"][:3] == ["Main.entry", "Main.often", "Main.step"]
    assert stacks["growth"][-1] == "Main.main"
    line = source.read_text().splitlines().index("entry !n = [n .. n + 99]") + 1
    assert found["growth"]["location"] == f"Charged.hs:{line}"
    assert 0.7 < found["growth"]["cost_centre_share"] < 0.8
    assert "% under Main.entry" in done.stderr + done.stdout
    assert "% under Main.entry" in (tmp_path / "page.html").read_text()
    again = run(RTSCOPE, "report", "--replay", "--json=-", "report.json", cwd=tmp_path)
    assert [finding["cost_centre_stack"] for finding in json.loads(again.stdout)["findings"]] == [
        finding["cost_centre_stack"] for finding in report["findings"]]
