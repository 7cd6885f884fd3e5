"""The containers of real libraries, such as Control.Reaper, which Warp uses."""

import json
import re
from pathlib import Path

import pytest

from support import CASES, compile_haskell, report_of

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


def test_a_path_goes_on_to_what_repeats(tmp_path):
    _, report = report_of(tmp_path, compile_haskell(SOURCE), "broadcast")
    [finding] = report["findings"]
    assert finding["path"][-1].startswith("TCons x ") and "Client" in finding["path"]


def test_each_crowd_of_threads_is_reported_once_and_behind_its_own_variable(tmp_path):
    _, report = report_of(tmp_path, compile_haskell(SOURCE), "watched")
    behind_mvar = {found["subject"]: "MVAR" in found["path"] for found in report["findings"]}
    assert len(report["findings"]) == 2
    assert behind_mvar == {"an MVar": True, "an STM retry": False}


@pytest.mark.rerun("a verdict on one second depends on when the samples fall")
def test_a_buffer_that_doubles_is_a_finding_while_it_is_being_filled(tmp_path):
    """The second run is level for 0.3 s, in which two samples must fall."""
    [finding] = report_of(tmp_path, compile_haskell(SOURCE), "buffer", 40)[1]["findings"]
    assert finding["subject"] == "ARR_WORDS"
    _, report = report_of(tmp_path, "-i0.04", compile_haskell(SOURCE), "buffer", 28)
    assert report["findings"] == []
    assert report["holdings"][0]["bytes"] == finding["bytes"]


def test_a_buffer_is_not_blamed_on_a_line_that_inserts_into_a_map(tmp_path):
    _, report = report_of(tmp_path, "--passive", compile_haskell(SOURCE), "buffer", 40)
    [finding] = report["findings"]
    assert all("broadcast" not in (place["name"] or "") for place in finding["places"])


def test_a_table_is_counted_and_shows_its_keys_only_when_asked(tmp_path):
    program = compile_haskell(CASES / "TextKeys.hs")
    done, report = report_of(tmp_path, "--record", program)
    [finding] = report["findings"]
    assert (finding["collection"], finding["element"]) == ("Map", "Int")
    # Each entry keeps one document, of 33,000 characters in UTF-16.
    assert finding["entries"] == pytest.approx(finding["bytes"] / 66_000, rel=0.02)
    assert "the slices use 0.02" in finding["evidence"]
    assert not re.search(r"title\d", json.dumps(report) + done.stderr)
    [finding] = report_of(tmp_path, "--values", program)[1]["findings"]
    assert re.fullmatch(r'"title\d+"(, "title\d+"){2}', finding["examples"])


def test_a_cache_is_not_charged_with_the_table_that_its_thunks_mention(tmp_path):
    _, report = report_of(tmp_path, compile_haskell(SOURCE.with_name("SmallCache.hs")))
    table, *others = report["holdings"]
    assert table["bytes"] > 70 << 20 and "IORef" not in table["holder"]
    assert all(other["bytes"] < 1 << 20 for other in others if "IORef" in (other["holder"] or ""))
