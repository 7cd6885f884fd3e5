"""stgrun's heap profiles, its trace of applications, and its eventlog."""

import re
from collections import Counter

import pytest
from stg import stgrun, study
from support import run

SMALL_C_STACK = ("sh", "-c", 'ulimit -s 256; exec "$@"', "sh")
LINKS = 1_000_000

# For each, the program and the bytes of one link.
CHAINS = {
    "PAP": ("""
step next x = next x
chain !n !c = if n == 0 then c else chain (n - 1) (step c)
main = do { !c <- chain 1_000_000 not; performGC (); c True }""", 32),
    "AP": ("""
chain !n c = if n == 0 then newRef c else do { next <- suspend not c; chain (n - 1) next }
main = do { c <- chain 1_000_000 True; performGC (); writeRef c 0 }""", 40),
    "THUNK_1_0": ("""
chain !n c = if n == 0 then newRef c else chain (n - 1) (c + 1)
main = do { c <- chain 1_000_000 0; performGC (); writeRef c 0 }""", 24),
    "Link": ("""
data Chain = End | Link next
chain !n !c = if n == 0 then c else chain (n - 1) (Link c)
main = do { !c <- chain 1_000_000 End; performGC (); newRef c }""", 16),
    # Each frame holds an object of its own, which makes the work stack spill.
    "MUT_VAR": ("""
descend !n = if n == 0 then performGC () else do { r <- newRef Nil; descend (n - 1); readRef r }
main = descend 1_000_000""", 16),
}


def samples_of(profile):
    """Each sample of a .hp file, as a dictionary."""
    blocks = re.findall(r"BEGIN_SAMPLE.*\n((?:.*\t\d+\n)*)END_SAMPLE", profile.read_text())
    return [{name: int(size) for name, size in re.findall(r"(.*)\t(\d+)", block)}
            for block in blocks]


@pytest.mark.parametrize("kind", CHAINS)
def test_a_million_links_need_no_c_stack_and_any_work_stack(tmp_path, kind):
    source, link_bytes = CHAINS[kind]
    profiles = []
    for size in (16, 65536):
        done, report = study(tmp_path, source, "-hr", "-i0", "-A250m", "-L200",
                             f"--work-stack={size}", prefix=SMALL_C_STACK)
        assert done.returncode == 0, done.stderr
        peak = report["peak"]
        links = sum(row["bytes"] for row in peak["census"] if row["name"].startswith(kind))
        assert LINKS * link_bytes <= links <= (LINKS + 2) * link_bytes
        assert sum(row["bytes"] for row in peak["retainers"]) == peak["live_bytes"]
        assert peak["invalid_closures"] == 0 and peak["work_stack_peak"] <= size
        assert kind != "MUT_VAR" or size > 16 or peak["work_stack_spills"] > 0
        profiles.append(sorted((row["set"], row["bytes"]) for row in peak["retainers"]))
    assert profiles[0] == profiles[1]


def test_the_profile_by_type_adds_up_to_the_runtimes_own_count(tmp_path):
    done = stgrun(tmp_path, """
main = do { !xs <- build 30_000 Nil; performGC (); print (liveBytes ()); delay 30_000;
    length 0 xs }""", "-hT", "-i0", "-A50m")
    [sample] = [sample for sample in samples_of(tmp_path / "t.hp") if sample]
    assert (sample["Cons"], sum(sample.values())) == (30_000 * 24, int(done.stdout))
    assert done.stderr == ""
    assert run("hp2ps", "t.hp", cwd=tmp_path).returncode == 0


def test_an_interval_paces_the_samples_of_an_idle_program(tmp_path):
    _, report = study(tmp_path, "main = times 10 (\\_ -> delay 50_000)", "-hT", "-i0.1")
    times = [sample["seconds"] for sample in report["samples"] if sample["moment"] == "running"]
    assert len(times) >= 2
    assert all(later - earlier >= 0.099 for earlier, later in zip([0] + times, times))


def test_set_limit_and_label_length(tmp_path):
    source = """
main = do { !xs <- build 1000 Nil; r <- newRef xs; m <- newMVar xs; a <- newArray 1 xs;
    performGC (); readRef r; readMVar m; arrayLength a }"""
    _, report = study(tmp_path, source, "-hr", "-i0", "-L12")
    largest = report["peak"]["retainers"][0]
    assert len(largest["set"]) == 3 and largest["bytes"] >= 1000 * 24
    assert max(len(name) for sample in samples_of(tmp_path / "t.hp") for name in sample) == 12
    _, report = study(tmp_path, source, "-hr", "-i0", "-R2")
    assert report["peak"]["retainers"][0]["set"] == ["MANY"]


