"""`rtscope --sanity`: each planted fault is reported with both its ends, and no healthy heap is."""

import hashlib
import re
import resource

import pytest

from compilers import compilers
from support import BUILD, ROOT, RTSCOPE, report_of, run

PROGRAMS = ROOT / "tests" / "programs"
PLANT = PROGRAMS / "sanity" / "plant.c"

FAULTS = {
    "wild": r"word 1 of MUT_VAR .*generation 1\) .*outside the heap\), which cannot be read",
    "middle": r"word 1 of MUT_VAR .* is inside the Just",
    "tag": r"word 1 of MUT_VAR .* points to Just .* cannot have tag 5",
    "unremembered": r"MUT_VAR .*generation 1.*nursery, generation 0.* in no remembered set",
    "unused": r"MUT_VAR .* past the part of its block that is in use",
    "freed": r"MUT_VAR .*: free\), which is where no object can be",
    "forged": r"MUT_VAR .*pinned objects.* is inside the ARR_WORDS",
    "clean": r"word 703 of MUT_ARR_PTRS .*large object.* marked clean",
    "card": r"word 703 of MUT_ARR_PTRS .* card is not marked",
    "overrun": r"word 1 of Bytes .* header is 0x4242424242424242; was the byte array before it",
    "size": r"word 1 of Bytes .* ARR_WORDS .* runs past the part of its block",
    "pinned": r"word 1 of Bytes .* MUT_VAR .* is pinned, but not a byte array",
    "circle": r"the free group .* is on a list that runs in a circle",
    "frame": r"STACK .* has no valid frame at",
    "sp": r"STACK .* does not contain its own stack pointer",
    "stable": r"stable pointer \d+ points to .* is not a closure",
    "lost": r"the blocks do not balance: the group of 7 ",
    "freelist": r"the free group .* links on to .* which is in use",
}


def corrupts(compiler):
    # GHC compiles a C file beside its source, so it gets a copy, whose name follows its contents.
    copy = BUILD / "haskell" / f"plant-{hashlib.sha256(PLANT.read_bytes()).hexdigest()[:8]}.c"
    copy.parent.mkdir(exist_ok=True)
    copy.write_bytes(PLANT.read_bytes())
    return compiler.build(PROGRAMS / "sanity" / "Corrupts.hs", "-O", str(copy), strip=True)


def dump_no_core():
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


def sanity_of(folder, compiler, *arguments):
    done, report = report_of(folder, "--sanity", corrupts(compiler), *arguments,
                             preexec_fn=dump_no_core)
    return done, report["sanity"]


def assert_reported(done, sanity, fault):
    text = next((text for text in sanity["faults"] if re.search(FAULTS[fault], text)), None)
    assert text, sanity
    assert set(re.findall(r"0x[0-9a-f]+", text)) >= set(done.stdout.split()) != set()
    assert "the heap is corrupt" in done.stderr


@pytest.mark.parametrize("compiler", compilers(), ids=str)
@pytest.mark.parametrize("fault", FAULTS)
def test_a_planted_fault_is_reported_with_both_ends(tmp_path, compiler, fault):
    done, sanity = sanity_of(tmp_path, compiler, fault)
    assert_reported(done, sanity, fault)
    assert sanity["fault_count"] == 1 or fault == "freelist", sanity


@pytest.mark.parametrize("compiler", compilers(), ids=str)
@pytest.mark.parametrize("call", [(), ("running",)], ids=["safe", "unsafe"])
def test_the_same_program_has_no_fault_when_none_is_planted(tmp_path, compiler, call):
    done, sanity = sanity_of(tmp_path, compiler, "none", *call)
    assert sanity == {"checked": True, "fault_count": 0, "faults": []}
    assert "Sanity: no faults" in done.stderr


def test_a_circular_list_of_blocks_is_named(tmp_path):
    done = run(RTSCOPE, "run", "--sanity", corrupts(compilers()[0]), "blocklist", cwd=tmp_path,
               preexec_fn=dump_no_core)
    said = " ".join(done.stderr.split())
    assert f"large objects holds {done.stdout.split()[0]}, which is on a list already" in said
    assert "no faults" not in said


def test_a_crash_in_an_unsafe_call_still_has_its_pointers_checked(tmp_path):
    done, sanity = sanity_of(tmp_path, compilers()[0], "overrun", "running")
    assert_reported(done, sanity, "overrun")
    assert "only its pointers were checked" in " ".join(done.stderr.split())


@pytest.mark.parametrize("compiler", compilers(), ids=str)
@pytest.mark.parametrize("flags", ["-N2 -A64k", "-G3 -A64k", "-c"])
def test_a_healthy_heap_of_every_kind_of_closure_has_no_fault(tmp_path, compiler, flags):
    program = compiler.build(PROGRAMS / "heap" / "Contents.hs", "-O", "-threaded",
                             strip=True)
    done, report = report_of(tmp_path, "--sanity", "-i0.02", program,
                             "+RTS", "-M1g", *flags.split())
    assert done.returncode == 0, done.stderr
    assert report["sanity"] == {"checked": True, "fault_count": 0, "faults": []}
