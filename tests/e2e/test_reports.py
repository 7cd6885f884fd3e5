"""The text report, exit codes, output files that fail, and `rtscope report`."""

import contextlib
import fcntl
import json
import os
import pty
import re
import resource
import struct
import subprocess
import termios

import pytest

from server import HOSTILE, SOURCE, STORED, full_run, renamed, saved, server, stored
from support import CASES, ROOT, RTSCOPE, compile_haskell, report_of, run

OUTPUTS = ["--json", "--html", "--folded", "--thunk-graph", "--leak-report"]
COLOUR = re.compile(r"\x1b\[[0-9;]*m")


def on_terminal(*command, columns=100, **environment):
    """What a command writes to its controlling terminal."""
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 40, columns, 0, 0))
    usual = {name: value for name, value in os.environ.items() if name != "NO_COLOR"}
    output = b""
    with subprocess.Popen(["timeout", "--foreground", "120", *map(str, command)], stdin=theirs,
                          stdout=theirs, stderr=theirs, start_new_session=True,
                          preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
                          env={**usual, "TERM": "xterm", **environment}):
        os.close(theirs)
        with contextlib.suppress(OSError):  # EIO: the other end has closed
            while chunk := os.read(ours, 4096):
                output += chunk
    os.close(ours)
    return output.decode().replace("\r\n", "\n")


def kinds(report, key="findings"):
    return sorted(finding["kind"] for finding in report[key])


@pytest.mark.rerun("the findings of a run of two seconds depend on when its samples fall")
def test_the_text_leads_with_the_verdict_and_fits_a_screen(tmp_path):
    done, report = report_of(tmp_path, server(), 60)
    lines = done.stderr.splitlines()
    assert kinds(report) == ["growth", "lost-blocks", "thunk-chain"]
    assert lines[0] == "rtscope: 3 findings in Server"
    assert len(lines) <= 32 and max(map(len, lines)) <= 100
    assert done.stderr.count("\n   cure ") == 3
    line = next(i for i, text in enumerate(SOURCE.read_text().splitlines(), 1) if "(+ 1)" in text)
    assert f"/Server.hs:{line}," in done.stderr
    assert f"{report['leftovers']['stable_pointers']} stable pointers not freed" in done.stderr
    assert "\x1b" not in done.stderr and "rtscope" not in done.stdout


def test_with_no_location_it_names_the_compiler_flag(tmp_path):
    done, report = report_of(tmp_path, compile_haskell(SOURCE, ("-O",)), 60)
    assert "thunk-chain" in kinds(report)
    assert not any(finding["location"] for finding in report["findings"])
    assert re.search(r"where .*-g1", done.stderr)


def test_colour_is_only_for_a_terminal_that_wants_it():
    command = RTSCOPE, "report", STORED
    plain, coloured = run(*command).stdout, on_terminal(*command)
    assert "\x1b" not in plain and coloured != plain and COLOUR.sub("", coloured) == plain
    assert on_terminal(*command, NO_COLOR="1") == plain
    assert on_terminal(*command, TERM="dumb") == plain
    assert on_terminal(*command, NO_COLOR="") == coloured


def test_findings_wrap_to_a_narrow_terminal(tmp_path):
    path = saved(tmp_path, {**stored(), "requested": {}})
    text = on_terminal(RTSCOPE, "report", path, columns=80, NO_COLOR="1")
    assert "thunk-chain" in text and max(map(len, text.splitlines())) <= 80


def test_progress_shows_on_a_terminal_and_is_erased():
    command = RTSCOPE, "run", server(), 3, "+RTS", "-A128m"
    shown = on_terminal(*command)
    assert "[rtscope: marking, " in shown
    assert "\x1b[K" in shown[shown.rindex("[rtscope: "):shown.index(" finding")]
    assert "[rtscope: " not in run(*command).stderr


