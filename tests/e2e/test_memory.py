"""When memory is short, on the machine or in a cgroup, rtscope does less and says so."""

import os
import resource
from pathlib import Path

import pytest

from subjects import (ENTRY_BYTES, bins, children, finish, is_free, saved_report, started, subject,
                      supervised, with_faults)
from support import ROOT, RTSCOPE, report_of, run

MIB = 1 << 20
ENTRIES = 100000
GROUPS = "sys/fs/cgroup"


def machine(free):
    return {"meminfo": f"MemTotal: 99999999 kB\nMemAvailable: {free // 1024} kB\n"}


def version_2(free):
    """The limit that binds is the parent's, and cached files fill most of it."""
    return {"cgroup": "0::/pods/server\n",
            f"{GROUPS}/pods/server/memory.max": "max\n",
            f"{GROUPS}/pods/memory.max": f"{900 * MIB + free}\n",
            f"{GROUPS}/pods/memory.current": f"{900 * MIB + free}\n",
            f"{GROUPS}/pods/memory.stat":
                f"anon {900 * MIB}\ninactive_file {free // 2}\nactive_file {free // 2}\n"}


def version_1(free):
    """As in a container, where the mount is the group itself and its path names nothing."""
    return {"cgroup": "5:cpu,cpuacct:/other\n4:memory:/docker/f00d\n0::/\n",
            f"{GROUPS}/memory/memory.limit_in_bytes": f"{900 * MIB + free}\n",
            f"{GROUPS}/memory/memory.usage_in_bytes": f"{900 * MIB}\n"}


HOSTS = pytest.mark.parametrize("host", [machine, version_2, version_1])


