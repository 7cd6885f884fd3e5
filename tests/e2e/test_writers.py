"""The lines that add to a leak are seen with a breakpoint, which harms nothing. The program's
source marks the right answers."""

import ctypes
import hashlib
import json
import os
import random
import signal
import struct
import time
from pathlib import Path

import pytest

import stg
from compilers import compilers
from subjects import finish, is_free, members, read_line, started, threads, until, with_faults
from support import BUILD, ROOT, RTSCOPE, USUAL_FLAGS, compile_haskell, report_of, run

SOURCE = ROOT / "tests" / "programs" / "attach" / "Writers.hs"
KINDS = ["ioref", "atomic", "mvar", "tvar", "chan", "tchan", "tqueue", "timer", "stable", "malloc",
         "foreign", "threads", "weak"]
PROGRAMS = ROOT / "tests" / "e2e" / "programs"
STEPS, FOREVER = 40, 10**9


def writers(flags=USUAL_FLAGS, ghc="ghc"):
    """A checkout may make SOURCE newer than a cached program, so a lasting copy is built."""
    digest = hashlib.sha256(SOURCE.read_bytes()).hexdigest()[:12]
    copy = (BUILD / "haskell").resolve() / f"source-{digest}" / SOURCE.name
    if not copy.exists():
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_bytes(SOURCE.read_bytes())
    return compile_haskell(copy, (*flags, f"-i{copy.parent}"), ghc)


def marked(mark, source=SOURCE):
    lines = enumerate(source.read_text().splitlines(), 1)
    return [f"{source.name}:{number}" for number, line in lines if line.endswith(f"-- {mark}")]


def locations(report, key="written_at"):
    return [writer["location"] for finding in report["findings"] for writer in finding[key]]


def study(folder, *arguments, program=None, flags=("-i0.05",), **options):
    """With -i, each sample follows a major GC, and comes however loaded the machine is."""
    return report_of(folder, *flags, program or writers(), *arguments, **options)


def breakpoints(pid):
    count = 0
    for descriptor in Path(f"/proc/{pid}/fd").iterdir():
        try:
            count += "perf_event" in os.readlink(descriptor)
        except OSError:
            pass
    return count


@pytest.fixture(name="watching", scope="module")
def require_breakpoints():
    """Asks the kernel itself whether a breakpoint counts a write."""
    perf_event_open, breakpoint_type, on_write, user_only = 298, 5, 2, 0b1100000
    word = ctypes.c_uint64()
    event = struct.pack("IIQQQQQIIQQ", breakpoint_type, 72, 0, 0, 0, 0, user_only, 0, on_write,
                        ctypes.addressof(word), 8)
    descriptor = ctypes.CDLL(None).syscall(perf_event_open, event, 0, -1, -1, 0)
    if descriptor < 0:
        pytest.skip("this kernel refuses hardware breakpoints")
    word.value = 1
    with open(descriptor, "rb") as counter:
        if counter.read(8) == bytes(8):
            pytest.skip("this machine's hardware breakpoints do not count")


@pytest.mark.usefixtures("watching")
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.rerun("on an overloaded machine the program seems busy, and its rise uneven")
def test_the_line_that_adds(tmp_path, kind):
    done, report = study(tmp_path, kind, STEPS)
    assert (done.returncode, done.stdout) == (0, "0\n")
    assert locations(report)[:1] == marked(f"adds {kind}")
    assert locations(report, "trimmed_at")[:1] == marked(f"trims {kind}") or kind == "timer"
    assert not set(locations(report)) & set(marked(f"trims {kind}"))
    callers = report["findings"][0]["written_at"][0]["callers"]
    assert marked("calls") == [callers[-1]["location"]]


@pytest.mark.usefixtures("watching")
def test_the_last_of_many_threads_is_watched(tmp_path):
    _, report = study(tmp_path, "ioref", 2 * STEPS, env={**os.environ, "CROWD": "300"})
    assert locations(report)[:1] == marked("adds ioref")


@pytest.mark.usefixtures("watching")
@pytest.mark.parametrize("compiler", compilers(), ids=str)
def test_info_table_maps_and_the_plain_runtime(tmp_path, compiler):
    places = "-finfo-table-map" if compiler.numbers >= (9, 6) else "-g1"
    program = writers(("-O", places), compiler.command)
    for kind in ("ioref", "tvar"):
        _, report = study(tmp_path, kind, STEPS, program=program)
        assert locations(report)[:1] == marked(f"adds {kind}")


@pytest.mark.usefixtures("watching")
def test_a_variable_that_moves_at_every_collection(tmp_path):
    _, report = study(tmp_path, "ioref", STEPS, "+RTS", "-G1", "-A64k", "-F1.1")
    assert locations(report) == marked("adds ioref")


@pytest.mark.usefixtures("watching")
def test_a_variable_that_no_collection_has_promoted(tmp_path):
    program = compile_haskell(PROGRAMS / "Neighbours.hs")
    _, report = study(tmp_path, "+RTS", "-A64m", "-I0", program=program, flags=())
    assert not any(sample["after_major_gc"] for sample in report["samples"][:-2])
    assert report["findings"][0]["written_at"]


@pytest.mark.usefixtures("watching")
@pytest.mark.parametrize("compiler", [c for c in compilers() if c.numbers >= (9, 6)], ids=str)
def test_what_a_write_builds_tells_it_from_its_neighbour(tmp_path, compiler):
    source = PROGRAMS / "Neighbours.hs"
    program = compiler.build(source, "-O", "-finfo-table-map", "-fdistinct-constructor-tables")
    assert locations(study(tmp_path, program=program)[1]) == marked("adds", source)


