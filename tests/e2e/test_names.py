"""Names and source positions from real executables, checked against the text of their source."""

import pytest

from compilers import compilers
from stepper import SOURCE, Stepper, line_of
from support import CASES, USUAL_FLAGS, report_of

EVERY_COMPILER = pytest.mark.parametrize("compiler", compilers(), ids=str)


def attach_after(program, folder, *commands):
    with Stepper(program, folder) as stepper:
        for command in commands:
            stepper.do(command)
        return report_of(folder, stepper.process.pid, command="attach")


def check_chain_and_caf(program, folder):
    _, report = attach_after(program, folder, "chain 500000", "cubes 200000")
    chain = report["findings"][0]
    assert (chain["name"], chain["location"]) == ("Main.postpone", line_of("the lazy sum"))
    assert not chain["name_is_guess"]
    steps = [step for holding in report["holdings"] for step in holding["path"]]
    assert any("CAF" in step and "Main.cubes" in step for step in steps), steps
    return chain


@EVERY_COMPILER
@pytest.mark.parametrize("link", [(), ("-dynamic", "-fPIC", "-pie"), ("-split-sections",)],
                         ids=["static", "pie", "split"])
def test_dwarf_names_thunks_and_cafs(compiler, link, tmp_path):
    check_chain_and_caf(compiler.build(SOURCE, *USUAL_FLAGS, *link), tmp_path)


@EVERY_COMPILER
def test_info_table_map_survives_strip(compiler, tmp_path):
    if compiler.numbers < (9, 6):
        pytest.skip("this compiler has no info-table map that we read")
    program = compiler.build(SOURCE, "-O", "-finfo-table-map", strip=True)
    assert check_chain_and_caf(program, tmp_path)["type"] == "Integer"


def test_without_dwarf_a_name_is_only_a_guess(tmp_path):
    program = compilers()[0].build(SOURCE, "-O")
    chain = attach_after(program, tmp_path, "chain 500000")[1]["findings"][0]
    assert chain["name"].startswith("Main.") and chain["name_is_guess"]
    assert chain["location"] is None


def test_a_stripped_program_has_no_names(tmp_path):
    program = compilers()[0].build(SOURCE, *USUAL_FLAGS, strip=True)
    chain = attach_after(program, tmp_path, "chain 500000")[1]["findings"][0]
    assert (chain["name"], chain["location"]) == (None, None)


@EVERY_COMPILER
@pytest.mark.parametrize("case, leaking", [("LazyMVar", "(+ 1)"), ("LazyField", "| otherwise")])
def test_inlined_library_code_is_placed_in_the_program(compiler, case, leaking, tmp_path):
    source = CASES / f"{case}.hs"
    _, report = report_of(tmp_path, compiler.build(source, *USUAL_FLAGS))
    file, line = report["findings"][0]["location"].split(":")
    assert file == source.name
    assert leaking in source.read_text().splitlines()[int(line) - 1]


@EVERY_COMPILER
@pytest.mark.parametrize("leak, kind, mark", [
    ("combiner", "thunk-chain", "the combiner"),
    ("bracket", "stack", "the bracket"),
    ("transaction", "threads", "the transaction"),
    ("library", "thunk-chain", "a holder"),
    ("mvar", "threads", "a holder"),
    ("finalizer", "growth", "the finalizer"),
    ("handed", "growth", "the producer"),
    ("kept", "growth", "the keeper"),
    ("subscribed", "growth", "the maker"),
])
def test_code_without_a_line_borrows_one(compiler, leak, kind, mark, tmp_path):
    """--passive watches no writer, whose line would come first."""
    source = SOURCE.with_name("Borrowed.hs")
    _, report = report_of(tmp_path, "--passive", compiler.build(source, *USUAL_FLAGS), leak)
    finding = report["findings"][0]
    file, line = finding["location"].split(":")
    assert (finding["kind"], file) == (kind, source.name)
    assert source.read_text().splitlines()[int(line) - 1].endswith(mark)
    assert finding["place_holds"] == (leak in ("library", "mvar", "kept"))


def test_a_path_counts_only_the_frames_that_it_names(tmp_path):
    """Each turn leaves a handler and a frame that restores the mask, at whatever depth the
    sample falls."""
    program = compilers()[0].build(SOURCE.with_name("Borrowed.hs"), *USUAL_FLAGS)
    finding = report_of(tmp_path, program, "bracket")[1]["findings"][0]
    name, repeats = finding["path"][-1].split(" x ")
    handlers = int(repeats.replace(",", ""))
    assert name == "CATCH_FRAME" and 100_000 < handlers < 400_010
    assert abs(finding["count"] - 2 * handlers) < 20
