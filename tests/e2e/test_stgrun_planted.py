"""memcheck, AddressSanitizer, -DZ and -DS: each planted bug is reported, and nothing else is."""

import re

import pytest
from debugger import debug
from stg import stgrun
from support import BUILD, EXAMPLES, STGRUN, run

PLANTED = BUILD / "tests" / "planted"
MEMCHECK = ["valgrind", "-q", "--error-exitcode=99", "--leak-check=full", "--fair-sched=yes"]
STG_EXAMPLES = sorted(path.name for path in EXAMPLES.glob("*.stg"))
DEAD = {"inFreedGroup": "its block group was freed",
        "inFreedMegablocks": "its block group was freed",
        "inEmptiedNursery": "nursery, not allocated since the last collection",
        "inOldFromSpace": "from-space of an earlier collection"}


def shown(done):
    """The addresses that the planted program printed, by name."""
    return dict(line.split() for line in done.stdout.splitlines())


def shrunk(path):
    """The program's source, with its thousands turned into tens."""
    return re.sub(r"_000\b", "0", path.read_text())


@pytest.mark.parametrize("flags", ["", "--leak-report -hr -i0", "-DZ -N2"])
@pytest.mark.parametrize("name", STG_EXAMPLES)
def test_an_example_is_clean_under_memcheck(tmp_path, name, flags):
    path = tmp_path / name
    path.write_text(shrunk(EXAMPLES / name))
    done = run(*MEMCHECK, STGRUN, path, "+RTS", "-M1g", "-A128k", *flags.split(), cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert done.stdout == run(STGRUN, path).stdout


def test_memcheck_reports_a_lost_group_with_its_stack():
    example = BUILD / "examples" / "lost-blocks"
    done = run(*MEMCHECK, example)
    assert done.returncode == 99
    assert "28,672 bytes in 1 blocks are definitely lost in loss record 1 of 1" in done.stderr
    assert "makeScratchBuffer (lost-blocks.c:12)" in done.stderr
    fixed = run(*MEMCHECK, "--errors-for-leak-kinds=all", example, "fixed", "+RTS", "--leak-report")
    assert fixed.returncode == 0, fixed.stderr


@pytest.mark.parametrize("bug", ["lostGroup", "lostBeforeRestart"])
def test_memcheck_reports_a_lost_group_after_more_work(bug):
    done = run(*MEMCHECK, PLANTED, bug)
    assert done.returncode == 99
    assert "28,672 bytes in 1 blocks are definitely lost in loss record 1 of 1" in done.stderr
    assert "lostGroup (Planted.c:" in done.stderr


@pytest.mark.parametrize("flags", [[], ["-DZ"]], ids=str)
@pytest.mark.parametrize("bug", DEAD)
def test_memcheck_reports_a_read_of_dead_memory(bug, flags):
    done = run(*MEMCHECK, PLANTED, bug, "+RTS", *flags)
    assert done.returncode == 99
    assert done.stderr.count("Invalid") == 1
    assert re.search(rf"Invalid read of size 8\n.*\n.*readStale.*\n.*\n.*"
                     rf"Address {shown(done)['stale']} ", done.stderr)
    if bug.startswith("inFreed"):
        assert re.search(r"free'd\n(.*\n)+.*freedGroup \(Planted.c", done.stderr)


@pytest.mark.parametrize("bug", DEAD)
def test_address_sanitizer_reports_a_read_of_dead_memory(bug):
    done = run("setarch", "-R", f"{PLANTED}-asan", bug)
    assert done.returncode == 1
    assert f"use-after-poison on address {shown(done)['stale']} " in done.stderr
    assert re.search(r"READ of size 8.*\n.*\n.* in readStale ", done.stderr)


@pytest.mark.parametrize("bug, reason", DEAD.items())
def test_the_printer_recognises_poison(bug, reason):
    assert run(PLANTED, bug, "print", "+RTS", "-DZ").stdout.startswith(f"<dead memory: {reason}>@")
    assert "dead memory" not in run(PLANTED, bug, "print").stdout


@pytest.mark.parametrize("bug, reason", DEAD.items())
def test_gdb_recognises_poison(bug, reason):
    field = "rts closure ((long *)((long)stale & ~7))[1]"
    said = debug(["break readStale", "run", "print stale", field],
                 "--args", PLANTED, bug, "+RTS", "-DZ")
    assert f"<dead memory: {reason}>" in said["print stale"]
    assert f"<read from dead memory: {reason}>" in said[field]


EDGE = r"word 1 of MUT_VAR at {from} \(block 0x\w+: small objects, generation 1\) points to "
YOUNG = r"{to} \(block 0x\w+: nursery, generation 0\), which "
FREE = r"the free group (of 10 )?at 0x\w+ \(descriptor {descriptor}\) "
FAULTS = {
    "wildPointer": [EDGE + r"{to} \(outside the heap\), which cannot be read"],
    "freeBlock": [EDGE + r"{to} \(block 0x\w+: free\), which is where no object can be"],
    "stalePointer": [EDGE + YOUNG + "is past the part of its block that is in use"],
    "interiorPointer": [EDGE + YOUNG + r"is inside the I# at 0x\w+"],
    "wrongTag": [EDGE + "I# at " + YOUNG + "cannot have tag 3"],
    "badHeader": [EDGE + YOUNG + "is not a closure: its header is 0x4141414141414140"],
    "unremembered": [EDGE + "I# at " + YOUNG + "is younger, but the source "
                     "is in no remembered set"],
    "brokenFrame": [r"STACK at {to} \(block .*\) has no valid frame at {frame}"],
    "lostGroup": [r"the blocks do not balance: the group of 7 at 0x\w+ \(descriptor {descriptor}\) "
                  r"is on no list; allocated by lostGroup \(Planted.c:\d+\)"],
    "unmergedNeighbours": [FREE + r"was not merged with the free group after it, at 0x\w+"],
    "wrongSizeClass": [FREE + "is on the list for sizes 32 to 63"],
    "mixedSizeClasses": [FREE + r"links on to 0x\w+, which belongs on the list for another size",
                         FREE + "is on the list for sizes 128 to 255"],
    "badLastDescriptor": [FREE + r"ends in descriptor 0x\w+, which does not lead back to it"],
    "unmergedMegablocks": [r"the free megablocks at 0x\w+ and 0x\w+ were not merged"],
}


@pytest.mark.parametrize("bug", FAULTS)
def test_sanity_reports_a_fault_and_stops(bug):
    done = run(PLANTED, bug, "+RTS", "-DS", "-A64k")
    verdict, *faults, ending = done.stderr.splitlines()
    assert done.returncode == 254
    assert re.fullmatch(rf"planted: -DS: {len(FAULTS[bug])} faults? in the heap before a minor "
                        "collection", verdict)
    for fault, pattern in zip(faults, FAULTS[bug], strict=True):
        assert re.fullmatch("  - " + pattern.format(**shown(done)), fault)
    assert ending.startswith("planted: stopped by -DS")


def test_sanity_reports_a_list_that_the_reader_refuses():
    done = run(PLANTED, "wrongCount", "+RTS", "-DS")
    assert done.returncode == 254
    assert "holds 1 blocks, but the runtime counts 2" in done.stderr


def test_sanity_reports_what_the_collector_breaks():
    """gdb makes the collector skip the stable pointers."""
    said = debug(["break visitStablePtrs", "run", "return", "delete", "break fatalError",
                  "continue"], "--args", PLANTED, "inEmptiedNursery", "+RTS", "-DS")["continue"]
    assert "1 fault in the heap after a minor collection\n  - stable pointer " in said


def test_sanity_can_hide_addresses():
    done = run(PLANTED, "wrongTag", "+RTS", "-DS", "--hide-addresses")
    assert "MUT_VAR at [addr]" in done.stderr and "0x" not in done.stderr


@pytest.mark.parametrize("control", ["soundStore", "soundFreeList"])
def test_the_same_steps_without_a_bug_raise_no_alarm(control):
    done = run(PLANTED, control, "+RTS", "-DSZ", "-A64k")
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize("capabilities", ["-N1", "-N2"])
@pytest.mark.parametrize("name", STG_EXAMPLES)
def test_an_example_raises_no_alarm(tmp_path, name, capabilities):
    done = stgrun(tmp_path, name, "-DS", "-DZ", "-A8m", capabilities)
    assert (done.returncode, done.stderr) == (0, "")
