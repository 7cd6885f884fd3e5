"""The nonmoving collector, against the copying one and against what a program is known to hold."""

import itertools

import pytest
from compilers import compilers
from subjects import started, threads, until
from support import RTSCOPE, report_of, run
from test_exactness import CONTENTS, PROGRAMS, assert_balanced, differences

RESTS = PROGRAMS / "Rests.hs"
ENTRIES, THREADS, WEAKS = 20_000, 300, 500
EACH_COMPILER = pytest.mark.parametrize("compiler", compilers(), ids=str)


def at_rest(folder, program, *options, flags=()):
    with started(program, "+RTS", "-I0", *options, ready=True) as process:
        until(lambda: all(each["State"][0] == "S" for each in threads(process.pid)), "it rests")
        return report_of(folder, *flags, process.pid, command="attach")


def counts(sample):
    """Whether a variable was written since the last collection does not matter here."""
    found = {}
    for row in sample["census"]:
        name = row["name"].split(".")[-1].removesuffix("_CLEAN").removesuffix("_DIRTY")
        found[name] = found.get(name, 0) + row["objects"]
    return found


@EACH_COMPILER
@pytest.mark.parametrize("way", [(), ("-threaded",)], ids=["plain", "threaded"])
def test_census_is_that_of_the_copying_collector(tmp_path, compiler, way):
    program = compiler.build(RESTS, "-O", *way)
    _, copying = at_rest(tmp_path, program)
    _, report = at_rest(tmp_path, program, "-xn", flags=["--sanity", "--save=heap.core"])
    ours = counts(report["peak"])
    assert (ours["Entry"], ours["OfThread"], ours["OfWeak"]) == (ENTRIES, THREADS, WEAKS)
    # The runtime's own threads may have got further in one run than in the other.
    assert sum(map(abs, differences(ours, counts(copying["peak"])).values())) < 50
    assert report["peak"]["live_bytes"] == pytest.approx(copying["peak"]["live_bytes"], rel=0.002)
    assert report["sanity"]["checked"] and report["sanity"]["faults"] == []
    assert report["blocks"]["lost"] == 0
    _, saved = report_of(tmp_path, "heap.core", command="core")
    assert saved["peak"]["census"] == report["peak"]["census"]


@EACH_COMPILER
@pytest.mark.parametrize("way, options", [((), ()), (("-debug",), ()),
                                          ((), ("--nonmoving-dense-allocator-count=4",))])
def test_unused_slots_of_a_size_class(tmp_path, compiler, way, options):
    if options and compiler.numbers < (9, 8, 3):
        pytest.skip(f"GHC {compiler} has only powers of two for size classes")
    done, report = at_rest(tmp_path, compiler.build(RESTS, "-O", *way), "-xn", *options,
                           flags=["--fragmentation"])
    size = 72 if compiler.numbers >= (9, 8, 3) and not options else 128
    rows = {row["slot_bytes"]: row for row in report["megablock_use"]["size_classes"]}
    # A third of the entries are gone. A sweep has freed their slots, but not in the newest segment.
    assert ENTRIES <= rows[size]["live_slots"] < ENTRIES + THREADS + 50
    assert rows[size]["unused_slots"] == pytest.approx(ENTRIES / 2, abs=500)
    assert rows[size]["dead_slots"] < 500
    assert f"{rows[size]['unused_slots']:,}" in done.stderr + done.stdout
    parts = report["peak"]["fragmentation"]
    assert parts.pop("mapped") == sum(parts.values()) and parts["slop"] > ENTRIES / 2 * size
    assert run(RTSCOPE, "report", "--html=page.html", "report.json", cwd=tmp_path).returncode == 0
    assert '"unused_slots"' in (tmp_path / "page.html").read_text()


@EACH_COMPILER
def test_samples_while_it_marks(tmp_path, compiler):
    """Just after a major GC, the threads and weak pointers are on the marker's own lists."""
    program = compiler.build(RESTS, "-O", "-threaded")
    _, report = report_of(tmp_path, "-i0", "--sanity", "--", program, "busy",
                          "+RTS", "-xn", "-A64m")
    samples = [s for s in report["samples"] if s["moment"] == "running" and not s["approximate"]]
    built = list(itertools.dropwhile(lambda each: "WEAK" not in each, map(counts, samples)))
    assert len(built) >= 4
    for each in built:
        assert each["Entry"] >= ENTRIES and each["WEAK"] // 100 == 5 and each["TSO"] // 100 == 3
    assert [s for s in samples if s["invalid_closures"]] == []
    assert report["sanity"]["faults"] == [] and report["blocks"]["lost"] == 0
    assert report["findings"] == []


@EACH_COMPILER
def test_every_kind_of_closure(tmp_path, compiler):
    program = compiler.build(CONTENTS, "-O")
    _, copying = report_of(tmp_path, "-i0", "--", program, 2, "+RTS", "-A64m")
    done, report = report_of(tmp_path, "-i0", "--", program, 2, "+RTS", "-A64m", "-xn")
    assert done.stdout == "21\n", done.stderr
    assert report["peak"]["live_bytes"] == pytest.approx(copying["peak"]["live_bytes"], rel=0.01)
    assert [s for s in report["samples"] if s["invalid_closures"]] == []


@EACH_COMPILER
def test_lost_groups_are_only_the_certain_ones(tmp_path, compiler):
    """The collector's queues are made of 16-block groups."""
    program = compiler.build(PROGRAMS / "Forgets.hs", strip=True)
    _, healthy = report_of(tmp_path, "--", program, "+RTS", "-xn")
    assert_balanced(healthy)
    _, report = report_of(tmp_path, "--", program, 1, 8, 8, 16, "+RTS", "-xn")
    assert (report["blocks"]["lost"], report["blocks"]["unchecked"]) == (17, 16)
