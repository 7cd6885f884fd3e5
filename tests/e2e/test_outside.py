"""Growth outside the Haskell heap is a finding, and what only resembles it is none."""

from pathlib import Path

import pytest

from support import compile_haskell, report_of

SOURCE = Path(__file__).parent / "programs" / "Outside.hs"


def foreign_mebibytes(manner, folder):
    _, report = report_of(folder, compile_haskell(SOURCE), manner)
    return [finding["bytes"] >> 20 for finding in report["findings"]
            if finding["kind"] == "foreign-memory"]


def test_malloc_without_free_is_found(tmp_path):
    [found] = foreign_mebibytes("leak", tmp_path)
    assert 60 <= found <= 90


@pytest.mark.parametrize("manner", ["freed", "untouched", "returned", "heap"])
def test_other_growth_is_not(manner, tmp_path):
    assert foreign_mebibytes(manner, tmp_path) == []
