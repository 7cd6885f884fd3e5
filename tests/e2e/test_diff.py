"""rtscope diff, and rtscope core on two cores."""

import json
import lzma

import pytest

from compilers import compilers
from heaps import CUSTOMERS, customers, save
from subjects import read_line
from support import ROOT, RTSCOPE, run

STORED = ROOT / "tests" / "e2e" / "data" / "format-1.json"


@pytest.fixture(scope="module")
def grown():
    """Cores from before and after the archive grew, and the growth as the runtime counts it."""
    with customers("none") as (process, before):
        first = save(process.pid, "before")
        process.stdin.write(b"\n")
        growth = int(read_line(process.stdout)) - before
        return first, save(process.pid, "after"), growth


def diff(*words, status=0):
    done = run(RTSCOPE, "diff", "--json=-", *words)
    assert (done.returncode, done.stderr) == (status, "")
    return json.loads(done.stdout)


def change(row):
    return row["bytes_after"] - row["bytes_before"]


@pytest.mark.parametrize("suffix", [".core", ".json"])
def test_what_grew_is_found_by_type_and_by_holder(grown, suffix):
    before, after, growth = grown
    found = diff(before.with_suffix(suffix), after.with_suffix(suffix))
    [row] = [row for row in found["changes"] if row["name"] == "main:Main.Customer"]
    assert change(row) == CUSTOMERS * 32
    assert found["holders"][0]["name"].endswith("Db.archived -> Map")
    assert change(found["holders"][0]) == pytest.approx(growth, rel=0.05)
    sizes = [abs(change(row)) for row in found["changes"]]
    assert sizes == sorted(sizes, reverse=True)
    back = diff(after.with_suffix(suffix), before.with_suffix(suffix))
    assert change(back["holders"][0]) == -change(found["holders"][0])


def test_core_shows_the_same_for_two_cores(grown, tmp_path):
    before, after, _ = grown
    done = run(RTSCOPE, "core", f"--json={tmp_path}/r.json", after, before)
    assert "live data grew by" in done.stderr and "too few samples" not in done.stderr
    assert "by holder" in done.stderr
    assert json.loads((tmp_path / "r.json").read_text())["diff"].items() <= diff(
        before, after).items()
    assert run(RTSCOPE, "report", tmp_path / "r.json").stdout == done.stderr


@pytest.mark.parametrize("flags, status", [
    ([], 0), (["--tolerance=50%"], 1), (["--tolerance=150%"], 0), (["--tolerance=100k"], 1),
    (["--tolerance=50%", "--tolerance=1m"], 0), (["--leak-exitcode=9"], 9),
    (["--leak-exitcode=9", "--tolerance=1g"], 0),
])
def test_growth_beyond_the_tolerance_fails(grown, flags, status):
    before, after, _ = grown
    assert diff(*flags, before, after, status=status).get("exceeded", False) == (status != 0)
    diff(*flags, after, before)


def test_names_match_between_builds(grown, tmp_path):
    report = grown[0].with_suffix(".json")
    other = (report.read_text().replace("containers-", "containers-9.")
             .replace("thread 1", "thread 77").replace("_CLEAN", "_DIRTY")
             .replace("Db.active", "Db#1").replace("Db.archived", "Db#2")
             .replace("base:GHC.", "ghc-internal:GHC.Internal."))
    assert other != report.read_text()
    (tmp_path / "other.json").write_text(other)
    found = diff(report, tmp_path / "other.json")
    assert found["changes"] == found["holders"] == []


@pytest.mark.parametrize("compiler", compilers()[1:], ids=str)
def test_builds_by_two_compilers_match(grown, compiler):
    with customers("none", compiler) as (process, _):
        found = diff(grown[0], save(process.pid, "other"))
    assert not [row for row in found["changes"] if row["name"].endswith(("Bin", "Customer"))]
    assert all(row["bytes_before"] and row["bytes_after"]
               for row in found["holders"] if "Db." in row["name"])


def test_what_an_earlier_release_stored_is_compared(tmp_path):
    core = tmp_path / "stored.core"
    core.write_bytes(lzma.decompress(STORED.with_suffix(".core.xz").read_bytes()))
    assert diff(STORED, STORED)["changes"] == []
    live = json.loads(STORED.read_text())["peak"]["live_bytes"]
    assert diff(STORED, core)["live_bytes_before"] == live


def test_a_report_that_saw_nothing_does_not_pass(grown, tmp_path):
    report = grown[0].with_suffix(".json")
    (tmp_path / "empty.json").write_text(json.dumps(
        {**json.loads(report.read_text()), "samples": [], "peak": {"live_bytes": 0}}))
    for words, cause in (([report, tmp_path / "empty.json"], "has no sample"),
                         ([report, tmp_path / "none.json"], "No such file"),
                         ([report], "diff needs two"),
                         (["--tolerance=-5%", report, report], "--tolerance needs"),
                         ([f"--json={report}", report, report], "being compared")):
        done = run(RTSCOPE, "diff", *words)
        assert done.returncode == 125 and cause in done.stderr
