"""A large heap is read where it lies, while the program runs on and changes it."""

import json
import os
import signal

import pytest

from compilers import compilers
from subjects import SOURCE, finish, is_free, started, threads, until
from support import RTSCOPE, compile_haskell, report_of, run

ENTRIES = 1500000  # 180 MB
TOTAL = f"{ENTRIES + ENTRIES // 100}\n"
MIB = 1 << 20


def changing(*flags, ghc="ghc", ways=("-threaded",)):
    program = compile_haskell(SOURCE.with_name("Changing.hs"), ("-O", *ways), ghc)
    return started(program, ENTRIES, *flags, "+RTS", "-I0", ready=True)


def assert_whole(census):
    """The thread may have a new Count in hand."""
    payloads, counts = (sum(row["objects"] for row in census if row["name"].endswith(name))
                        for name in (".Payload", ".Count"))
    assert payloads == ENTRIES and 0 <= counts - ENTRIES // 100 <= 1


def peak_memory(*command, **options):
    done = run("/usr/bin/time", "-f%M", RTSCOPE, *command, **options)
    assert done.returncode == 0, done.stderr
    return int(done.stderr.split()[-1]) * 1024


@pytest.mark.parametrize("compiler, ways", [
    *((compiler, ("-threaded",)) for compiler in compilers()),
    (compilers()[0], ()), (compilers()[0], ("-threaded", "-prof"))], ids=str)
def test_each_sample_shows_one_moment(tmp_path, compiler, ways):
    with changing(ghc=compiler.command, ways=ways) as process:
        _, report = report_of(tmp_path, "--duration=2", process.pid, command="attach")
        assert finish(process) == (TOTAL, "")
    assert report["samples"] and report["blocks"]["lost"] == 0
    for sample in report["samples"]:
        assert sample["invalid_closures"] == 0
        assert_whole(sample["census"])


def test_a_sample_takes_a_small_part_of_the_heaps_size():
    with changing("lazy") as process:
        assert peak_memory("attach", process.pid) < 32 * MIB + 120 * ENTRIES / 10


def test_thunks_that_are_forced_at_random_do_not_bring_in_the_whole_heap():
    """Each that was forced since the last collection but one costs a page."""
    with changing() as process:
        assert peak_memory("attach", "--duration=4", process.pid) < 120 * ENTRIES * 2 / 3


def test_scattered_tables_are_read_in_as_little_and_counted_as_in_a_copy(tmp_path):
    def tables(*flags):
        report = tmp_path / "report.json"
        memory = peak_memory("attach", "--record", f"--json={report}", *flags, process.pid)
        [table] = json.loads(report.read_text())["recording"]["tables"]
        return memory, sorted((row["measures"] for row in table["rows"] if row["collection"]),
                              key=lambda measures: measures["bytes"])

    program = compile_haskell(SOURCE.with_name("Scattered.hs"), ("-O", "-threaded"))
    with started(program, ENTRIES, "+RTS", "-I0", ready=True) as process:
        (memory, in_place), (_, copied) = tables(), tables("--sanity")
    assert [measures["entries"] for measures in in_place] == [ENTRIES, ENTRIES]
    assert in_place == copied
    assert memory < 32 * MIB + sum(measures["bytes"] for measures in copied) / 10


def test_a_program_whose_major_gcs_spoil_each_sample_is_held_for_one(tmp_path):
    with changing("majors") as process:
        _, report = report_of(tmp_path, process.pid, command="attach")
        assert finish(process) == (TOTAL, "")
    assert report["peak"]["invalid_closures"] == 0
    assert_whole(report["peak"]["census"])


def test_a_core_is_streamed_to_its_file_and_is_exact(tmp_path):
    with changing("lazy") as process:
        assert peak_memory("attach", "--save=core", process.pid, cwd=tmp_path) < 120 * ENTRIES / 2
        assert finish(process) == (TOTAL, "")
    _, report = report_of(tmp_path, "--sanity", "core", command="core")
    assert report["sanity"]["checked"] and report["sanity"]["fault_count"] == 0
    assert_whole(report["peak"]["census"])


def test_a_page_gets_its_dominator_tree(tmp_path):
    with changing() as process:
        _, report = report_of(tmp_path, "--html=page", process.pid, command="attach")
    assert_whole(report["peak"]["census"])
    assert report["dominators"][0]["retained_bytes"] > 100 * ENTRIES


@pytest.mark.parametrize("death", [signal.SIGKILL, signal.SIGSEGV])
def test_a_program_that_is_held_for_an_analysis_survives_our_death(tmp_path, death):
    def is_cached(pid):
        with open(f"/proc/{pid}/maps") as maps:
            return "heap cache" in maps.read()

    with changing() as process:
        with started(RTSCOPE, "attach", "--save=core", process.pid, cwd=tmp_path) as tool:
            until(lambda: is_cached(tool.pid), "the heap is being read")
            assert any(thread["State"][0] == "t" for thread in threads(process.pid))
            os.kill(tool.pid, death)
            assert tool.wait() == -death
        until(lambda: is_free(process.pid), "the program is let go")
        assert finish(process) == (TOTAL, "")