@pytest.mark.parametrize("flags, mode, status", [
    ([], "faulty", 0),
    (["--leak-exitcode=42"], "faulty", 42),
    (["--leak-exitcode=42"], "fixed", 0),
    (["--leak-exitcode=42", "--ignore=lost-blocks"], "faulty", 0),
    (["--leak-exitcode=42", "--ignore=growth"], "faulty", 42),
])
def test_leak_exitcode(flags, mode, status):
    done = run(RTSCOPE, "run", *flags, compile_haskell(CASES / "LostBlocks.hs"), mode)
    assert done.returncode == status, done.stderr


def test_a_corrupt_heap_counts_as_a_finding(tmp_path):
    sanity = {"checked": True, "fault_count": 1, "faults": ["a wild pointer"]}
    path = saved(tmp_path, {**stored(), "findings": [], "sanity": sanity})
    done = run(RTSCOPE, "report", "--sanity", "--leak-exitcode=42", path)
    assert done.returncode == 42 and "the heap is corrupt" in done.stdout.splitlines()[0]
    assert "a wild pointer" in done.stdout


def test_without_a_finding_the_status_is_the_programs_own():
    done = run(RTSCOPE, "run", "--leak-exitcode=42", server())  # it fails without an argument
    assert done.returncode == 1 and "exited with 1" in done.stderr


def test_ignore_accepts_what_it_names_and_keeps_a_record(tmp_path):
    done, report = report_of(tmp_path, "--leak-exitcode=9", "--ignore=thunk-chain:Server.hs",
                             "--ignore=growth:Elsewhere.hs", STORED, command="report")
    assert done.returncode == 9 and "(1 ignored)" in done.stdout
    assert "thunk-chain" not in done.stdout and "growth" in kinds(report)
    [ignored] = report["ignored_findings"]
    assert ignored["ignored_by"] == "thunk-chain:Server.hs"
    misspelt = run(RTSCOPE, "report", "--ignore=thunks", STORED)
    assert misspelt.returncode == 125 and "thunk-chain" in misspelt.stderr


@pytest.mark.parametrize("flag", [f"{flag}=absent/file" for flag in OUTPUTS] + ["-hT"])
def test_an_unwritable_output_is_reported_before_the_program_starts(tmp_path, flag):
    (tmp_path / "Server.hp").mkdir()
    done = run(RTSCOPE, "run", flag, server(), 1, cwd=tmp_path)
    assert (done.returncode, done.stdout) == (125, "")
    assert re.fullmatch(r"rtscope: cannot write (absent/file: No such.*|Server.hp: Is a.*)\n",
                        done.stderr)


@pytest.mark.parametrize("flag", OUTPUTS)
def test_a_full_disk_is_an_error(flag):
    done = run(RTSCOPE, "run", f"{flag}=/dev/full", server(), 1)
    assert done.returncode == 125 and len(done.stdout.splitlines()) == 2
    assert "cannot write /dev/full: No space left on device" in done.stderr


def test_a_file_that_runs_out_of_room_is_not_left_short(tmp_path):
    done = run(RTSCOPE, "report", "--html=page.html", STORED, cwd=tmp_path,
               preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000)))
    assert done.returncode == 125 and "cannot write page.html: File too large" in done.stderr
    assert not list(tmp_path.iterdir())


def test_a_saved_report_renders_as_the_run_did(tmp_path):
    folder, first, _ = full_run()
    names = {"--json": "report.json", "--html": "report.html", "--folded": "stacks",
             "--thunk-graph": "thunks.dot"}
    again = run(RTSCOPE, "report", *(f"{flag}={name}" for flag, name in names.items()),
                folder / "report.json", cwd=tmp_path)
    assert again.stdout == first.stderr
    for name in names.values():
        assert (tmp_path / name).read_bytes() == (folder / name).read_bytes(), name


