"""--leak-exitcode and diff --tolerance pass nothing without evidence."""

import json
import struct
import subprocess

import pytest

import stg
from heaps import customers, customers_core, save
from server import saved, stored
from subjects import read_line, started
from support import ROOT, RTSCOPE, compile_haskell, report_of, run
from test_memory import machine, seeing

MIB = 1 << 20
MEMORY = "there was not enough memory to sample the heap"


def peaks():
    return compile_haskell(ROOT / "tests" / "programs" / "report" / "Peaks.hs")


def process(**fields):
    return {**stored(), "findings": [], "growth_judged": False, **fields}


def gate(tmp_path, report):
    return run(RTSCOPE, "report", "--leak-exitcode=9", saved(tmp_path, report))


@pytest.mark.parametrize("fields, status", [
    ({"grown_bytes": MIB - 1}, 0),
    ({"grown_bytes": MIB}, 125),
    ({"grown_bytes": 99 * MIB, "growth_judged": True}, 0),
    ({"grown_bytes": 99 * MIB, "findings": stored()["findings"]}, 9),
    ({"grown_bytes": 0, "end_unseen": True}, 125),
    ({}, 125),  # as an earlier release wrote it: its samples grow
    ({"grown_bytes": 0, "samples": [], "blocks": dict.fromkeys(stored()["blocks"], None) | {
        "megablocks": 0, "owned": 0, "free": 0, "lost": 0}}, 125),
])
def test_a_pass_needs_a_judgement_or_a_heap_that_stayed_small(tmp_path, fields, status):
    done = gate(tmp_path, process(**fields))
    assert done.returncode == status
    assert ("cannot pass this run" in done.stderr) == (status == 125)
    assert run(RTSCOPE, "report", saved(tmp_path, process(**fields))).returncode == 0


def test_every_process_counts_and_the_reason_is_the_true_one(tmp_path):
    worker = process(grown_bytes=40 * MIB, unjudged_because=MEMORY)
    worker["target"] = {**worker["target"], "command": ["worker"]}
    for report in worker, process(growth_judged=True, other_processes=[worker]):
        done = gate(tmp_path, report)
        assert done.returncode == 125
        assert f"worker grew by 40.0 MiB, which was not judged: {MEMORY}" in done.stderr
        assert "watch for longer" not in done.stdout + done.stderr
        assert "growth was not judged in " in done.stdout.splitlines()[0]


@pytest.mark.parametrize("free", [4 * MIB, 65536])
def test_a_run_that_had_no_room_does_not_pass(tmp_path, free):
    """The machine's figures are mocked, so that there is room for the blocks, or for nothing."""
    done = run(RTSCOPE, "run", "--leak-exitcode=9", peaks(), "spike", 2_000_000,
               env=seeing(tmp_path, machine(free)))
    assert done.returncode == 125 and "not enough memory" in done.stderr.splitlines()[-1]
    assert "watch for longer" not in done.stderr


def test_an_ignored_finding_is_no_judgement(tmp_path):
    lost = [each for each in stored()["findings"] if each["kind"] == "lost-blocks"]
    path = saved(tmp_path, process(grown_bytes=MIB, findings=lost))
    assert run(RTSCOPE, "report", "--leak-exitcode=9", "--ignore=lost-blocks",
               path).returncode == 125


def test_a_heap_that_stays_small_passes_however_short_the_run(tmp_path):
    done, report = report_of(tmp_path, "--leak-exitcode=9", peaks(), "churn", 10, 1)
    assert done.returncode == 0 and report["grown_bytes"] < MIB
    assert stg.stgrun(tmp_path, "main = print 1", "--leak-exitcode=9").returncode == 0


def test_stgrun_passes_only_what_it_judged(tmp_path):
    """Its one sample is at the exit, so only the runtime's own figure shows the list."""
    source = "main = do { let { !xs = build 200_000 Nil }; print (length 0 xs) }"
    done, report = stg.study(tmp_path, source, "--leak-exitcode=9", "-i1000")
    assert report["grown_bytes"] >= MIB and not report["findings"]
    assert done.returncode == (0 if report["growth_judged"] else 125)


def test_one_moment_passes_and_two_that_grew_do_not():
    with customers("none", count=20_000) as (program, _):
        first = save(program.pid, "gate-before")
        assert run(RTSCOPE, "attach", "--leak-exitcode=9", program.pid).returncode == 0
        program.stdin.write(b"\n")
        read_line(program.stdout)
        second = save(program.pid, "gate-after")
    assert run(RTSCOPE, "core", "--leak-exitcode=9", second).returncode == 0
    done = run(RTSCOPE, "core", "--leak-exitcode=9", first, second)
    assert done.returncode == 125 and "three cores" in done.stderr.splitlines()[-1]