def seeing(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return with_faults(host=folder)


@HOSTS
@pytest.mark.parametrize("free, skipped", [(4 * MIB, True), (800 * MIB, False)])
def test_the_objects_are_skipped_only_without_memory_for_them(tmp_path, host, free, skipped):
    done, report = report_of(tmp_path, subject(), "work", 5, env=seeing(tmp_path, host(free)))
    assert (done.returncode, done.stdout) == (0, run(subject(), "work", 5).stdout)
    assert any("not enough memory" in note for note in report["notes"]) == skipped
    assert (report["peak"]["objects"] < 2 * ENTRIES) == skipped


@HOSTS
def test_the_blocks_are_checked_when_no_sample_fits(tmp_path, host):
    with started(subject(), "idle", ENTRIES, "+RTS", "-I0", ready=True) as process:
        _, whole = report_of(tmp_path, "--passive", process.pid, command="attach")
        done, short = report_of(tmp_path, process.pid, command="attach",
                                env=seeing(tmp_path, host(4 * MIB)))
        assert is_free(process.pid)
        assert finish(process) == ("done\n", "")
    assert done.returncode == 0 and "only the blocks were checked" in done.stderr
    assert short["blocks"] | {"seconds": 0} == whole["blocks"] | {"seconds": 0}
    assert short["blocks"]["owned"] > 1000
    assert (short["samples"], short["findings"], short["growth_judged"]) == ([], [], False)
    assert any("not enough memory" in note for note in short["notes"])
    assert run(RTSCOPE, "report", tmp_path / "report.json").stdout == done.stderr


def test_a_core_is_not_said_to_be_saved_when_only_the_blocks_were_read(tmp_path):
    with started(subject(), "idle", ENTRIES, ready=True) as process:
        done = run(RTSCOPE, "attach", "--save=heap.core", process.pid, cwd=tmp_path,
                   env=seeing(tmp_path, machine(4 * MIB)))
    assert done.returncode == 125 and "cannot save heap.core: there was not enough" in done.stderr
    assert not (tmp_path / "heap.core").exists()


@HOSTS
@pytest.mark.parametrize("flags", [(), ("--duration=600",)])
def test_attach_refuses_without_room_even_for_the_blocks(tmp_path, host, flags):
    with started(subject(), "idle", ENTRIES, ready=True) as process:
        done = run(RTSCOPE, "attach", *flags, process.pid, env=seeing(tmp_path, host(65536)))
        assert done.returncode == 125 and "not enough memory for a sample" in done.stderr
        assert is_free(process.pid)
        assert finish(process) == ("done\n", "")


def test_the_cheaper_analyses_are_given_when_the_others_do_not_fit(tmp_path):
    with started(subject(), "idle", ENTRIES, ready=True) as process:
        _, whole = report_of(tmp_path, "--save=heap.core", process.pid, command="attach")
    _, short = report_of(tmp_path, "heap.core", command="core",
                         env=seeing(tmp_path, version_2(4 * MIB)))
    assert short["peak"]["census"] == whole["peak"]["census"]
    assert [note.rpartition(": ")[2] for note in short["notes"] if "memory at hand" in note] == [
        "dominators"]
    assert whole["dominators"] and not short["dominators"]


def test_a_core_is_read_in_less_memory_than_its_heap(tmp_path):
    """The limit on data is a real one. It does not count a mapped file."""
    def limited():
        resource.setrlimit(resource.RLIMIT_DATA, (64 * MIB, 64 * MIB))

    with started(subject(), "idle", 20 * ENTRIES, ready=True) as process:
        _, whole = report_of(tmp_path, "--save=heap.core", process.pid, command="attach")
    refused = run(RTSCOPE, "core", "heap.core", cwd=tmp_path, preexec_fn=limited)
    assert refused.returncode == 125 and "memory" in refused.stderr
    (tmp_path / "scratch").mkdir()
    env = {**seeing(tmp_path, machine(32 * MIB)), "TMPDIR": str(tmp_path / "scratch")}
    _, short = report_of(tmp_path, "heap.core", command="core", env=env, preexec_fn=limited)
    assert short["peak"]["census"] == whole["peak"]["census"]
    assert short["peak"]["live_bytes"] > 64 * MIB and not list((tmp_path / "scratch").iterdir())


def memory_to_attach(folder, process, files):
    """How much rtscope takes for a profile, which copies the heap only if there is room."""
    done = run("/usr/bin/time", "-f%M", RTSCOPE, "attach", "-hT", process.pid, cwd=folder,
               env=seeing(folder, {**machine(8000 * MIB), **files}))
    assert done.returncode == 0 and "1 sample" in done.stderr
    return int(done.stderr.split()[-1]) * 1024


@pytest.mark.parametrize("theirs, copies", [("/pods/server", False), ("/pods/other", False),
                                            ("/podsy", True), ("/../pods/server", True)])
def test_a_copy_leaves_room_for_a_major_gc_under_a_shared_limit(tmp_path, theirs, copies):
    heap = 10 * ENTRIES * ENTRY_BYTES
    with started(subject(), "idle", 10 * ENTRIES, ready=True) as process:
        files = {**version_2(7 * heap // 2), "cgroup.others": f"0::{theirs}\n"}
        assert (memory_to_attach(tmp_path, process, files) > heap) == copies


def test_the_kernel_is_to_kill_us_first(tmp_path):
    with supervised(tmp_path, subject(), "idle", 10, ready=True) as tool:
        scores = [Path(f"/proc/{pid}/oom_score_adj").read_text()
                  for pid in (tool.pid, *children(tool.pid), "self")]
    assert scores[0] == "1000\n" and scores[1] == scores[2]


def confined(limit, *command, **options):
    """Under a real limit: the finished process, the group's peak, and how many were killed."""
    done = run(ROOT / "tests" / "confine", f"--memory={limit}", *command, **options)
    _, peak, _, killed = done.stderr.split()[-4:]
    return done, int(peak), int(killed)


@pytest.mark.skipif(not os.access("/sys/fs/cgroup/memory", os.W_OK),
                    reason="needs root and a memory cgroup of version 1")
@pytest.mark.parametrize("flags", [(), ("-hT",), ("--html=page",)], ids=str)
def test_a_quarter_more_than_the_program_needs_is_enough(tmp_path, flags):
    command = subject(), "table", 15 * ENTRIES, 100
    alone, peak, _ = confined(8 << 30, *command)
    done, _, killed = confined(peak * 5 // 4, RTSCOPE, "run", "--json=report.json", *flags,
                               *command, cwd=tmp_path)
    assert (done.returncode, done.stdout, killed) == (0, alone.stdout, 0)
    assert bins(saved_report(tmp_path)) >= 15 * ENTRIES
