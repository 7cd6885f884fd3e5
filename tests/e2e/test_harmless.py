"""The program behaves as it does without us, whatever it does and whatever happens to us."""

import ctypes
import os
import random
import re
import resource
import select
import signal
import time

import pytest

from subjects import (PATIENCE, children, finish, is_free, members, read_line, saved_report,
                      shell_on_a_terminal, started, status, subject, supervised, threads, until,
                      with_faults)
from support import RTSCOPE, report_of, run

BOTH_RUNTIMES = pytest.mark.parametrize("threaded", [True, False], ids=["threaded", "plain"])
# Whether it is threaded, further flags for GHC, the runtime's options, and a share of the kills.
EVERY_WAY = pytest.mark.parametrize("threaded, flags, options, share", [
    (True, (), ("+RTS", "-N2"), 1), (False, (), (), 1),
    (True, (), ("+RTS", "-N2", "-xn"), 0.4), (True, ("-prof", "-fprof-auto"), (), 0.4),
], ids=["threaded", "plain", "nonmoving", "prof"])
DEATHS = (signal.SIGKILL, signal.SIGKILL, signal.SIGSEGV, signal.SIGINT)
# Flags that keep rtscope in its most delicate states for most of the time.
HABITS = (("-i0.001",), ("-i0.001",), ("-i0.001", "--passive"), ("-i0",), ())
PR_SET_CHILD_SUBREAPER = 36


def no_cores():
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


def is_delicate(pid):
    """Whether a thread is stopped by the tracer just now."""
    return any(thread["State"][0] == "t" for thread in threads(pid))


def wait_for_a_moment(chance, pid):
    """A random moment, or more often the first after it at which the program is in our hands."""
    time.sleep(chance.uniform(0, 0.06))
    deadline = time.monotonic() + chance.choice((0, 0.05, 0.05))
    while time.monotonic() < deadline and not is_delicate(pid):
        pass


@pytest.fixture(name="orphans")
def adopt_orphans():
    """Makes us the parent of whatever a killed rtscope leaves, so that we see how it ends."""
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    yield
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 0, 0, 0, 0)


def undisturbed(threaded):
    return run(subject(threaded), "checked", input="").stdout.removeprefix("ready\n")


@EVERY_WAY
def test_kills_of_attach(tmp_path, threaded, flags, options, share):
    chance = random.Random(threaded)
    with started(subject(threaded, *flags), "checked", *options, ready=True) as process:
        for _ in range(int(60 * share)):
            with started(RTSCOPE, "attach", "--duration=600", *chance.choice(HABITS), process.pid,
                         cwd=tmp_path, preexec_fn=no_cores) as tool:
                until(lambda: status(process.pid)["TracerPid"] != "0", "it is traced")
                wait_for_a_moment(chance, process.pid)
                tool.send_signal(chance.choice(DEATHS))
                finish(tool)
            assert process.poll() is None
            until(lambda: is_free(process.pid) and members(process.pid) == [process.pid],
                  "nothing is left behind")
        assert finish(process) == (undisturbed(threaded), "") and process.returncode == 0


@EVERY_WAY
@pytest.mark.usefixtures("orphans")
def test_kills_of_run(tmp_path, threaded, flags, options, share):
    """SIGINT is not among the deaths: `run` passes it on to the program."""
    chance = random.Random(threaded)
    expected = "ready\n" + undisturbed(threaded)
    for _ in range(int(40 * share)):
        with supervised(tmp_path, subject(threaded, *flags), "checked", *options,
                        flags=chance.choice(HABITS), preexec_fn=no_cores) as tool:
            program = until(lambda: children(tool.pid), "the program is started")[0]
            if chance.random() < 0.8:
                time.sleep(chance.uniform(0, 0.2))
                wait_for_a_moment(chance, program)
            if chance.random() < 0.25:  # as it exits
                tool.stdin.write(b"\n")
                time.sleep(chance.uniform(0, 0.03))
            tool.send_signal(chance.choice(DEATHS[:-1]))
            output, errors = finish(tool)
            assert output == expected
            # A runtime's complaint starts with the program's name. Our own report, which is there
            # if the run ended before the kill, has that name only inside a line.
            assert not re.search(r"^Subject:", errors, re.MULTILINE)
            for orphan in members(tool.pid):
                _, code = os.waitpid(orphan, 0)
                assert code == 0 or orphan != program
            assert members(tool.pid) == []


