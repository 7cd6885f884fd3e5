"""rtscope run studies every Haskell process of a tree, and leaves the others as they are."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import time

import pytest

from subjects import (bins, children, finish, guarded, is_free, read_line, saved_report,
                      shell_on_a_terminal, started, status, subject, supervised, until)
from compilers import compilers, relabelled
from support import CASES, ROOT, RTSCOPE, compile_haskell, report_of, run


def everyone(report):
    return [report, *report["other_processes"]]


def names(report):
    return [os.path.basename(each["target"]["command"][0]) for each in everyone(report)]


def loses_blocks():
    """A program of a millisecond with one sure finding, or none with the argument "fixed"."""
    return compile_haskell(CASES / "LostBlocks.hs", ("-O",))


def script(text, *programs):
    return "sh", "-c", text, "sh", *programs


@pytest.mark.parametrize("wrapper", [("timeout", 60), script('"$@"; true')], ids=["timeout", "sh"])
def test_a_leak_in_a_child_is_found(tmp_path, wrapper):
    done, report = report_of(tmp_path, "--leak-exitcode=9", *wrapper, guarded(), "leak")
    assert (done.returncode, done.stdout) == (9, "300000\n")
    assert names(report) == ["Guarded"] and "in Guarded" in done.stderr


def test_no_process_waits_for_the_analysis_of_another(tmp_path):
    """The first analysis cannot end, since its core goes to a pipe that is not being read."""
    os.mkfifo(tmp_path / "core")
    with open(os.open(tmp_path / "core", os.O_RDONLY | os.O_NONBLOCK), "rb") as core:
        command = script('"$1" fixed >&2 && "$1" fixed >&2 && echo ended', loses_blocks())
        with supervised(tmp_path, *command, flags=["--save=core"]) as tool:
            assert read_line(tool.stdout) == "ended" and tool.poll() is None
            os.set_blocking(core.fileno(), True)
            assert core.read().startswith(b"\x7fELF")
            finish(tool)
    assert tool.returncode == 0 and len(names(saved_report(tmp_path))) == 2


def test_the_pid_is_the_programs(tmp_path):
    done, report = report_of(tmp_path, *script('"$1" exit 5 & echo $!; wait $!', subject()))
    assert (done.returncode, report["target"]["pid"]) == (5, int(done.stdout))
    assert report["target"]["ending"] == "exited with 5"


def test_a_daemon_is_studied_to_its_end(tmp_path):
    done, report = report_of(tmp_path, "--leak-exitcode=9", guarded(), "daemon")
    assert (done.returncode, done.stdout) == (9, "300000\n")
    assert bins(report) > 200000 and report["target"]["ending"] == "exited with 0"
    assert len({each["target"]["pid"] for each in everyone(report)}) == 3


def test_a_program_that_is_started_after_the_command_has_ended(tmp_path):
    done, _ = report_of(tmp_path, "--leak-exitcode=9", *script('(sleep 1; "$1") &', loses_blocks()))
    assert done.returncode == 9


def test_an_interrupt_ends_the_wait_and_spares_the_daemon(tmp_path):
    with supervised(tmp_path, *script('exec 3<&0; "$1" idle 100000 <&3 & echo $! >pid', subject()),
                    ready=True) as tool:
        assert "runs on; waiting for it" in read_line(tool.stderr)
        tool.terminate()
        assert tool.wait(timeout=60) == 0 and is_free(int((tmp_path / "pid").read_text()))
        assert finish(tool)[0] == "done\n"
    assert saved_report(tmp_path)["target"]["ending"] == "is still running"


def test_a_leftover_that_is_not_haskell_is_not_waited_for(tmp_path):
    with supervised(tmp_path, *script('sleep 600 & echo $!; "$1" exit 5', subject())) as tool:
        sleeper = int(read_line(tool.stdout))
        assert tool.wait(timeout=60) == 5 and is_free(sleeper)
    assert f"Process {sleeper} was still running" in saved_report(tmp_path)["run_notes"][0]


@pytest.fixture(name="three", scope="module")
def run_of_three(tmp_path_factory):
    """A large program, a small one, and between them one with a finding."""
    folder = tmp_path_factory.mktemp("three")
    command = script('"$1" table 300000 1 & "$2"; "$1" exit 3; wait', subject(), loses_blocks())
    done, report = report_of(folder, "--leak-exitcode=9", "--ignore=growth", "--html=page.html",
                             "-hT", *command)
    return folder, done, report


def test_the_process_with_the_finding_leads_and_the_rest_follow_by_size(three):
    _, done, report = three
    assert done.returncode == 9 and names(report) == ["LostBlocks", "Subject", "Subject"]
    large, small = map(bins, report["other_processes"])
    assert 300000 <= large < 305000 and small == 10000  # its work has a small table of its own
    assert all(other.keys() == report.keys() - {"unused_ignores"}
               for other in report["other_processes"])


def test_every_output_has_the_other_processes(three):
    folder, done, report = three
    for other in report["other_processes"]:
        line = f"process {other['target']['pid']}: "
        assert line in done.stderr and line in (folder / "page.html").read_text()
    profiles = sorted(path.name for path in folder.glob("*.hp"))
    assert re.fullmatch(r"LostBlocks.hp Subject.\d+.hp Subject.hp", " ".join(profiles))
    again = run(RTSCOPE, "report", "--leak-exitcode=9", folder / "report.json")
    assert again.stdout == done.stderr


def test_an_ignored_finding_gives_up_the_lead(three):
    done = run(RTSCOPE, "report", "--ignore=lost-blocks", "--leak-exitcode=9", "--json=-",
               three[0] / "report.json")
    report = json.loads(done.stdout)
    assert done.returncode == 0 and len(everyone(report)) == 3
    assert report["target"]["pid"] == three[2]["other_processes"][0]["target"]["pid"]
    assert bins(report) == bins(three[2]["other_processes"][0])


def test_a_damaged_report_of_another_process_is_refused(three, tmp_path):
    report = json.loads(json.dumps(three[2]))
    del report["other_processes"][1]["findings"]
    (tmp_path / "damaged.json").write_text(json.dumps(report))
    done = run(RTSCOPE, "report", tmp_path / "damaged.json")
    assert done.returncode == 125 and "other_processes[1].findings is missing" in done.stderr


@pytest.mark.parametrize("flags, code", [((), 9), (("--ignore=lost-blocks",), 0)])
def test_the_findings_of_every_process_count(tmp_path, flags, code):
    done, report = report_of(tmp_path, "--leak-exitcode=9", *flags,
                             *script('"$1"; "$1"', loses_blocks()))
    key = "ignored_findings" if flags else "findings"
    assert done.returncode == code and [len(each[key]) for each in everyone(report)] == [1, 1]
    assert done.stderr.count("1. lost-blocks") == (0 if flags else 2)


def test_only_picks_by_name(tmp_path):
    command = script('"$1" exit 3; "$2"', subject(), loses_blocks())
    done, report = report_of(tmp_path, "--only=Subject", "--leak-exitcode=9", *command)
    assert done.returncode == 0 and names(report) == ["Subject"]
    done = run(RTSCOPE, "run", "--only=Subjects", *command)
    assert done.returncode == 125 and "no Haskell program named Subjects" in done.stderr


def test_a_program_that_we_refuse_is_no_all_clear(tmp_path):
    too_old = relabelled(tmp_path, loses_blocks(), compilers()[0], "8.8.4")
    done, _ = report_of(tmp_path, "--leak-exitcode=9",
                        *script('"$1" fixed; "$2" fixed', loses_blocks(), too_old))
    assert done.returncode == 125 and "was not seen" in done.stderr and "too old" in done.stderr


STATUSES = """
import os, signal, subprocess, sys
codes = [subprocess.run(["sh", "-c", f"exit {n % 200}" if n % 10 else "kill -TERM $$"]).returncode
         for n in range(1000)]
