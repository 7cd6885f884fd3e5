"""Heaps on AArch64: against GHC's own figures and the cases' table, and from either machine."""

import json
import lzma
import os
from pathlib import Path

import pytest
from guest import build, in_guest, studied, subject
from heaps import ask
from subjects import bins
from support import CASES, ROOT, RTSCOPE, report_of, run
from test_cases import LIVE, ROWS, SCORING
from test_exactness import CONTENTS, assert_balanced, assert_exact

STRIPPED = "-optl-s"
RESTING = f"-i{Path(__file__).parent}"  # this folder's Rounds.hs goes before the cases' own


@pytest.mark.parametrize("version, flags, pages", [
    ("9.0", (), "4k"), ("9.0", ("-threaded", "-prof", STRIPPED), "16k"),
    ("9.10", ("-threaded", STRIPPED), "16k"), ("9.10", ("-prof",), "4k"),
], ids=lambda value: "".join(value) or "plain")
def test_live_bytes(tmp_path, version, flags, pages):
    in_guest(tmp_path, "study it -i0 program 1 +RTS -Sgc.log -A32m", pages,
             program=build(version, CONTENTS, "-O", *flags))
    output, report = studied(tmp_path, "it")
    assert output == "21\n" and report["target"]["version"].startswith(version + ".")
    assert report["target"]["threaded"] == ("-threaded" in flags)
    assert report["peak"]["live_bytes"] > 5_000_000
    assert_exact(report, tmp_path / "gc.log", at_least=1)


def test_pandoc(tmp_path):
    pandoc = os.environ.get("RTSCOPE_ARM_PANDOC") or pytest.skip("there is no AArch64 pandoc")
    (tmp_path / "job.md").write_text("# Title\n\nSome *text*, and a [link](x).\n\n" * 20)
    in_guest(tmp_path, "study it -i0 pandoc -t html job.md +RTS -Sgc.log", pandoc=Path(pandoc))
    output, report = studied(tmp_path, "it")
    assert output.count("<em>text</em>") == 20
    assert_exact(report, tmp_path / "gc.log", at_least=1)


# SharedThunk needs two processors that really run at once, and MallocNoFinalizer a steady clock.
@pytest.mark.rerun("a verdict depends on when the samples fall")
@pytest.mark.parametrize("case", sorted({*LIVE, "TokenCache"}
                                        - {"SharedThunk", "MallocNoFinalizer"}))
def test_case_has_its_kind_and_cause(tmp_path, case):
    [row] = [row for row in ROWS if row["case"] == case]
    mapped = ["-finfo-table-map"] * (row["location_has"] != "-")
    in_guest(tmp_path, f"study it -i0 {row['flags'] * (row['flags'] != '-')} program faulty",
             program=build("9.10", CASES / f"{case}.hs", "-O", "-threaded", RESTING, *mapped))
    findings = studied(tmp_path, "it")[1]["findings"]
    assert SCORING["wrong_verdict"](row, findings, False) is None
    assert row["cause"] == "-" or findings[0]["cause"] in row["cause"].split("|")
    if case == "DeepStack":
        advice = (tmp_path / "it.err").read_text()
        assert "-finfo-table-map" in advice and "-g1" not in advice and "debug-info" not in advice


@pytest.mark.parametrize("pages", ["4k", "16k"])
def test_cores_of_the_guest_open_on_the_host(tmp_path, pages):
    in_guest(tmp_path, """
        echo /tmp/core >/proc/sys/kernel/core_pattern; ulimit -c unlimited
        sleep 600 | program idle 50000 >out &
        await out
        rtscope attach --save=saved.core --json=live.json $! 2>err
        kill -ABRT $!
        while [ -e /proc/$!/exe ]; do sleep 0.1; done
        cp /tmp/core* kernel.core""", pages, program=subject())
    live = json.loads((tmp_path / "live.json").read_text())
    assert bins(live) >= 50000
    for core in "saved.core", "kernel.core":
        _, report = report_of(tmp_path, core, command="core")
        assert (bins(report), report["peak"]["invalid_closures"]) == (bins(live), 0)
        assert_balanced(report)
        assert ask(tmp_path / core, "largest")["largest"][0]["retained_bytes"] > 3_900_000
    assert run(RTSCOPE, "diff", "saved.core", "kernel.core", cwd=tmp_path).returncode == 0


def test_a_core_of_x86_64_opens_in_the_guest(tmp_path):
    packed = ROOT / "tests" / "e2e" / "data" / "format-1.core.xz"
    (tmp_path / "old.core").write_bytes(lzma.decompress(packed.read_bytes()))
    in_guest(tmp_path, "rtscope core --json=there.json old.core", "16k")
    _, here = report_of(tmp_path, "old.core", command="core")
    there = json.loads((tmp_path / "there.json").read_text())
    assert here["peak"]["marked_bytes"] > 0
    assert (there["peak"]["census"], there["blocks"]) == (here["peak"]["census"], here["blocks"])
