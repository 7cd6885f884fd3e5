"""stgrun's leak report: the examples, findings, healthy programs, and the ways a run can end."""

import signal

import pytest
from stg import SERVER, kinds, read_report, running, stgrun, study
from support import BUILD, EXAMPLES, run

ANSWERS = {"lazy-thunk.stg": "800000", "pap-chain.stg": "1000000", "pinned-holes.stg": "160000",
           "shared-thunk.stg": "148832"}


@pytest.mark.parametrize("name", sorted(path.name for path in EXAMPLES.glob("*.stg")))
def test_an_example_runs_with_no_arguments_and_says_nothing_more(tmp_path, name):
    done = run(BUILD / "bin" / "stgrun", EXAMPLES / name, cwd=tmp_path)
    assert (done.returncode, done.stdout.strip(), done.stderr) == (0, ANSWERS[name], "")
    assert not list(tmp_path.iterdir())


def test_lost_blocks_are_reported_with_their_origin(tmp_path):
    example = BUILD / "examples" / "lost-blocks"
    assert run(example).stderr == ""
    done = run(example, "+RTS", "--leak-report", "--leak-exitcode=7")
    assert done.returncode == 7
    assert f"descriptor {done.stdout.strip()}: 7 blocks" in done.stderr
    assert "makeScratchBuffer (lost-blocks.c:12)" in done.stderr
    assert run(example, "fixed", "+RTS", "--leak-exitcode=7").returncode == 0


@pytest.mark.parametrize("name, flags, kind, location, holder", [
    ("lazy-thunk.stg", [], "thunk-chain", "lazy-thunk.stg:5", "MVAR"),
    ("pinned-holes.stg", [], "pinned-fragmentation", "pinned-holes.stg:", "MUT_VAR"),
    ("shared-thunk.stg", ["--blackholes", "-N2"], "blackhole-contention", "shared-thunk.stg:27",
     "BLACKHOLE"),
])
def test_an_example_has_its_finding_until_it_is_fixed(tmp_path, name, flags, kind, location,
                                                      holder):
    done, report = study(tmp_path, name, "--leak-report", *flags)
    assert done.stdout.strip() == ANSWERS[name]
    assert kinds(report) == [kind]
    finding = report["findings"][0]
    assert finding["location"].startswith(location) and holder in finding["path"]
    assert f"1. {kind}" in done.stderr
    done, report = study(tmp_path, name, *flags, arguments=["fixed"])
    assert kinds(report) == (["growth"] if name == "pinned-holes.stg" else [])  # its keys pile up


def test_thunk_depths_are_exact(tmp_path):
    """With this nursery, the only collections are those that end the rounds."""
    _, report = study(tmp_path, "lazy-thunk.stg", "-i0", "-A200m", "--thunk-graph=t.dot",
                      arguments=["collect"])
    [chain] = [holding for holding in report["holdings"] if holding["reported"]]
    expected = [20_000 * r for r in range(1, 41)]
    assert [point["depth"] for point in chain["history"]] == expected
    assert [point["thunks"] for point in chain["history"]] == expected
    [finding] = report["findings"]
    assert (finding["depth"], finding["count"]) == (800_000, 800_000)
    assert 799_990 * 24 < finding["bytes"] <= 800_000 * 24  # its last few thunks are no links
    assert "800,000" in (tmp_path / "t.dot").read_text()


LEAKS = {
    "growth": """
main = do { log <- newRef Nil;
    times 60 (\\_ -> do { old <- readRef log; !new <- build 1000 old; writeRef log new;
        delay 10_000 });
    length 0 (readRef log) }""",
    "stable-pointers": """
main = times 60 (\\_ -> do { times 20 (\\_ -> do { b <- newBytes 100; newStablePtr b });
    delay 10_000 })""",
    "threads": """
main = do { never <- newEmptyMVar ();
    times 60 (\\_ -> do { times 10 (\\_ -> fork (takeMVar never)); delay 10_000 }) }""",
    "stack": """
serve !n = if n == 0 then 0 else do { if n % 5000 == 0 then delay 10_000 else ();
    1 + serve (n - 1) }
main = serve 300_000""",
}


@pytest.mark.parametrize("kind", LEAKS)
def test_each_kind_of_leak_is_named(tmp_path, kind):
    done, report = study(tmp_path, LEAKS[kind], "--leak-exitcode=9")
    assert (kinds(report), done.returncode) == ([kind], 9)


