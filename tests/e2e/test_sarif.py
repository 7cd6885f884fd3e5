"""--sarif. Set RTSCOPE_SARIF_SCHEMA to the file that OASIS publishes, and put check-jsonschema on
PATH, to have each log checked against that too."""

import json
import os
import re
from urllib.parse import unquote

import stg
from server import HOSTILE, SOURCE, full_run, renamed, saved, stored
from support import ROOT, RTSCOPE, run


def check_location(location):
    physical = location["physicalLocation"]
    region = physical["region"]
    assert re.fullmatch(r"([\w.~-]|%[0-9A-F]{2})([\w./~-]|%[0-9A-F]{2})*",
                        physical["artifactLocation"]["uri"], re.ASCII)
    assert 1 <= region["startLine"] == region["endLine"]
    assert 1 <= region["startColumn"] <= region["endColumn"]


def checked(path):
    """The one run of a log that has all that GitHub requires, within its limits."""
    if "RTSCOPE_SARIF_SCHEMA" in os.environ:
        done = run("check-jsonschema", "--schemafile", os.environ["RTSCOPE_SARIF_SCHEMA"], path)
        assert done.returncode == 0, done.stdout
    log = json.loads(path.read_text())
    [one] = log["runs"]
    assert log["version"] == "2.1.0" and log["$schema"] and one["tool"]["driver"]["name"]
    rules = {rule["id"]: rule for rule in one["tool"]["driver"]["rules"]}
    for rule in rules.values():
        assert all(0 < len(rule[key]["text"]) <= 1024
                   for key in ("shortDescription", "fullDescription", "help"))
    assert len(one["results"]) <= 5000 and len(set(fingerprints(one))) == len(one["results"])
    for result in one["results"]:
        related = result.get("relatedLocations", [])
        assert result["ruleId"] in rules and len(result["locations"]) == 1
        assert re.findall(r"\]\((.*?)\)", result["message"]["text"]) == [
            str(location["id"]) for location in related]
        for location in result["locations"] + related:
            check_location(location)
    return one


def fingerprints(one):
    return [result["partialFingerprints"]["primaryLocationLineHash"] for result in one["results"]]


def sarif_of(folder, report, *flags):
    done = run(RTSCOPE, "report", "--sarif=log", *flags, saved(folder, report), cwd=folder)
    assert done.returncode == 0, done.stderr
    return checked(folder / "log")


def line_of(location):
    physical = location["physicalLocation"]
    return unquote(physical["artifactLocation"]["uri"]), physical["region"]["startLine"]


def place(role, file, line, source="x", **more):
    name = (file or "Library.hs").rpartition("/")[2]
    return {"role": role, "file": file, "location": f"{name}:{line}", "source": source, **more}


def growth(*places, **fields):
    return {"kind": "growth", "bytes": 1, **places[0], "places": places, **fields}


def test_a_finding_is_on_its_line_with_its_cure(tmp_path):
    results = {each["ruleId"]: each for each in sarif_of(tmp_path, full_run()[2])["results"]}
    assert sorted(results) == ["growth", "lost-blocks", "thunk-chain"]
    file, line = line_of(results["thunk-chain"]["locations"][0])
    assert SOURCE.match(file) and "(+ 1)" in SOURCE.read_text().splitlines()[line - 1]
    assert not (ROOT / ".git").exists() or (ROOT / file) == SOURCE
    assert "modifyIORef'" in results["thunk-chain"]["message"]["text"]
    assert [each["ruleId"] for each in sarif_of(
        tmp_path, full_run()[2], "--ignore=growth", "--ignore=thunk-chain")["results"]] == [
            "lost-blocks"]


def test_a_live_run_writes_it_with_no_other_output(tmp_path):
    stg.stgrun(tmp_path, "lazy-thunk.stg", "--sarif=log")
    [result] = checked(tmp_path / "log")["results"]
    assert result["ruleId"] == "thunk-chain"
    assert line_of(result["locations"][0])[0].endswith("lazy-thunk.stg")


def test_the_project_s_line_comes_first_and_the_others_are_linked(tmp_path):
    finding = growth(place("repeats", None, 7), place("adds", "my app/Caché.hs", 12, "  put é"),
                     place("holds", "app/Main.hs", 3), doubt="it is early")
    [result] = sarif_of(tmp_path, {**stored(), "findings": [finding]})["results"]
    assert line_of(result["locations"][0]) == ("my app/Caché.hs", 12)
    assert result["locations"][0]["physicalLocation"]["region"]["endColumn"] == 8
    assert list(map(line_of, result["relatedLocations"])) == [("Library.hs", 7), ("app/Main.hs", 3)]
    assert result["level"] == "warning" and "it is early" in result["message"]["text"]


def test_a_fingerprint_survives_moved_lines_and_other_runs(tmp_path):
    def of(*findings):
        return fingerprints(sarif_of(tmp_path, {**stored(), "findings": list(findings)}))

    first = of(growth(place("adds", "a/T.hs", 12, "put k v", name="T.go1"), holder="thread 4"))
    assert first == ["46f4e8ce986c5625:1"]  # a change would reopen every user's alerts
    assert first == of(growth(place("adds", "a/T.hs", 40, "    put k v", name="T.go3"),
                              holder="thread 9", bytes=99))
    assert first != of(growth(place("adds", "b/T.hs", 12, "put k v")))
    assert first != of(growth(place("adds", "a/T.hs", 12, "put k w")))
    assert len(of(*(growth(place("adds", "a/T.hs", line)) for line in (1, 2)))) == 2


def test_every_process_counts_and_each_finding_once(tmp_path):
    def process(pid, *lines, **fields):
        return {**stored(), "target": {**stored()["target"], "pid": pid}, **fields,
                "findings": [growth(place("adds", "A.hs", line, str(line))) for line in lines]}

    sanity = {"fault_count": 2, "faults": ["a wild pointer"]}
    one = sarif_of(tmp_path, process(1, 5, other_processes=[process(2, 5, 6, sanity=sanity)]))
    assert sorted((each["ruleId"], line_of(each["locations"][0])[1]) for each in one["results"]
                  ) == [("corrupt-heap", 1), ("growth", 5), ("growth", 6)]
    assert len(sarif_of(tmp_path, process(1, *range(1, 5100)))["results"]) == 5000


def test_a_run_that_was_not_judged_is_no_success(tmp_path):
    for judged in True, False:
        one = sarif_of(tmp_path, {**stored(), "findings": [], "growth_judged": judged})
        assert one["results"] == [] and one["invocations"][0]["executionSuccessful"] == judged


def test_names_stay_text(tmp_path):
    one = sarif_of(tmp_path, renamed(full_run()[2], HOSTILE + "[x](http://x){0}:1"))
    for result in one["results"]:
        text = result["message"]["text"]
        assert text.replace("\n", "").isprintable() and "{" not in text.replace("{{", "")