def test_hidden_addresses_make_a_small_table(tmp_path):
    done = stgrun(tmp_path, "shared-thunk.stg", "-N2", "-Da", "--hide-addresses")
    table = Counter(done.stderr.splitlines())
    assert len(table) <= 10 and "0x" not in done.stderr
    assert all(line.startswith("apply/1 at shared-thunk.stg:16: ") for line in table)
    assert sum(n for line, n in table.items() if "(queue: BLOCKING_QUEUE" in line) >= 40


def test_no_line_is_lost_or_spliced_in_a_pipe(tmp_path):
    done = stgrun(tmp_path, """
spin f !n = if n == 0 then 0 else do { f True; spin f (n - 1) }
main = do { done <- newEmptyMVar (); fork (do { spin not 100_000; putMVar done 0 });
    spin not 100_000; takeMVar done }""", "-N2", "-Das")
    table = Counter(line for line in done.stderr.splitlines()
                    if not re.fullmatch(r"cap [01]: thread [12] [a-z ]+", line))
    assert list(table.values()) == [100_000, 100_000]


def events_of(folder, name):
    shown = run("ghc-events", "show", name, cwd=folder)
    assert (shown.returncode, shown.stderr) == (0, "")
    return shown.stdout.partition("Events:")[2]


def test_the_trace_of_applications_needs_no_proc(tmp_path):
    source = "main = do { !s <- getArg 0; let f = \\x -> s; performGC (); f 1; 0 }"
    done = stgrun(tmp_path, source, "-Da", arguments=["word"],
                  prefix=["strace", "-f", "-e", "trace=%file", "-o", "calls"])
    assert 'String#("word")' in done.stderr
    assert "self/maps" not in (tmp_path / "calls").read_text()


def test_ghc_events_reads_the_eventlog(tmp_path):
    done = stgrun(tmp_path, "shared-thunk.stg", "-l", "-N2", "-Dg", "-A64k")
    events = events_of(tmp_path, "shared-thunk.eventlog")
    collections = re.findall(r"gc: (\w+), (\d+) bytes copied, (\d+) live, (\d+) mega", done.stderr)
    assert events.count("starting GC") == events.count("finished GC") == len(collections) > 0
    assert re.findall(r"(\d+) bytes copied", events) == [row[1] for row in collections]
    assert ([int(size) for size in re.findall(r"size of heap capset 0: (\d+)", events)]
            == [int(row[3]) << 20 for row in collections])
    assert "65536 bytes alloc area size, 1048576 bytes mblock size, 4096 bytes block" in events
    assert events.count("creating thread") == 1 + 40 * 8
    assert events.count("blocked on black hole owned by thread") >= 40
    valid = run("ghc-events", "validate", "threads", "shared-thunk.eventlog", cwd=tmp_path)
    assert valid.stdout.startswith("Valid event log")


def test_the_eventlog_has_raw_slop_and_fragmentation(tmp_path):
    _, report = study(tmp_path, "main = do { b <- newBytes 5000; performGC (); bytesLength b }",
                      "-l-s", "-i0")
    events = events_of(tmp_path, "t.eventlog")
    sample = report["samples"][0]
    parts = sample["fragmentation"]
    assert f"{parts['slop']} bytes slop" in events
    assert f"{parts['free_blocks'] + parts['free_megablocks']} bytes fragmentation" in events
    assert f"live data in heap capset 0: {sample['live_bytes']} bytes" in events
    assert "running thread" not in events


def test_no_argument_breaks_the_eventlog(tmp_path):
    stgrun(tmp_path, "main = 0", "-l", "--values", arguments=["", "\udcff", "x" * 70_000])
    assert "thread finished" in events_of(tmp_path, "t.eventlog")


def test_an_eventlog_that_cannot_be_written_stops_the_start(tmp_path):
    (tmp_path / "t.eventlog").symlink_to("/dev/full")
    done = stgrun(tmp_path, 'main = print "ran"', "-l")
    assert (done.returncode, done.stdout) == (1, "") and "cannot write t.eventlog" in done.stderr
