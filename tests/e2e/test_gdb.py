"""The `rts` commands under a real gdb, on stripped GHC programs whose contents are known."""

import re

import pytest

from compilers import compilers
from debugger import debug
from support import EXAMPLES, ROOT, report_of

EXHIBITS = ROOT / "tests" / "programs" / "gdb" / "Exhibits.hs"
NAMES = ["shape", "numbers", "circle", "partial", "shared", "cells", "counter"]
COMMANDS = ["closure", "block", "mblocks", "threads", "backtrace", "retainers", "census", "leaks",
            "sanity", "largest", "waste", "retained", "holders", "instances"]
QUESTIONS = [
    *(f"rts closure ${name}" for name in NAMES), "rts closure $cells 1", "rts closure $cells 999",
    "rts closure $cells + 8", "rts closure -1", "rts closure $rsp", "rts block $cells",
    "rts block 5", "rts mblocks", "rts threads", "rts backtrace", "rts backtrace 999",
    "rts retainers $shared", "rts retainers $third", "rts retainers $third + 16",
    "rts retainers 8", "rts census 100", "rts leaks", "rts sanity",
    "rts show $cells 2", "rts largest", "rts waste", "rts holders Cell", "rts retained $cells",
    "rts instances Cell stable pointer", "rts instances Cell thread"]


def reach_the_exhibits(compiler):
    """From 9.6 on, stable pointers are numbered from 1."""
    first = int(compiler.numbers >= (9, 6))
    return ["break getpriority", "run",
            *(f"set ${name} = (*(long **)$rsi)[((long *)$rdi)[{i}] - {first}]"
              for i, name in enumerate(NAMES)),
            "set $third = ((long *)(((long *)($cells & ~7))[1] & ~7))[1]"]


def exhibits(compiler):
    return compiler.build(EXHIBITS, "-O", "-threaded", strip=True)


@pytest.fixture(scope="module", params=compilers(), ids=str)
def session(request, tmp_path_factory):
    """The answers of one live session, and of another on a core taken at the same point."""
    program, core = exhibits(request.param), tmp_path_factory.mktemp("gdb") / "a core"
    reach = reach_the_exhibits(request.param)
    live = debug([*reach, *QUESTIONS, f"gcore {core}", "continue", "rts backtrace ",
                  "rts census 1", "continue ", "rts threads "],
                 "--args", program, "+RTS", "-I0", "-M1g")
    dead = debug([*reach[2:], *QUESTIONS], program, core)
    _, report = report_of(core.parent, core, command="core")
    core.unlink()
    return live, dead, report


@pytest.fixture
def said(session):
    return session[0]


def closure_of(said, argument):
    """The first line, without its addresses."""
    line = said[f"rts closure {argument}"].splitlines()[0]
    return re.sub(r"@0x[0-9a-f]+", "@", line.split(": ", 1)[1])


def test_closures_read_as_the_program_built_them(said):
    assert re.fullmatch(r'Named\("1000", Circle\(Green, \d+\)\)', closure_of(said, "$shape"))
    assert "main:Main.Named, 3 words" in said["rts closure $shape"]
    assert closure_of(said, "$partial") == "PAP/2(FUN_STATIC/3, I#(1000))"
    assert closure_of(said, "$cells 1") == "Cell(Cell@, 5000)"
    assert re.match(r"STRef\(MUT_VAR@\(THUNK", closure_of(said, "$counter"))
    assert re.fullmatch(r"BLACKHOLE@\(queue: BLOCKING_QUEUE@\(thread \d+ evaluates, 2 waiting\)\)",
                        closure_of(said, "$shared"))


def test_long_cyclic_and_wild_things_give_bounded_answers(said):
    assert closure_of(said, "$circle") == "[I#(1000), I#(1001) | <cycle>@]"
    assert closure_of(said, "$numbers").endswith("I#(1015) | ...@]")
    assert closure_of(said, "$cells 999").count("Cell(") <= 64
    assert closure_of(said, "$cells + 8").startswith("<not a closure")
    assert closure_of(said, "$rsp").startswith("<not a closure")
    assert closure_of(said, "-1") == "<unreadable>@"
    assert said["rts block 5"] == "0x5 is in no block of the heap"
    assert "nothing that is live" in said["rts retainers 8"]
    assert all(len(said[question]) < 10000 for question in QUESTIONS)


