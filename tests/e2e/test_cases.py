"""A live run of one case for each kind of finding, scored as tests/score-cases scores it, and
stripped with each further compiler. test_replay.py judges recorded runs of all the cases."""

import csv
import runpy
from argparse import Namespace

import pytest

from compilers import compilers
from support import CASES, ROOT, RTSCOPE, USUAL_FLAGS

SCORING = runpy.run_path(str(ROOT / "tests" / "score-cases"))
with open(CASES / "expected.tsv", newline="") as table:
    ROWS = list(csv.DictReader(table, delimiter="\t"))
LIVE = ["LazyMVar", "UnreadChan", "Callbacks", "StuckWorkers", "DeepStack", "PinnedHoles",
        "LostBlocks", "SharedThunk", "MallocNoFinalizer"]


def test_every_case_has_one_row():
    sources = sorted(source.stem for source in CASES.iterdir()
                     if source.stem not in ("Rounds", "expected"))
    assert sorted(row["case"] for row in ROWS) == sources


@pytest.mark.parametrize("mode", ["faulty", "fixed"])
@pytest.mark.parametrize("case", LIVE)
@pytest.mark.parametrize("compiler", compilers(), ids=str)
def test_case(compiler, case, mode, tmp_path):
    [row] = [row for row in ROWS if row["case"] == case]
    stripped = compiler is not compilers()[0]
    program = tmp_path / case
    program.symlink_to(compiler.build(CASES / f"{case}.hs", *USUAL_FLAGS, strip=stripped))
    options = Namespace(rtscope=RTSCOPE, strip=stripped, advice=False, confined=False)
    assert SCORING["problem_of"](row, mode, program, options) is None


@pytest.mark.parametrize("case", ["LazyTally", "SeenIds", "Reconnect", "AuditTrail"])
def test_a_line_that_only_the_source_shows(case, tmp_path):
    [row] = [row for row in ROWS if row["case"] == case]
    options = Namespace(rtscope=RTSCOPE, folder=CASES, ghc="ghc", ipe=False, strip=False,
                        advice=True, any_place=False, confined=True)
    program = SCORING["compile_case"](case, options, tmp_path)
    assert SCORING["problem_of"](row, "faulty", program, options) is None