@BOTH_RUNTIMES
@pytest.mark.parametrize("mode", [("checked",), ("idle", 100000)], ids=["at-a-gc", "in-a-call"])
def test_death_at_each_step_of_a_sample(tmp_path, threaded, mode):
    with started(subject(threaded), *mode, ready=True) as process:
        masks = {thread["Pid"]: thread["SigBlk"] for thread in threads(process.pid)}
        duration = 0.5 if mode[0] == "idle" else 600
        for step in range(1, 29):
            done = run(RTSCOPE, "attach", f"--duration={duration}", "-i0.001", process.pid,
                       cwd=tmp_path, env=with_faults(die_at=step))
            if step > 2 and mode[0] == "idle" and done.returncode == 0:
                break  # once each sleeping thread is traced, a sample takes no more steps
            assert done.returncode == -signal.SIGKILL, done.stderr
            until(lambda: is_free(process.pid) and members(process.pid) == [process.pid],
                  f"nothing is left behind by step {step}")
        if mode[0] == "idle":
            until(lambda: masks.items() <= {thread["Pid"]: thread["SigBlk"]
                                            for thread in threads(process.pid)}.items(),
                  "each thread has its signal mask back")
        expected = "done\n" if mode[0] == "idle" else undisturbed(threaded)
        assert finish(process) == (expected, "") and process.returncode == 0


@pytest.mark.parametrize("threaded, mode", [
    (True, "fork"), (False, "fork"), (True, "children"), (False, "children"),
    (True, "capabilities"), (True, "epoll")])
def test_the_output_is_unchanged(tmp_path, threaded, mode):
    alone = run(subject(threaded), mode, check=True)
    done, report = report_of(tmp_path, "-i0.005", subject(threaded), mode)
    assert (done.returncode, done.stdout) == (0, alone.stdout)
    assert report["peak"]["invalid_closures"] == 0 and report["blocks"]["lost"] == 0


def test_the_program_inherits_what_we_did(tmp_path):
    def unusual():
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR2])
        resource.setrlimit(resource.RLIMIT_NOFILE, (200, 400))

    program = subject(threaded=False)
    alone = run(program, "status", preexec_fn=unusual, cwd=tmp_path, check=True)
    done, _ = report_of(tmp_path, "-hT", program, "status", preexec_fn=unusual)
    assert done.stdout == alone.stdout


def test_stdin_is_the_programs(tmp_path):
    text = "".join(f"line {n}\n" for n in range(100000))
    assert report_of(tmp_path, "-i0.005", subject(), "cat", input=text)[0].stdout == text


def test_we_do_not_keep_its_output_open(tmp_path):
    with supervised(tmp_path, "sh", "-c", 'exec "$0" idle 100000 >/dev/null', subject()) as tool:
        assert select.select([tool.stdout], [], [], PATIENCE)[0] and tool.stdout.read() == b""
        assert tool.poll() is None


@BOTH_RUNTIMES
def test_each_signal_arrives_once_however_it_is_sent(tmp_path, threaded):
    with supervised(tmp_path, subject(threaded), "signals", ready=True) as tool:
        program = children(tool.pid)[0]
        for send, pid in (os.kill, tool.pid), (os.killpg, tool.pid), (os.kill, program):
            for name in "INT", "TERM", "USR1", "URG":
                send(pid, getattr(signal, f"SIG{name}"))
                assert read_line(tool.stdout) == name
            time.sleep(0.6)  # a second copy would come in this time
        assert finish(tool)[0] == "" and tool.returncode == 0


def test_stopping_and_continuing_the_program_alone(tmp_path):
    with supervised(tmp_path, subject(), "idle", 100000, ready=True) as tool:
        program = children(tool.pid)[0]
        os.kill(program, signal.SIGSTOP)
        until(lambda: status(tool.pid)["State"][0] == "T", "rtscope stops with the program")
        os.kill(program, signal.SIGCONT)
        assert finish(tool)[0] == "done\n" and tool.returncode == 0


@BOTH_RUNTIMES
def test_ctrl_z_fg_and_ctrl_c_on_a_terminal(tmp_path, threaded):
    with shell_on_a_terminal(tmp_path) as (shell, converse):
        converse(f"'{RTSCOPE}' run --json=report.json '{subject(threaded)}' busy 100000\n", "ready")
        [tool] = children(shell)
        program = children(tool)[0]
        for _ in range(3):
            converse("\x1a", "Stopped")
            assert all(thread["State"][0] in "tT" for thread in threads(program))
            converse("fg\n", "busy")
            until(lambda: status(program)["State"][0] not in "tT", "the program runs again")
            time.sleep(0.1)  # GHC's handler for SIGCONT puts back the one for SIGTSTP
        converse("\x03", "rtscope:")
        until(lambda: not children(shell), "rtscope ends")
        converse("echo status=$?\n", "status=130")
    # A second SIGINT would have ended the program before its last GC.
    assert saved_report(tmp_path)["samples"][-1]["moment"] == "finished"