def test_blocks_have_owners_that_add_up(said):
    address = int(said["rts closure $cells"].split(":")[0], 16)
    start, end = re.search(r"group +(\w+)-(\w+)", said["rts block $cells"]).groups()
    assert int(start, 16) <= address < int(end, 16)
    assert re.search(r"owner +small objects\ngeneration +1\nflags +0x1 EVACUATED",
                     said["rts block $cells"])
    *rows, total = said["rts mblocks"].replace(",", "").splitlines()
    assert sum(int(row.split()[2]) for row in rows) == int(total.split()[0])
    assert all(sum(map(int, re.findall(r" (\d+)", row)[1:])) == 252 for row in rows)


def test_threads_say_what_they_wait_on(said):
    text, hole = said["rts threads"], said["rts closure $shared"].split(":")[0]
    assert text.count(f"waits on a BLACKHOLE, BLACKHOLE@{hole}") == 2
    evaluator = re.search(r"thread (\d+) evaluates", text)[1]
    assert re.search(rf"^thread {evaluator} .*waits on an MVar, MVAR@\w+\(empty\)$", text, re.M)


def test_a_deep_stack_is_folded_and_followed_to_its_end(said):
    text = said["rts backtrace"]
    assert re.search(r"\.\.\. 99,99\d more frames like the last 1", text)
    assert re.search(r"#10000\d STOP_FRAME", text)
    assert f"UPDATE_FRAME(BLACKHOLE@{said['rts closure $shared'].split(':')[0]})" in text
    assert "no such thread" in said["rts backtrace 999"]


def test_retainers_name_the_holders_and_a_path(said):
    holders = said["rts retainers $shared"]
    assert holders.count(" of STACK@") == 3 and "word 2 of BLOCKING_QUEUE@" in holders
    assert re.search(r"Path from a root:\n  stable pointer \d+\n  -> Cell@\w+ x 2\n  -> Cell@\w+$",
                     said["rts retainers $third"])
    assert said["rts retainers $third + 16"].endswith(" is inside " + said["rts retainers $third"])


def test_the_census_and_the_report_find_what_was_built(session):
    said, _, report = session
    census = said["rts census 100"].replace(",", "")
    assert re.search(r" 120000 +5000  main:Main.Cell$", census, re.M)
    assert int(census.splitlines()[-1].split()[0]) == report["peak"]["live_bytes"]
    assert "thunk-chain: 400,000 unevaluated thunks" in said["rts leaks"]
    assert said["rts sanity"] == "no faults"


def test_values_and_addresses_to_go_on_from(said):
    # From 9.2 small integers may share a word, and a stripped program has no declaration to tell.
    cells = re.fullmatch(r"Cell \(Cell \(Cell \.\.\.\) (\w+)\) (\w+)", said["rts show $cells 2"])
    assert [int(word, 0) for word in cells.groups()] == [4999, 5000]
    chain = re.search(r"finding 1 begins at (0x\w+)", said["rts leaks"])[1]
    assert re.search(rf"MiB  {chain}  stable pointer", said["rts largest"])


def test_holders_and_children_by_type(said):
    assert re.search(r" 5,000  stable pointer \d+ -> Cell$", said["rts holders Cell"], re.M)
    assert said["rts instances Cell stable pointer"].startswith("5,000 live instances of Cell")
    assert said["rts instances Cell thread"].startswith("0 live instances")
    assert re.search(r"by type\n.* 1  Cell$", said["rts retained $cells"], re.M)


def test_a_core_gives_the_same_answers(session):
    live, dead, _ = session
    assert {key: dead[key] for key in QUESTIONS} == {key: live[key] for key in QUESTIONS}


