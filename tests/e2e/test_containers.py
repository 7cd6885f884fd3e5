"""The containers of real libraries: Control.Reaper, which Warp uses, and a mutable hash table."""

from pathlib import Path

from support import compile_haskell, report_of

SOURCE = Path(__file__).parent / "programs" / "Containers.hs"


def test_a_reapers_list_is_no_leak_before_its_first_sweep(tmp_path):
    _, report = report_of(tmp_path, compile_haskell(SOURCE), "reaper", 2000)
    largest = report["holdings"][0]
    assert "Workload" in largest["path"] and largest["trend"] == "growing"
    assert report["findings"] == []
    assert any("reaper" in note for note in report["notes"])


def test_a_very_large_one_is_an_unsure_finding(tmp_path):
    _, report = report_of(tmp_path, compile_haskell(SOURCE), "reaper", 20000)
    [finding] = report["findings"]
    assert "reaper" in finding["doubt"]


def test_the_keys_and_values_of_a_hash_table_are_one_finding(tmp_path):
    _, report = report_of(tmp_path, compile_haskell(SOURCE), "table")
    [finding] = report["findings"]
    assert finding["kind"] == "growth" and "HashTable" in finding["path"]
    assert finding["count"] > 300_000
