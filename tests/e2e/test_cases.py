"""Every row of tests/cases/expected.tsv, scored as tests/score-cases scores it. The first rows,
which cover every kind of finding, also run stripped with each compiler in RTSCOPE_GHCS."""

import csv
import runpy

import pytest

from compilers import compilers
from support import CASES, ROOT, RTSCOPE, USUAL_FLAGS

SCORING = runpy.run_path(str(ROOT / "tests" / "score-cases"))
with open(CASES / "expected.tsv", newline="") as table:
    ROWS = list(csv.DictReader(table, delimiter="\t"))
ROWS_FOR_EVERY_COMPILER = 13
RUNS = [pytest.param(compiler, row, mode, id=f"{compiler}-{row['case']}-{mode}")
        for compiler in compilers()
        for row in (ROWS if compiler is compilers()[0] else ROWS[:ROWS_FOR_EVERY_COMPILER])
        for mode in (["fixed"] if row["kind"] == "none" else ["faulty", "fixed"])]


def test_every_case_has_one_row():
    sources = sorted(source.stem for source in CASES.glob("*.hs") if source.stem != "Rounds")
    assert sorted(row["case"] for row in ROWS) == sources


@pytest.mark.parametrize("compiler, row, mode", RUNS)
def test_case(compiler, row, mode, tmp_path):
    stripped = compiler is not compilers()[0]
    program = tmp_path / row["case"]
    program.symlink_to(compiler.build(CASES / f"{row['case']}.hs", *USUAL_FLAGS, strip=stripped))
    flags = [] if row["flags"] == "-" else row["flags"].split()
    findings = SCORING["findings_of"](RTSCOPE, flags, program, mode)
    expected = row if mode == "faulty" else {"kind": "none"}
    assert SCORING["mismatch"](expected, findings, stripped) is None, findings