def test_a_running_thread_is_marked_and_the_program_goes_on_unharmed(said):
    assert re.match(r"thread \d+ .*: running\n", said["rts backtrace "])
    assert "STOP_FRAME" in said["rts backtrace "]
    assert said["rts census 1"].endswith("so this is approximate")
    assert "done\n" in said["continue "] and "exited normally" in said["continue "]
    assert said["rts threads "] == "the program is not running, and no core is loaded"


def test_in_mid_collection_forwarding_pointers_are_followed():
    reach = reach_the_exhibits(compilers()[0])
    said = debug([*reach, "watch *(long *)($cells & ~7)", "continue", "rts closure $cells 1",
                  "rts census 100", "rts threads", "rts backtrace", "rts retainers $cells",
                  "rts mblocks", "rts leaks", "rts sanity"],
                 "--args", exhibits(compilers()[0]), "+RTS", "-I0")
    assert re.match(r"\w+: <forwarded>@\w+\(to \w+: Cell\(", said["rts closure $cells 1"])
    for command in "census 100", "threads", "backtrace", "retainers $cells", "mblocks", "leaks":
        assert said[f"rts {command}"].endswith("collector is running, so this may be incomplete")
    assert said["rts sanity"].endswith("the heap cannot be checked")


def test_damage_is_described():
    reach = reach_the_exhibits(compilers()[0])
    said = debug([*reach, "set ((long *)($cells & ~7))[1] = 0x4242424240", "rts closure $cells",
                  "rts closure $cells + 1", "rts sanity", "rts census", "rts leaks"],
                 exhibits(compilers()[0]))
    assert closure_of(said, "$cells") == "Cell(<unreadable>@, 5000)"
    assert "tag 2 (wrong for this closure)" in said["rts closure $cells + 1"]
    assert re.fullmatch(r"word 1 of Cell .* points to 0x4242424240 .*", said["rts sanity"])
    assert "1 pointer led to no closure" in said["rts census"]


@pytest.mark.parametrize("program, start, cause", [
    (None, "echo", "the program is not running"),
    (None, "starti", "has not started"),
    ("/bin/true", "starti", "not a Haskell program")])
def test_without_a_runtime_every_command_gives_the_cause(program, start, cause):
    commands = [f"rts {name}" for name in COMMANDS[2:5] + COMMANDS[6:-2]]
    commands += ["rts retainers 8", "rts holders Cell", "rts instances Cell"]
    said = debug([start, *commands, "rts closure 8", "rts block 8"],
                 program or exhibits(compilers()[0]))
    for command in [*commands, "rts block 8"]:
        assert cause in said[command]


def test_help_and_bad_arguments():
    wrong = {"rts closure": "an address is needed", "rts closure 1.5": "not an address",
             "rts closure nowhere 2": 'No symbol', "rts closure 1 +": "syntax error",
             'rts block "é"': "", "rts census x": "expected a whole number",
             "rts census -1": "expected a whole number", "rts leaks 1": "takes no arguments",
             "rts nonsense": "there is no command `rts nonsense`"}
    said = debug(["rts", *(f"help rts {name}" for name in COMMANDS), *wrong],
                 script=ROOT / "gdb" / "rtscope-gdb.py")
    for name in COMMANDS:
        assert f"rts {name} -- " in said["rts"]
        assert f"Usage: rts {name}" in said[f"help rts {name}"]
    for command, cause in wrong.items():
        assert said[command] and cause in said[command]


def test_the_walk_through_finds_the_overrun():
    program = compilers()[0].build(EXAMPLES / "Overrun.hs", "-O", "-g1")
    start = ["break *'strcpy@plt' if $rdi >> 32 == 0x42", "run", "continue", "finish"]
    said = debug([*start, "rts sanity", "rts backtrace"], program)
    assert re.search(r"header is 0x65746e756f43202c; was the byte array before it overrun \(16 ",
                     said["rts sanity"])
    assert "<Main.store, Overrun.hs:13>" in said["rts backtrace"]