@pytest.mark.parametrize("change", [
    lambda text: text.replace(b"\n", b"\r\n"),
    lambda text: b"\xef\xbb\xbf" + text,
    lambda text: text.replace(b"\n  ", b"\n\t").rstrip(),
], ids=["crlf", "bom", "tabs"])
def test_an_editor_changes_nothing(tmp_path, change):
    (tmp_path / "edited.json").write_bytes(change(STORED.read_bytes()))
    done, report = report_of(tmp_path, "edited.json", command="report")
    assert report == stored() and done.stdout == run(RTSCOPE, "report", STORED).stdout


@pytest.mark.parametrize("change, cause", [
    (lambda text: "", "the file is empty"),
    (lambda text: text[:len(text) // 2], "not valid JSON at line"),
    (lambda text: "[]", "not a report"),
    (lambda text: text.replace('"format": 1', '"format": 2'), "use a newer rtscope"),
    (lambda text: text.replace('"findings"', '"other"'), "findings is missing"),
], ids=["empty", "cut", "other", "newer", "incomplete"])
def test_a_damaged_report_is_refused_with_the_cause(tmp_path, change, cause):
    (tmp_path / "bad.json").write_text(change(STORED.read_text()))
    done = run(RTSCOPE, "report", "bad.json", cwd=tmp_path)
    assert (done.returncode, done.stdout) == (125, "") and cause in done.stderr


def test_a_report_of_format_1_opens_whole(tmp_path):
    """The stored file is what release 0.1.0 wrote: never regenerate it."""
    old = stored()
    _, again = report_of(tmp_path, "--leak-report=text", STORED, command="report")
    assert again == old
    text = " ".join((tmp_path / "text").read_text().split())
    wanted = [old["blocks"]["lost_groups"][0]["descriptor"],
              f"{old['leftovers']['stable_pointers']} stable pointers",
              ", ".join(old["peak"]["retainers"][0]["set"]),
              f"{old['megablock_use']['peak_megablocks']} megablocks",
              *(row["indirectee"] for row in old["blackholes"]["indirectees"][:3])]
    for finding in old["findings"]:
        wanted += [finding["kind"], f"{finding['count']:,}", finding["location"] or ""]
        wanted += finding["path"] if finding["kind"] != "lost-blocks" else []
    assert [part for part in wanted if part not in text] == []


def fields(value, prefix=""):
    """The dotted name of each field in a report."""
    if isinstance(value, list):
        return set().union(*(fields(item, prefix) for item in value))
    if not isinstance(value, dict) or prefix.endswith(".map.blocks"):
        return set()
    return set().union(*({f"{prefix}.{key}"} | fields(item, f"{prefix}.{key}")
                         for key, item in value.items()))


def test_every_json_field_is_documented_and_none_is_dropped():
    now, before = fields(full_run()[2]), fields(stored())
    documented = set(re.findall(r"`(\w+)`", (ROOT / "docs" / "reports.md").read_text()))
    assert {name.rpartition(".")[2] for name in now | before} - documented == set()
    may_be_empty = (".blackholes.indirectees.", ".megablock_use.keepers.")
    assert [name for name in before - now if not name.startswith(may_be_empty)] == []


def test_a_hostile_program_name_stays_text(tmp_path):
    program = tmp_path / HOSTILE.replace("/", "")
    program.symlink_to(server())
    done, report = report_of(tmp_path, "--values", program, 2, HOSTILE, os.fsdecode(b"\xff"))
    assert report["target"]["command"] == [str(program), "2", HOSTILE, "\\xff"]
    assert "\\x1b[2J\\x0a\\u009b\\u202e" in done.stderr
    assert done.stderr.replace("\n", "").isprintable()


def test_hostile_names_stay_text_on_a_terminal_and_in_json(tmp_path):
    hostile = renamed(stored(), HOSTILE)
    shown = on_terminal(RTSCOPE, "report", f"--json={tmp_path}/again", saved(tmp_path, hostile))
    assert "\\x1b[2J" in shown and COLOUR.sub("", shown).replace("\n", "").isprintable()
    assert json.loads((tmp_path / "again").read_text()) == hostile
