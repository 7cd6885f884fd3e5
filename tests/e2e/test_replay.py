"""Verdicts on recorded runs of real programs, judged again with no process and no clock.
tests/record-runs makes the recordings."""

import copy
import csv
import functools
import json
import lzma
import runpy
from argparse import Namespace

import pytest

from support import CASES, ROOT, RTSCOPE, compile_haskell, report_of, run

SCORING = runpy.run_path(str(ROOT / "tests" / "score-cases"))
with open(CASES / "expected.tsv", newline="") as table:
    ROWS = {row["case"]: row for row in csv.DictReader(table, delimiter="\t")}
# The line to edit is none that the heap shows: a later use, and a call that is missing.
LINE_IS_UNSEEN = {"LateVerdict", "Resubscribe"}
# The first place is a combinator's, and the line to edit is a later place.
LINE_IS_SECOND = {"Backtrack", "Layers"}


@functools.cache
def recordings(name):
    with lzma.open(ROOT / "tests" / "recordings" / f"{name}.jsonl.xz") as lines:
        reports = [json.loads(line) for line in lines]
    return [pytest.param(report, id="-".join([name, *report["target"]["command"]]))
            for report in reports]


def replay(report, folder):
    (folder / "saved.json").write_text(json.dumps(report))
    return report_of(folder, "--replay", "saved.json", command="report")[1]


@pytest.mark.parametrize("saved", recordings("cases") + recordings("loaded"))
def test_case(saved, tmp_path):
    case, mode = saved["target"]["command"]
    report = replay(saved, tmp_path)
    if mode == "fixed":
        assert SCORING["false_alarm"](report) is None
    else:
        assert SCORING["wrong_verdict"](ROWS[case], report["findings"], False) is None


@pytest.mark.parametrize("saved", [
    saved for saved in recordings("cases") + recordings("confined") if "faulty" in saved.id])
def test_advice(saved, tmp_path, request):
    case = saved["target"]["command"][0]
    is_confined = "[confined-" in request.node.name
    options = Namespace(folder=CASES, any_place=is_confined or case in LINE_IS_SECOND)
    findings = replay(saved, tmp_path)["findings"]
    assert SCORING["wrong_verdict"](ROWS[case], findings, False) is None
    for finding in findings:
        if case in LINE_IS_UNSEEN:
            assert finding["cause"] in ROWS[case]["cause"].split("|")
        else:
            assert SCORING["wrong_advice"](ROWS[case], finding, options) is None


@pytest.mark.parametrize("name, case, role, location, inferred, function", [
    ("cases", "BusyNest", "repeats", "BusyNest.hs:20", True, "Main.serve"),
    ("cases", "TellLoop", "repeats", "TellLoop.hs:12", False, "Main.work"),
    ("cases", "DefaultThen", "repeats", "Task.hs:9", True, "instance Applicative Task"),
    ("cases", "RestoredHead", "holds", "RestoredHead.hs:20", False, "Main.converse"),
    ("confined", "LongTimers", "adds", "LongTimers.hs:13", True, "Main.deadline"),
    ("confined", "WideQueue", "adds", "WideQueue.hs:11", True, "Main.produce"),
])
def test_a_place_has_its_role_and_says_if_it_is_inferred(
        name, case, role, location, inferred, function, tmp_path):
    [saved] = [saved.values[0] for saved in recordings(name) if f"-{case}-faulty" in saved.id]
    place = replay(saved, tmp_path)["findings"][0]["places"][0]
    assert (place["role"], place["location"], place["inferred"]) == (role, location, inferred)
    assert place["name"].startswith(function)


@pytest.mark.parametrize("saved", [
    saved for saved in recordings("cases") + recordings("loaded")
    if saved.id.endswith(("-CatchLoop-faulty", "-LazyMVar-faulty", "-SessionMap-faulty"))])
def test_a_leak_that_changes_hands_at_the_end_is_listed_once(saved, tmp_path):
    """These programs have nothing large but their leak."""
    report = replay(saved, tmp_path)
    others = sum(holding["bytes"] for holding in report["holdings"] if not holding["reported"])
    assert others < report["findings"][0]["bytes"] / 10


@pytest.mark.parametrize("saved", recordings("applications"))
def test_a_batch_job_is_told_where_its_memory_goes_and_not_accused(saved, tmp_path):
    report = replay(saved, tmp_path)
    assert report["growth_judged"] and report["findings"] == []
    assert report["holdings"][0]["bytes"] > 1 << 20


@pytest.mark.parametrize("saved", recordings("shop"))
def test_the_shop_has_its_three_leaks(saved, tmp_path):
    report = replay(saved, tmp_path)
    found = {(finding["kind"], finding["cause"], finding["holder"].partition(" -> ")[2])
             for finding in report["findings"]}
    leaks = {
        ("growth", "never-removed", "Env.envSessions -> Store.stByUser -> TVar -> HashMap"),
        ("growth", "slow-consumer", "Env.envBus -> TChan"),
        ("thunk-chain", "lazy-field",
         "Env.envMetrics -> TVar -> Map -> RouteStats.rsSlowest -> thunk")}
    assert report["growth_judged"]
    assert found == (leaks if "faulty" in saved["target"]["command"] else set())


def test_a_recording_of_format_1_gives_what_its_run_gave(tmp_path):
    """It is of the shop, and is never renewed."""
    with lzma.open(ROOT / "tests" / "e2e" / "data" / "recording-1.json.xz") as stored:
        saved = json.load(stored)

    def gist(report):
        return {(finding["kind"], finding["cause"], finding["location"], finding["holder"],
                 *(writer["location"] for writer in finding["written_at"]))
                for finding in report["findings"]}

    assert len(gist(saved)) == 3 and any(finding["written_at"] for finding in saved["findings"])
    again = replay(dict(saved, findings=[]), tmp_path)
    assert gist(again) == gist(saved)
    assert gist(replay(again, tmp_path)) == gist(saved)


def test_a_replay_gives_what_the_run_gave(tmp_path):
    _, live = report_of(tmp_path, "--record", compile_haskell(CASES / "SessionMap.hs"))
    saved = dict(live, findings=[], holdings=[], growth_judged=False)
    again = replay(saved, tmp_path)
    for finding in live["findings"]:
        finding["bytes_per_second"] = pytest.approx(finding["bytes_per_second"], rel=1e-3)
    assert live["findings"] and again["findings"] == live["findings"]
    assert (again["holdings"], again["growth_judged"]) == (live["holdings"], live["growth_judged"])


@pytest.mark.parametrize("damage, cause", [
    (lambda saved: saved.pop("recording"), "give --record"),
    (lambda saved: saved["recording"]["tables"].reverse(), "order of time"),
    (lambda saved: saved["recording"]["tables"][3]["rows"][0].pop("owner"), "owner is missing"),
    (lambda saved: saved["recording"].update(format=3), "a later rtscope"),
    (lambda saved: saved["recording"]["tables"][3]["rows"][0].update(kind="x"), "unknown kind"),
])
def test_a_damaged_recording_is_refused(damage, cause, tmp_path):
    saved = copy.deepcopy(recordings("shop")[0].values[0])
    damage(saved)
    (tmp_path / "saved.json").write_text(json.dumps(saved))
    done = run(RTSCOPE, "report", "--replay", tmp_path / "saved.json")
    assert done.returncode == 125 and cause in done.stderr
