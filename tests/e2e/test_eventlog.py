"""--eventlog, as the real ghc-events reads it."""

import os
import re
import signal

import stg
from server import server
from subjects import subject, supervised, until
from support import ROOT, RTSCOPE, compile_haskell, report_of, run


def events_of(path):
    shown = run("ghc-events", "show", path)
    assert (shown.returncode, shown.stderr) == (0, "")
    return shown.stdout.partition("Events:")[2]


def samples_of(events):
    """The time of each sample in nanoseconds, and its bands."""
    parts = re.split(r"^(\d+): start heap prof sample \d+$", events, flags=re.M)
    return [(int(time), {name: int(size) for size, name in re.findall(
        r"heap prof sample 0, residency (\d+), label (.*)", bands)})
        for time, bands in zip(parts[1::2], parts[2::2])]


def assert_agrees(events, report):
    samples = samples_of(events)
    assert len(samples) == len(report["samples"]) > 1
    for (time, bands), sample in zip(samples, report["samples"]):
        assert time > 0 and abs(time / 1e9 - sample["seconds"]) < 1e-5
        assert {row["name"]: row["bytes"] for row in sample["census"]}.items() <= bands.items()
    for words, sizes in (("live data in heap", [each["live_bytes"] for each in report["samples"]]),
                         ("size of heap", [each["fragmentation"]["mapped"]
                                           for each in report["samples"]])):
        assert list(map(int, re.findall(": " + words + r" capset 0: (\d+) bytes", events))) == sizes
    assert "broken down by closure type" in events


def test_the_log_has_the_report_s_samples(tmp_path):
    _, report = report_of(tmp_path, "--eventlog=heap.eventlog", server(), 12, "secret")
    events = events_of(tmp_path / "heap.eventlog")
    assert_agrees(events, report)
    assert f'RTS version "GHC-{report["target"]["version"]}"' in events
    assert "Server" in events and "secret" not in events and "wall clock time" in events


def test_stgrun_writes_the_same_log_beside_its_own(tmp_path):
    _, report = stg.study(tmp_path, "lazy-thunk.stg", "--eventlog=heap.eventlog", "-l")
    assert_agrees(events_of(tmp_path / "heap.eventlog"), report)
    assert "creating thread" in events_of(tmp_path / "lazy-thunk.eventlog")


def test_with_hr_the_bands_are_retainer_sets(tmp_path):
    _, report = report_of(tmp_path, "--eventlog=heap.eventlog", "-hr", server(), 4)
    events = events_of(tmp_path / "heap.eventlog")
    assert "broken down by retainer" in events
    assert {",".join(row["set"]): row["bytes"] for row in report["peak"]["retainers"]} in [
        bands for _, bands in samples_of(events)]


def test_a_killed_run_leaves_a_log_that_reads(tmp_path):
    log = tmp_path / "heap.eventlog"
    with supervised(tmp_path, subject(), "idle", 10000, flags=(f"--eventlog={log}",)) as tool:
        until(lambda: log.exists() and log.read_bytes().count(b".Bin\0") > 2, "samples are logged")
        os.killpg(tool.pid, signal.SIGKILL)
    assert len(samples_of(events_of(log))) > 2


def test_each_program_has_its_own_log(tmp_path):
    done = run(RTSCOPE, "run", "--eventlog=heap.eventlog", "sh", "-c",
               f"{server()} 2; {subject()} work 3; true", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    first, second = (events_of(tmp_path / name) for name in ("heap.eventlog", "heap.2.eventlog"))
    assert "/Server" in first and "/Subject" in second and samples_of(first) and samples_of(second)


def test_with_hi_each_band_is_an_info_table_with_its_place(tmp_path):
    _, report = report_of(tmp_path, "--eventlog=heap.eventlog", "-hi", server(), 12)
    events = events_of(tmp_path / "heap.eventlog")
    entries = re.findall(r"Info Table: ([0-9a-f]+):(\d+):(.*) - (.*)", events)
    tables = {f"0x{address}": (int(kind), name, place) for address, kind, name, place in entries}
    assert "broken down by info table" in events and len(tables) == len(entries)
    assert all(bands.keys() <= tables.keys() for _, bands in samples_of(events))
    bands = max((bands for _, bands in samples_of(events)), key=lambda bands: sum(bands.values()))
    largest = max(bands, key=bands.get)
    assert tables[largest] == (16, "THUNK_1_0", "Server.hs:23")  # GHC's number for that type
    assert abs(bands[largest] - report["peak"]["census"][0]["bytes"]) < 4096


def test_a_log_with_hc_says_what_it_is_by(tmp_path):
    profiled = compile_haskell(ROOT / "tests" / "programs" / "report" / "Peaks.hs", ("-O", "-prof"))
    for command, breakdown in (([profiled, "churn", 1000, 1], "cost centre"),
                               ([server(), 2], "closure type")):
        run(RTSCOPE, "run", "-hc", "--eventlog=log", *command, cwd=tmp_path)
        events = events_of(tmp_path / "log")
        assert f"broken down by {breakdown}" in events and samples_of(events)[-1][1]
