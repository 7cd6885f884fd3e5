"""gdb on our own runtime: auto-load, the pretty-printers, and the commands."""

import re
import shutil

import pytest

from debugger import SCRIPT, debug
from support import BUILD, EXAMPLES, STGRUN

IDLE = "capabilities[0]->run_queue_hd"


def debug_example(name, commands):
    """No script is sourced: gdb has to find it."""
    return debug(commands, "--args", STGRUN, EXAMPLES / name, script=None)


@pytest.fixture(scope="module")
def said():
    return debug_example("lazy-thunk.stg", [
        "print (StgClosure *)8", "break collectGarbage", "ignore 1 2", "run", "backtrace",
        f"print {IDLE}", f"print *{IDLE}", f"print {IDLE}->stackobj", "print oldest_gen->blocks",
        "print (bdescr *)&n_capabilities", "print (StgClosure *)0", "print (StgTSO *)0x1234560",
        "print (const StgClosure *)&stg_True_closure", "rts closure stg_True_closure",
        "rts block oldest_gen->blocks", "print oldest_gen->blocks->start",
        "print mblocks_allocated", "rts mblocks", f"rts backtrace {IDLE}", "rts backtrace 1",
        "rts sanity", "frame 1", "rts threads", "frame", f"source {SCRIPT}",
        "info pretty-printer", "disable pretty-printer", f"print  {IDLE}", "run ", "rts threads "])


def test_backtrace_shows_closures_in_the_runtime_s_own_frames(said):
    assert re.search(r"rts_eval \(closure=\S*IND_STATIC<main, lazy-thunk.stg:\d+>@\w+"
                     r"\(BLACKHOLE@\w+\(evaluating: TSO@\w+\(thread 1, runnable\)\)\)\)",
                     said["backtrace"])


def test_print_shows_threads_stacks_and_descriptors(said):
    assert re.search(r"= TSO@\w+\(thread 1, runnable\)$", said[f"print {IDLE}"])
    assert "stackobj = STACK@" in said[f"print *{IDLE}"]
    assert re.search(r"= STACK@\w+\(\d+ words\) \[.*<times, lazy-thunk.stg:\d+>",
                     said[f"print {IDLE}->stackobj"])
    start = said["print oldest_gen->blocks->start"].split()[-1]
    assert re.search(rf"<1 block at {start}, [\d,]+ bytes used, generation 1, flags 0x1 EVACUATED>",
                     said["print oldest_gen->blocks"])
    assert said["print (const StgClosure *)&stg_True_closure"].endswith(" True")


def test_print_survives_bad_pointers_and_no_process(said):
    assert said["print (StgClosure *)8"].endswith("= (StgClosure *) 0x8")
    assert said["print (StgClosure *)0"].endswith("= (StgClosure *) 0x0")
    assert said["print (StgTSO *)0x1234560"].endswith("= <unreadable>@0x1234560")
    assert said["print (bdescr *)&n_capabilities"].endswith("<not a block descriptor>")


def test_the_commands_agree_with_the_runtime_s_variables(said):
    start = said["print oldest_gen->blocks->start"].split()[-1]
    assert re.match(rf"group +{start}-", said["rts block oldest_gen->blocks"])
    megablocks = said["print mblocks_allocated"].split()[-1]
    assert said["rts mblocks"].splitlines()[-1].startswith(f"{megablocks} megablocks")
    assert ": True\n" in said["rts closure stg_True_closure"]
    assert said[f"rts backtrace {IDLE}"] == said["rts backtrace 1"]
    assert re.search(r"<main, lazy-thunk.stg:\d+>.*\n.*UPDATE_FRAME", said["rts backtrace 1"])
    assert said["rts sanity"] == "no faults"


def test_gdb_s_own_state_is_left_alone(said):
    assert said["frame"] == said["frame 1"]
    assert said["info pretty-printer"].count("rtscope") == 1
    assert "= (StgTSO *) 0x" in said[f"print  {IDLE}"]
    assert said["rts threads "].startswith("thread 1 ")


def test_in_mid_collection_a_moved_thread_is_followed():
    said = debug_example("lazy-thunk.stg", [
        "break collectGarbage", "run", f"set $old = {IDLE}", "rts census", "watch -l $old->info",
        "continue", "print $old", "delete", "break finishEvacuation", "continue ", "rts threads",
        "rts census "])
    assert re.search(r"= <forwarded>@\w+\(to \w+: TSO@\w+\(thread 1, ", said["print $old"])
    assert said["rts threads"].count("thread 1 ") == 1
    assert said["rts census "].startswith(said["rts census"])
    assert said["rts census "].endswith("may be incomplete")


def test_a_million_paps_have_a_short_path():
    said = debug_example("pap-chain.stg", [
        "break collectGarbage", "ignore 1 20", "run", "rts retainers oldest_gen->blocks->start",
        "rts closure oldest_gen->blocks->start 64"])
    path = said["rts retainers oldest_gen->blocks->start"]
    assert "Path from a root:\n  thread 1\n" in path and len(path.splitlines()) < 40
    assert len(said["rts closure oldest_gen->blocks->start 64"]) < 5000


def test_a_program_that_embeds_the_runtime_shows_its_lost_group(tmp_path):
    program = shutil.copy(BUILD / "examples" / "lost-blocks", tmp_path / "é program")
    said = debug(["break allocGroup_lock if n == 7", "run", "finish", "set $group = $",
                  "break hs_exit", "continue", "rts block $group", "rts leaks",
                  f"gcore {tmp_path}/core"], program)
    assert re.search(r"Value returned .* <7 blocks at ", said["finish"])
    assert re.search(r"owner +lost\n(.*\n)*allocated +by makeScratchBuffer \(.*lost-blocks.c:\d+\)",
                     said["rts block $group"])
    assert "lost-blocks: " in said["rts leaks"]
    assert debug(["rts leaks"], program, tmp_path / "core")["rts leaks"] == said["rts leaks"]
