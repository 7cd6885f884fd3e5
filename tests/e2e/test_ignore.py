"""--ignore-file, and the lines that a failing report offers for it."""

import json

import pytest

import stg
from server import HOSTILE, full_run, renamed, saved, stored
from support import RTSCOPE, report_of, run

HEADING = "To accept a finding, add its line to the file of --ignore-file\n"


def finding(**fields):
    return {"kind": "growth", "bytes": 1, **fields}


def report_with(*findings, **fields):
    return {**stored(), "findings": list(findings), **fields}


def gate(folder, report, rules=None):
    """The finished process, and the lines that it offers."""
    flags = [] if rules is None else ["--ignore-file=accepted"]
    if rules is not None:
        (folder / "accepted").write_bytes(rules if isinstance(rules, bytes) else rules.encode())
    done = run(RTSCOPE, "report", "--leak-exitcode=9", "--json=again", *flags,
               saved(folder, report), cwd=folder)
    return done, done.stdout.partition(HEADING)[2]


def left(folder):
    report = json.loads((folder / "again").read_text())
    return [each for process in [report, *report.get("other_processes", [])]
            for each in process["findings"]]


def test_each_offered_line_accepts_its_finding_and_no_other(tmp_path):
    report = full_run()[2]
    done, offered = gate(tmp_path, report)
    assert done.returncode == 9 and len(offered.splitlines()) == len(report["findings"]) >= 3
    for line, accepted in zip(offered.splitlines(), report["findings"]):
        gate(tmp_path, report, line)
        assert left(tmp_path) == [each for each in report["findings"] if each != accepted]
    done, offered = gate(tmp_path, report, offered)
    assert (done.returncode, offered) == (0, "") and "matched nothing" not in done.stdout
    assert HEADING not in run(RTSCOPE, "report", saved(tmp_path, report)).stdout


def test_the_offered_line_is_the_one_that_lasts_longest(tmp_path):
    worker = report_with(finding(kind="threads", subject="an MVar"),
                         finding(holder="thread 9 -> Env.sessions -> Map", location="A.hs:1"))
    _, offered = gate(tmp_path, report_with(
        finding(holder="thread 6 -> Env.sessions -> Map", name="A.open", location="A.hs:1"),
        finding(holder="thread 6 -> IORef -> Map", name="A.remember", location="A.hs:2"),
        finding(name="Main.main3", location="Types.hs:3", file="api/Types.hs"),
        finding(name="Main.main3", location="Types.hs:3", file="web/Types.hs"),
        finding(name="B.put", location="B.hs:4"), finding(name="B.putAll", location="B.hs:40"),
        other_processes=[worker]))
    assert sorted(line.strip() for line in offered.splitlines()) == [
        "growth:A.remember", "growth:B.hs:4", "growth:B.putAll", "growth:Env.sessions",
        "growth:api/Types.hs:3", "growth:web/Types.hs:3", "threads:an MVar"]


def test_a_line_number_is_matched_whole(tmp_path):
    gate(tmp_path, report_with(finding(location="A.hs:12"), finding(location="A.hs:120")),
         "growth:A.hs:12")
    assert [each["location"] for each in left(tmp_path)] == ["A.hs:120"]


def test_hostile_names_are_not_offered(tmp_path):
    report = renamed(stored(), HOSTILE)
    _, offered = gate(tmp_path, report)
    assert offered.split() == [each["kind"] for each in report["findings"]]


RULES = "# accepted\n\ngrowth:Env#3  # for now\nthreads:an MVar\nstack#all\nstack:Old.hs\n"


@pytest.mark.parametrize("text", [
    RULES, RULES.rstrip(), "\ufeff" + RULES, RULES.replace("\n", "\r\n"), RULES.replace("\n", "\r"),
    RULES.replace("\n", " \t\n\t"), RULES.replace(":", " : ")])
def test_the_file_as_people_save_it(tmp_path, text):
    other = report_with(finding(kind="threads", subject="an MVar"), finding(kind="stack"))
    done, _ = gate(tmp_path, report_with(finding(holder="Env#3 -> Map"),
                                         finding(holder="Env#4 -> Map"),
                                         other_processes=[other]), text)
    assert [each["holder"] for each in left(tmp_path)] == ["Env#4 -> Map"]
    assert "Rules that matched nothing\n  accepted:6: stack:Old.hs\n\n" in done.stdout
    assert "accepted:6" in run(RTSCOPE, "report", tmp_path / "again").stdout


@pytest.mark.parametrize("text, cause", [
    ("growth\ngrowht:x\n", 'accepted:2: "growht:x": expected KIND'),
    ("growth: # to do\n", "accepted:1: \"growth:\": the text after the colon is missing"),
    ("growth".encode("utf-16"), "UTF-16"), (b"growth\0:x", "not text"),
    ("#" * (2 << 20), "at most 1 MiB")], ids=range(5))
def test_a_bad_file_is_refused_before_the_program_starts(tmp_path, text, cause):
    done, _ = gate(tmp_path, stored(), text)
    assert done.returncode == 125 and cause in done.stderr
    done = run(RTSCOPE, "run", "--ignore-file=accepted", "touch", "started", cwd=tmp_path)
    assert done.returncode == 125 and cause in done.stderr and not (tmp_path / "started").exists()


def test_the_file_must_exist_and_is_no_output(tmp_path):
    path = saved(tmp_path, stored())
    done = run(RTSCOPE, "report", "--ignore-file=accepted", path, cwd=tmp_path)
    assert done.returncode == 125 and "cannot read accepted: No such file" in done.stderr
    (tmp_path / "accepted").write_text("growth\n")
    for command in ["report", path], ["run", "true"]:
        done = run(RTSCOPE, command[0], "--ignore-file=accepted", "--json=accepted", command[1],
                   cwd=tmp_path)
        assert done.returncode == 125 and (tmp_path / "accepted").read_text() == "growth\n"


def test_both_commands_take_it_in_a_live_run(tmp_path):
    (tmp_path / "accepted").write_text("over-budget\nthreads\n")
    flags = "--ignore-file=accepted", "--max-live=1k", "--ignore=stack:x"
    source = "main = do { let { !xs = build 1000 Nil }; print (length 0 xs); print (length 0 xs) }"
    for done, report in (stg.study(tmp_path, source, *flags, "-A8k"),
                         report_of(tmp_path, *flags, full_run()[2]["target"]["command"][0], 1)):
        assert [each["kind"] for each in report["ignored_findings"]] == ["over-budget"]
        assert "  --ignore=stack:x\n  accepted:2: threads\n" in done.stderr
