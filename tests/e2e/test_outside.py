"""Growth outside the Haskell heap gets a note, and what only resembles it gets none."""

import re
from pathlib import Path

import pytest

from support import compile_haskell, report_of

SOURCE = Path(__file__).parent / "programs" / "Outside.hs"


def noted_mebibytes(manner, folder):
    _, report = report_of(folder, compile_haskell(SOURCE), manner)
    found = re.findall(r"outside the Haskell heap grew by about (\d+) MiB", str(report["notes"]))
    return [int(number) for number in found]


def test_malloc_without_free_is_noted(tmp_path):
    [noted] = noted_mebibytes("leak", tmp_path)
    assert 50 <= noted <= 84


@pytest.mark.parametrize("manner", ["freed", "untouched", "returned", "heap"])
def test_other_growth_is_not(manner, tmp_path):
    assert noted_mebibytes(manner, tmp_path) == []