HEALTHY = {
    "a table that never changes": """
main = do { !table <- build 100_000 Nil; times 60 (\\_ -> delay 10_000); length 0 table }""",
    "a cache that levels off": """
main = do { cache <- newArray 20 Nil;
    times 100 (\\n -> do { !entry <- build 3000 Nil; writeArray cache (n % 20) entry;
        delay 8_000 });
    arrayLength cache }""",
    "a queue that is flushed": """
main = do { queue <- newRef Nil;
    times 100 (\\n -> do { old <- readRef queue;
        !new <- if n % 13 == 0 then Nil else build 3000 old; writeRef queue new;
        delay 8_000 }) }""",
    "a lazy stream": """
from !n = Cons n (from (n + 1))
drop !n xs = case xs of { Cons x rest -> if n == 0 then x else drop (n - 1) rest }
main = drop 5_000_000 (from 0)""",
    "a thread for each request": """
main = times 60 (\\_ -> do { reply <- newEmptyMVar ();
    times 50 (\\n -> fork (do { p <- newStablePtr n; freeStablePtr p; putMVar reply n }));
    times 50 (\\_ -> takeMVar reply); delay 10_000 })""",
    "a chain of PAPs": "pap-chain.stg",
}


@pytest.mark.parametrize("name", HEALTHY)
def test_a_healthy_program_has_no_finding(tmp_path, name):
    done, report = study(tmp_path, HEALTHY[name], "--leak-exitcode=9", "--blackholes", "-N2")
    assert (kinds(report), done.returncode) == ([], 0)
    assert report["blocks"]["lost"] == report["peak"]["invalid_closures"] == 0


def test_the_report_comes_when_the_heap_is_exhausted(tmp_path):
    done, report = study(tmp_path, "lazy-thunk.stg", "--leak-report", "-M10m")
    assert done.returncode == 251 and "heap was exhausted" in done.stderr
    assert kinds(report) == ["thunk-chain"]


@pytest.mark.parametrize("source, flags, status, ending", [
    ("f n = 1 + f n\nmain = f 0", ["-K1m"], 2, "stack overflow"),
    ("main = takeMVar (newEmptyMVar ())", [], 1, "deadlock"),
    ("main = do { fork (1 / 0); delay 9_000_000 }", ["-N2"], 1, "exited with 1"),
    ("main = exit 5", [], 5, "exited with 5"),
])
def test_the_report_comes_however_the_program_fails(tmp_path, source, flags, status, ending):
    done, report = study(tmp_path, source, *flags)
    assert done.returncode == status and ending in report["target"]["ending"]
    assert report["leftovers"]["threads"] >= 1 and report["peak"]["invalid_closures"] == 0


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_the_report_comes_on_a_signal(tmp_path, number):
    with running(tmp_path, SERVER, "--leak-report", "--json=report.json", "-N2") as process:
        process.send_signal(number)
        _, errors = process.communicate(timeout=60)
    assert process.returncode == 128 + number and "100,000 deep" in errors
    assert kinds(read_report(tmp_path)) == ["thunk-chain"]


def test_with_no_diagnostic_sigterm_kills(tmp_path):
    with running(tmp_path, SERVER) as process:
        process.terminate()
        assert process.wait(timeout=60) == -signal.SIGTERM


def test_an_output_that_cannot_be_written_is_an_error(tmp_path):
    done = stgrun(tmp_path, 'main = print "ran"', "--json=missing/r.json")
    assert (done.returncode, done.stdout) == (1, "") and "missing/r.json" in done.stderr
    done = stgrun(tmp_path, 'main = print "ran"', "--html=/dev/full")
    assert (done.returncode, done.stdout) == (1, "ran\n") and "No space left" in done.stderr


def test_a_program_that_does_not_compile_gets_no_report(tmp_path):
    done = stgrun(tmp_path, "main = (", "--leak-report", "-hT", "-l")
    assert done.returncode == 1 and len(done.stderr.splitlines()) == 1
    assert [path.name for path in tmp_path.iterdir()] == ["t.stg"]


def test_the_other_outputs_name_the_data(tmp_path):
    stgrun(tmp_path, "main = do { !xs <- build 50_000 Nil; performGC (); length 0 xs }", "-i0",
           "--html=r.html", "--folded=r.folded")
    assert "Cons" in (tmp_path / "r.html").read_text()
    assert "Cons" in (tmp_path / "r.folded").read_text()
