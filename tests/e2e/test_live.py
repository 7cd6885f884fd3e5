"""The outputs of a run that has not ended: files, SIGUSR1 and the summary on a terminal."""

import json
import os
import pty
import re
import select
import signal
import subprocess
import termios

import stg
from server import server
from subjects import (PATIENCE, finish, is_free, read_line, saved_report, started, status, subject,
                      supervised, until)
from support import RTSCOPE, run

FILES = ("--html=report.html", "--leak-report=report.txt")


def report_when(folder, condition):
    """Each look must find a whole report, however the writes fall."""
    def look():
        report = saved_report(folder) if (folder / "report.json").exists() else None
        return report if report and condition(report) else None
    return until(look, "the report is renewed")


def await_samples(profile, count):
    until(lambda: profile.exists() and profile.read_text().count("END_SAMPLE") > count,
          "there are samples")


def test_files_are_renewed_and_outlast_a_kill(tmp_path):
    with supervised(tmp_path, subject(), "idle", 10000, flags=("--report-every=0.05", *FILES),
                    ready=True) as tool:
        first = report_when(tmp_path, lambda report: report["samples"])
        report_when(tmp_path, lambda report: report["target"]["seconds"]
                    > first["target"]["seconds"] + 0.1)
        os.killpg(tool.pid, signal.SIGKILL)
        tool.wait()
    report = saved_report(tmp_path)
    assert report["unfinished"] and report["target"]["ending"] == "is still running"
    again = run(RTSCOPE, "report", tmp_path / "report.json").stdout
    for text in (tmp_path / "report.txt").read_text(), again:
        assert "unfinished" in text.splitlines()[0]
    assert "this report is unfinished" in (tmp_path / "report.html").read_text()


def test_a_new_finding_is_written_at_once_and_the_end_is_finished(tmp_path):
    with supervised(tmp_path, server(), 4000, flags=("--report-every=9999",)) as tool:
        first = report_when(tmp_path, lambda report: "lost-blocks" in stg.kinds(report))
        assert first["unfinished"]
        report_when(tmp_path, lambda report: "thunk-chain" in stg.kinds(report))
        tool.terminate()
        assert "unfinished:" not in finish(tool)[1]
    assert not saved_report(tmp_path)["unfinished"]


def test_a_stream_and_a_zero_interval_get_only_the_last_report(tmp_path):
    done = run(RTSCOPE, "run", "--report-every=0.01", "--json=/dev/stderr", *FILES, server(), 12,
               cwd=tmp_path)
    assert not json.loads(done.stderr)["unfinished"]
    with supervised(tmp_path, server(), 4000, flags=("--report-every=0", "-hT")) as tool:
        await_samples(tmp_path / "Server.hp", 6)
        os.killpg(tool.pid, signal.SIGKILL)
    assert not (tmp_path / "report.json").exists()


def test_a_live_report_has_the_finished_and_the_running_processes(tmp_path):
    script = f"{server()} 3 >/dev/null; {subject()} idle 10000; true"
    with supervised(tmp_path, "sh", "-c", script, flags=("--report-every=0.05",),
                    ready=True) as tool:
        report = report_when(tmp_path, lambda report: any(
            other["samples"] for other in report["other_processes"]))
        assert report["unfinished"] and report["target"]["ending"] == "exited with 0"
        assert [other["target"]["ending"] for other in report["other_processes"]] == [
            "is still running"]
        finish(tool)
    report = saved_report(tmp_path)
    assert [each["unfinished"] for each in (report, *report["other_processes"])] == [False, False]


def test_a_file_that_cannot_be_renewed_is_told_once_and_harms_nothing(tmp_path):
    (tmp_path / "gone").mkdir()
    flags = ("--report-every=0.02", "--html=gone/report.html")
    with supervised(tmp_path, subject(), "idle", 10, flags=flags, ready=True) as tool:
        (tmp_path / "gone").rename(tmp_path / "moved")
        until(lambda: subprocess.run(["rm", "-rf", tmp_path / "moved"]).returncode == 0, "removal")
        assert "cannot write gone/report.html" in read_line(tool.stderr)
        seconds = report_when(tmp_path, bool)["target"]["seconds"]
        report_when(tmp_path, lambda report: report["target"]["seconds"] > seconds + 0.1)
        output, errors = finish(tool)
    assert output == "done\n" and "goes on" not in errors and tool.returncode == 125


def test_attach_without_a_limit_reports_on_sigusr1_until_it_is_interrupted(tmp_path):
    with started(subject(), "idle", 10000, ready=True) as process:
        with started(RTSCOPE, "attach", "--duration=0", "--report-every=0", "--json=report.json",
                     "-hT", process.pid, cwd=tmp_path) as tool:
            await_samples(tmp_path / "Subject.hp", 3)
            tool.send_signal(signal.SIGUSR1)
            assert "unfinished" in read_line(tool.stderr)
            assert saved_report(tmp_path)["unfinished"]
            assert status(process.pid)["TracerPid"] != "0"
            tool.send_signal(signal.SIGINT)
            assert "\x1b" not in finish(tool)[1] and tool.returncode == 0
        assert not saved_report(tmp_path)["unfinished"] and is_free(process.pid)
        assert finish(process)[0] == "done\n"


def test_attach_keeps_a_summary_on_a_terminal_and_erases_it():
    with started(subject(), "idle", 100_000, ready=True) as process:
        pid, terminal = pty.fork()
        if pid == 0:
            os.execve(RTSCOPE, [RTSCOPE, "attach", "--duration=0", str(process.pid)],
                      {"TERM": "xterm", "NO_COLOR": "1"})
        modes = termios.tcgetattr(terminal)
        modes[3] |= termios.NOFLSH  # or Ctrl-C would discard what we have yet to read
        termios.tcsetattr(terminal, termios.TCSANOW, modes)
        seen = b""

        def read_until(awaited):
            nonlocal seen
            while not re.search(awaited, seen, re.S):
                assert select.select([terminal], [], [], PATIENCE)[0], seen
                seen += os.read(terminal, 4096)

        try:
            read_until(rb"7\.\d MiB live, .* 7\.6 MiB  steady ")
            os.write(terminal, b"\x03")
            read_until(rb"Blocks: ")
        finally:
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)
            os.close(terminal)
    parts = re.split(rb"\r\x1b\[(\d+)A\x1b\[J", seen)
    assert [drawn.count(b"\n") for drawn in parts[:-1:2]] == [int(up) for up in parts[1::2]]
    assert len(parts) > 3 and b"unfinished" not in parts[-1] and b"Blocks: " in parts[-1]


def test_stgrun_renews_its_files_while_it_sleeps(tmp_path):
    with stg.running(tmp_path, stg.SERVER, "--json=report.json", "--report-every=0.05"):
        first = report_when(tmp_path, lambda report: report["peak"]["live_bytes"] > 1_000_000)
        report_when(tmp_path, lambda report: report["target"]["seconds"]
                    > first["target"]["seconds"] + 0.1)
    assert saved_report(tmp_path)["unfinished"]