@pytest.mark.usefixtures("watching")
def test_attach_and_replay(tmp_path):
    with started(writers(), "mvar", FOREVER) as process:
        until(lambda: len(threads(process.pid)) > 1, "its runtime has started")
        _, report = report_of(tmp_path, "--record", "-i0.05", "--duration=2", process.pid,
                              command="attach")
        until(lambda: is_free(process.pid), "it runs on")
    assert locations(report) == marked("adds mvar")
    done = run(RTSCOPE, "report", "--replay", "--json=-", "report.json", cwd=tmp_path)
    replayed = json.loads(done.stdout)["findings"][0]
    assert replayed["written_at"] == report["findings"][0]["written_at"]


@pytest.mark.usefixtures("watching")
def test_the_program_sees_no_signal(tmp_path):
    done, report = study(tmp_path, "ioref", STEPS, int(signal.SIGURG))
    assert done.stdout == "0\n" and locations(report) == marked("adds ioref")
    done, report = study(tmp_path, "ioref", STEPS, int(signal.SIGURG), int(signal.SIGWINCH))
    assert done.stdout == "0\n" and report["findings"] and not locations(report)
    assert any("SIGURG and SIGWINCH" in note for note in report["notes"])


def test_a_refusal_says_what_would_give_more(tmp_path):
    _, report = study(tmp_path, "ioref", STEPS, env=with_faults(no_perf=1))
    assert report["findings"][0]["location"] and not locations(report)
    assert any("kernel.perf_event_paranoid" in note for note in report["notes"])


def test_passive_asks_for_no_breakpoint(tmp_path):
    """The fault would kill rtscope if it asked."""
    done, report = study(tmp_path, "ioref", STEPS, flags=("--passive", "-i0.05"),
                         env=with_faults(die_at_perf=1))
    assert done.returncode == 0 and report["findings"] and not locations(report)
    assert any("--passive" in note for note in report["notes"])
    assert run(RTSCOPE, "run", "-i0.05", writers(), "ioref", STEPS,
               env=with_faults(die_at_perf=1)).returncode == -signal.SIGKILL


@pytest.mark.usefixtures("watching")
@pytest.mark.parametrize("kind", ["ioref", "tvar", "stable"])
def test_kills_with_a_breakpoint_armed(tmp_path, kind):
    """rtscope dies with a thread stopped at its Nth hit, and at random moments while one is set."""
    chance = random.Random(kind)
    with started(writers(), kind, FOREVER, int(signal.SIGURG)) as process:
        until(lambda: len(threads(process.pid)) > 1, "its runtime has started")
        attach = (RTSCOPE, "attach", "--duration=600", "-i0.03", process.pid)
        for hit in (1, 2, 3, 5):
            done = run(*attach, cwd=tmp_path, env=with_faults(die_at_hit=hit))
            assert done.returncode == -signal.SIGKILL, done.stderr
            until(lambda: is_free(process.pid), "it runs on")
        for _ in range(4):
            with started(*attach, cwd=tmp_path) as tool:
                while not breakpoints(tool.pid):
                    assert tool.poll() is None
                    time.sleep(0.001)
                time.sleep(chance.uniform(0, 0.02))
                tool.kill()
                finish(tool)
            until(lambda: is_free(process.pid) and members(process.pid) == [process.pid],
                  "nothing is left behind")
        process.send_signal(signal.SIGUSR1)
        assert read_line(process.stdout) == "0"


@pytest.mark.parametrize("setup, step, adds, trims", [
    ("newRef Nil", "old <- readRef v;\n writeRef v (Cons n (Cons n old));\n"
     "  new <- readRef v;\n case new of { Cons _ rest -> writeRef v rest }", 4, 6),
    ("newMVar Nil", "old <- takeMVar v;\n putMVar v (Cons n old)", 4, None),
    ("newRef Nil", "a <- newStablePtr v; freeStablePtr a;\n newStablePtr (Cons n Nil)", 4, None),
    ("newEmptyMVar ()", "fork n; yield ();\n fork (readMVar v)", 4, None)],
    ids=["ref", "mvar", "stable", "threads"])
def test_stgrun(tmp_path, setup, step, adds, trims):
    source = (f"main = do {{ v <- {setup}; times 40 (\\_ -> turn v); newStablePtr v }}\n"
              "turn v = do { times 500 (step v); delay 25_000 }\n"
              f"step v n = do {{ {step} }}")
    _, report = stg.study(tmp_path, source, "-i0.05")
    assert locations(report) == [f"t.stg:{adds}"]
    assert locations(report, "trimmed_at") == ([f"t.stg:{trims}"] if trims else [])


@pytest.mark.parametrize("flags", [("-O",), ("-O0",), ("-O", "-dynamic", "-fPIC")], ids=" ".join)
@pytest.mark.parametrize("compiler", compilers(), ids=str)
def test_the_one_line_that_builds_a_constructor(tmp_path, compiler, flags):
    """`Note` is built on two lines, and nothing tells which of them made an object."""
    source = PROGRAMS / "Builders.hs"
    [line] = marked("builds Span", source)
    program = compiler.build(source, "-g1", *flags)
    built = {finding["holder"].split(" -> ")[-1]: finding
             for finding in study(tmp_path, program=program)[1]["findings"]}
    assert [place["location"] for place in built["Map"]["allocated_at"]] == [line]
    assert built["Map"]["location"] == line and not built["Map"]["place_holds"]
    assert built["IntMap"]["allocated_at"] == []