assert codes == [n % 200 if n % 10 else -signal.SIGTERM for n in range(1000)]
child = subprocess.Popen(["sh", "-c", "kill -STOP $$; exit 7"])
assert os.WSTOPSIG(os.waitpid(child.pid, os.WUNTRACED)[1]) == signal.SIGSTOP
child.send_signal(signal.SIGCONT)
assert child.wait() == 7
os.execv(sys.argv[1], sys.argv[1:])
"""


def test_a_thousand_children_keep_their_statuses_and_signals(tmp_path):
    done, report = report_of(tmp_path, sys.executable, "-c", STATUSES, subject(), "exit", 5)
    assert done.returncode == 5 and names(report) == ["Subject"], done.stderr


def test_the_calls_of_a_known_executable_are_not_traced(tmp_path):
    """Each stop of a traced call is a context switch, and grep makes dozens before it reads."""
    loop = 'for n in 1 2 3; do grep ^voluntary /proc/self/status; done; "$1" exit 5'
    first, *later = map(int, report_of(tmp_path, *script(loop, subject()))[0].stdout.split()[1::2])
    assert max(later) < first / 4


def test_a_thousand_brief_haskell_programs_are_not_all_studied(tmp_path):
    loop = 'for n in $(seq 1000); do "$1" fixed; done >/dev/null; "$2" leak'
    done, report = report_of(tmp_path, "--leak-exitcode=9",
                             *script(loop, loses_blocks(), guarded()))
    assert done.returncode == 9 and names(report)[0] == "Guarded"
    assert 16 < len(everyone(report)) <= 100 and "went unstudied" in report["run_notes"][0]


def test_a_debugger_can_trace_its_own_children(tmp_path):
    done, _ = report_of(tmp_path, guarded(), "starts", "strace", "-o", "calls.txt", "true")
    assert done.returncode == 0 and "exit_group" in (tmp_path / "calls.txt").read_text()


def test_ctrl_z_and_ctrl_c_reach_a_child(tmp_path):
    with shell_on_a_terminal(tmp_path) as (shell, converse):
        converse(f"'{RTSCOPE}' run --json=report.json sh -c '{subject()} busy 100000; :'\n",
                 "ready")
        [program] = children(children(children(shell)[0])[0])
        for _ in range(3):
            converse("\x1a", "Stopped")
            until(lambda: status(program)["State"][0] in "tT", "the program stops")
            converse("fg\n", "busy")
            until(lambda: status(program)["State"][0] not in "tT", "the program runs again")
            time.sleep(0.1)  # GHC's handler for SIGCONT puts back the one for SIGTSTP
        converse("\x03", "rtscope:")
        until(lambda: not children(shell), "rtscope ends")
    assert saved_report(tmp_path)["samples"][-1]["moment"] == "finished"


def test_a_child_runs_on_while_its_parent_alone_is_stopped(tmp_path):
    with supervised(tmp_path, *script('"$1" signals; :', subject()), ready=True) as tool:
        shell = children(tool.pid)[0]
        os.kill(shell, signal.SIGSTOP)
        time.sleep(0.7)
        os.kill(children(shell)[0], signal.SIGUSR1)
        assert read_line(tool.stdout) == "USR1"
        os.kill(shell, signal.SIGCONT)
        assert finish(tool)[0] == "" and tool.returncode == 0


@pytest.mark.parametrize("command, studied", [
    (("ghc", "-v0", "--make", "Main.hs"), "ghc"),
    (("timeout", 100, "ghc", "-v0", "--make", "Main.hs"), "ghc"),
    (script("ghc -v0 --make Main.hs && ./Main"), "Main")], ids=["alone", "wrapped", "building"])
def test_ghc_is_studied_only_when_the_command_asks_for_it(tmp_path, command, studied):
    (tmp_path / "Main.hs").write_text("main = print 1\n")
    done, report = report_of(tmp_path, *command)
    assert done.returncode == 0 and names(report) == [studied] and report["samples"]


def test_runghc_is_studied_in_ghc(tmp_path):
    (tmp_path / "Main.hs").write_text("main = print 1\n")
    done, report = report_of(tmp_path, "--leak-exitcode=9", "runghc", "Main.hs")
    assert done.stdout == "1\n" and "not seen" not in done.stderr and "ghc" in names(report)


@pytest.fixture(name="shop", scope="module")
def copy_of_the_shop(tmp_path_factory):
    """Its folder, and an environment in which cabal needs no package index."""
    folder = shutil.copytree(ROOT / "tests" / "shop", tmp_path_factory.mktemp("cabal") / "shop")
    (folder / ".cabal").mkdir()
    (folder / ".cabal" / "config").touch()
    return folder, {**os.environ, "CABAL_DIR": str(folder / ".cabal")}


CABAL_FLAGS = ("--offline", "--enable-tests")


@pytest.mark.rerun("the chain lasts for 30 ms, in which a sample must fall")
def test_cabal_test_studies_the_suite_alone(shop):
    """The suite is built in the same run, so the whole toolchain passes by."""
    done, report = report_of(shop[0], "--leak-exitcode=9", "cabal", "test", *CABAL_FLAGS,
                             env=shop[1], timeout=1200)
    assert "1 of 1 test suites" in done.stdout and names(report) == ["spec"]
    [chain] = report["findings"]
    assert done.returncode == 9
    assert (chain["kind"], chain["location"]) == ("thunk-chain", "Metrics.hs:29")


def test_the_mended_suite_passes(shop, tmp_path):
    folder = shutil.copytree(shop[0], tmp_path / "shop")
    run("patch", "-p1", "-i", "fixed.patch", cwd=folder, check=True)
    done, report = report_of(folder, "--leak-exitcode=9", "cabal", "test", *CABAL_FLAGS,
                             env=shop[1], timeout=1200)
    assert (done.returncode, report["findings"], report["growth_judged"]) == (0, [], True)


def is_listening(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


def test_cabal_run_studies_the_server(shop):
    folder, env = shop
    run("cabal", "build", *CABAL_FLAGS, "exe:shop", cwd=folder, env=env, timeout=1200, check=True)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with started(RTSCOPE, "run", "--json=report.json", "--leak-exitcode=9", "cabal", "run",
                 *CABAL_FLAGS, "exe:shop", "--", port, cwd=folder, env=env,
                 stdout=subprocess.DEVNULL) as tool:
        until(lambda: is_listening(port), "the shop listens")
        run(sys.executable, folder / "load", port, 10, check=True)
        os.killpg(tool.pid, signal.SIGINT)
        tool.communicate(timeout=60)
    assert tool.returncode == 9 and names(saved_report(folder)) == ["shop"]


def test_a_launcher_that_runs_no_program_is_no_all_clear(shop):
    done = run(RTSCOPE, "run", "cabal", "--version", env=shop[1])
    assert done.returncode == 125 and "--only=cabal studies" in done.stderr
    _, report = report_of(shop[0], "--only=cabal", "cabal", "--version", env=shop[1])
    assert names(report) == ["cabal"]