def test_a_report_says_that_its_samples_missed_the_peak(tmp_path):
    with started(peaks(), "past", 500_000, "+RTS", "-T") as program:
        residency = int(read_line(program.stdout))
        done, report = report_of(tmp_path, "--html=r.html", "--metrics=m", program.pid,
                                 command="attach")
    assert report["max_residency_bytes"] == residency > 10 * report["peak"]["live_bytes"]
    assert f"peak {residency / MIB:.1f} MiB live (" in done.stderr
    for text in done.stderr, (tmp_path / "r.html").read_text(), str(report["notes"]):
        assert f"maximum residency is {residency / MIB:.1f} MiB" in text
    assert f"}} {residency}\n" in (tmp_path / "m").read_text()


def spike(folder, size):
    """The report of a run as if every sample had missed its peak, and GHC's own figure."""
    done, report = report_of(folder, peaks(), "past", size, "+RTS", "-T", stdin=subprocess.DEVNULL)
    small = min(report["samples"], key=lambda sample: sample["live_bytes"])
    return {**report, "samples": [small], "peak": small}, int(done.stdout)


def compare(folder, before, after):
    for name, report in ("before", before), ("after", after):
        (folder / name).write_text(json.dumps(report))
    done = run(RTSCOPE, "diff", "--tolerance=10%", "--json=-", "before", "after", cwd=folder)
    return done.returncode, json.loads(done.stdout)


def test_diff_goes_by_the_maximum_residency_wherever_the_samples_fell(tmp_path):
    (old, old_bytes), (new, new_bytes) = spike(tmp_path, 400_000), spike(tmp_path, 600_000)
    caught = {**old, "peak": {**old["peak"], "live_bytes": old_bytes}}
    status, found = compare(tmp_path, caught, new)
    assert (found["live_bytes_before"], found["live_bytes_after"]) == (old_bytes, new_bytes)
    assert status == 1 and [note[:6] for note in found["notes"]] == ["after:"]
    assert compare(tmp_path, old, caught)[0] == compare(tmp_path, caught, old)[0] == 0
    between_collections = {**old, "peak": {**old["peak"], "live_bytes": old_bytes * 3 // 2}}
    assert compare(tmp_path, old, between_collections)[0] == 1


@pytest.fixture(scope="module")
def damaged(tmp_path_factory):
    """The core of the customers, with the pages of a few of them zeroed."""
    core = bytearray(customers_core().read_bytes())
    found = run(RTSCOPE, "query", "--json=-", "--limit=3000", customers_core(), "instances",
                "Customer")
    addresses = [int(row["address"], 16) for row in json.loads(found.stdout)["instances"][::500]]
    table, count = struct.unpack_from("<Q", core, 32)[0], struct.unpack_from("<H", core, 56)[0]
    for kind, _, offset, start, _, size in (struct.unpack_from("<IIQQQQ", core, table + 56 * i)
                                            for i in range(count)):
        for page in {address & -4096 for address in addresses}:
            if kind == 1 and start <= page < start + size:
                core[offset + page - start:offset + page - start + 4096] = bytes(4096)
    path = tmp_path_factory.mktemp("damaged") / "damaged.core"
    path.write_bytes(core)
    return path


def test_each_command_says_that_a_heap_is_damaged(damaged, tmp_path):
    done, _ = report_of(tmp_path, damaged, command="core")
    assert "the heap is damaged" in done.stderr
    assert "the heap is damaged" in run(RTSCOPE, "query", damaged, "census").stdout
    assert "damaged" not in run(RTSCOPE, "query", customers_core(), "census").stdout
    done = run(RTSCOPE, "query", "--json=-", damaged, "largest")
    assert json.loads(done.stdout)["invalid_closures"] > 0 and "is damaged" in done.stderr
    for pair in ((customers_core(), damaged), (damaged, customers_core()),
                 (customers_core(), tmp_path / "report.json")):
        for flags in [], ["--tolerance=1g"]:
            done = run(RTSCOPE, "diff", *flags, *pair)
            assert done.returncode == 125 and "is damaged" in done.stderr
            assert "invalid closure" in done.stdout and "within the tolerance" not in done.stdout
