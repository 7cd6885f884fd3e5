"""No system call of the program changes, and none is added that a filter could punish."""

import ctypes
import errno
import os
import select
import signal
import time

import pytest

from subjects import (PATIENCE, SOURCE, bins, calls_object, children, finish, guarded, saved_report,
                      started, subject, supervised, until)
from support import RTSCOPE, compile_haskell, report_of, run

WHOLE = [1000000] * 6
BOTH_WAYS = pytest.mark.parametrize("flags", [(), ("--passive",)], ids=["active", "passive"])


def printed(values):
    return f"{values}\n".replace(" ", "")


@BOTH_WAYS
@pytest.mark.parametrize("load", ["idle", "busy"])
def test_blocking_calls_are_not_cut_short(tmp_path, load, flags):
    expected = "ready\n" + printed([*WHOLE, errno.EAGAIN, 4])
    assert run(guarded(), "blocks", load, cwd=tmp_path).stdout == expected
    done, report = report_of(tmp_path, *flags, guarded(), "blocks", load)
    assert done.stdout == expected
    assert sum(sample["moment"] == "running" for sample in report["samples"]) >= 2


@BOTH_WAYS
def test_attach_leaves_threads_in_their_calls(tmp_path, flags):
    with started(guarded(), "blocks", "idle", ready=True, cwd=tmp_path) as process:
        time.sleep(0.3)
        _, report = report_of(tmp_path, *flags, process.pid, command="attach")
        assert finish(process)[0] == printed([*WHOLE, errno.EAGAIN, 4])
    assert bins(report) == 100000 and report["peak"]["invalid_closures"] == 0


def test_a_write_to_a_slow_reader_is_whole(tmp_path):
    program = compile_haskell(SOURCE.with_name("ShortWrite.hs"))
    done = run("sh", "-c", '"$0" run "$1" | (sleep 2; wc -c)', RTSCOPE, program, cwd=tmp_path)
    assert done.stdout == "1000000\n"


def test_calls_that_are_caught_running_are_finished(tmp_path):
    """These threads seldom sleep, so they are interrupted, and nearly always inside a call."""
    done, report = report_of(tmp_path, "-i0.005", guarded(), "streams")
    assert done.stdout == printed([1000000, *WHOLE]) and len(report["samples"]) >= 3


def test_an_ignored_signal_cuts_no_call_short(tmp_path):
    assert report_of(tmp_path, guarded(), "ignored")[0].stdout == "ready\n" + printed(WHOLE)


def test_passive_says_that_it_could_not_mend_a_call(tmp_path):
    done, report = report_of(tmp_path, "--passive", guarded(), "ignored")
    assert printed(WHOLE) not in done.stdout
    assert any("fewer bytes" in note for note in report["notes"])


def test_a_call_that_we_are_finishing_survives_our_death(tmp_path):
    with started(guarded(), "ignored", ready=True) as process:
        with started(RTSCOPE, "attach", "--duration=600", process.pid) as tool:
            time.sleep(0.85)  # between two signals
            tool.kill()
        assert finish(process)[0] == printed(WHOLE)


def test_a_signal_with_a_handler_still_cuts_a_call_short(tmp_path):
    assert run(guarded(), "heeded").stdout == "True\n"
    assert report_of(tmp_path, guarded(), "heeded")[0].stdout == "True\n"


def test_a_filter_that_the_program_installs_is_respected(tmp_path):
    done, report = report_of(tmp_path, guarded(threaded=False), "filtered")
    assert (done.returncode, done.stdout) == (0, "ready\ndone\n")
    assert bins(report) == 100000
    assert "exiting" in [sample["moment"] for sample in report["samples"]]


def test_a_filter_from_the_last_moment_is_respected(tmp_path):
    done, report = report_of(tmp_path, guarded(threaded=False), "filtered-at-exit")
    assert (done.returncode, done.stdout) == (0, "done\n")
    assert [sample["moment"] for sample in report["samples"]][-2:] == ["exiting", "finished"]


def test_attach_from_under_as_many_filters_as_the_program_has(tmp_path):
    library = tmp_path / "calls.so"
    run("cc", "-shared", "-o", library, calls_object(), check=True)
    with started(guarded(threaded=False), "filtered", ready=True) as process:
        _, report = report_of(tmp_path, "--duration=600", process.pid, command="attach",
                              preexec_fn=ctypes.CDLL(library).installOpenFilter)
        assert finish(process)[0] == "done\n" and process.returncode == 0
    assert bins(report) == 100000


def processor_seconds(process):
    """Waits for its end. Its children count too."""
    _, _, usage = os.wait4(process.pid, 0)
    process.returncode = 0
    return usage.ru_utime


def test_children_of_an_attached_program_do_not_wait_in_our_exit_hook(tmp_path):
    """Each of the twenty would spin for most of a second."""
    with started(guarded(), "workers", ready=True) as process:
        with started(RTSCOPE, "attach", "--duration=600", "-hT", "--json=report.json", process.pid,
                     cwd=tmp_path) as tool:
            until((tmp_path / "Guarded.hp").exists, "there is a sample")
            process.stdin.close()
            assert processor_seconds(process) < 3
            finish(tool)
    assert saved_report(tmp_path)["other_processes"] == []


def test_a_readiness_pipe_closes_when_the_program_closes_it(tmp_path):
    ours, theirs = os.pipe()
    with supervised(tmp_path, "bash", "-c", f'exec "$0" idle 10 {theirs}>&-', subject(),
                    pass_fds=[theirs], ready=True) as tool:
        os.close(theirs)
        assert select.select([ours], [], [], PATIENCE)[0] and os.read(ours, 1) == b""
        assert tool.poll() is None
    os.close(ours)


def test_an_inherited_descriptor_can_still_be_an_output(tmp_path):
    script = '"$0" run --json=/dev/fd/7 --html=/dev/fd/8 "$1" exit 5 7>r 8>&1 | grep -c doctype'
    assert run("sh", "-c", script, RTSCOPE, subject(), cwd=tmp_path).stdout == "1\n"
    assert '"samples"' in (tmp_path / "r").read_text()


def test_pid_1_of_a_namespace_is_sampled_to_its_end(tmp_path):
    contain = ["unshare", "--map-root-user", "--pid", "--fork"]
    if run(*contain, "true").returncode != 0:
        pytest.skip("namespaces are not allowed")
    done, report = report_of(tmp_path, "-i0.001", *contain, subject(), "table", 1000000, 30)
    assert done.returncode == 0 and report["samples"][-1]["moment"] == "finished"
    assert not any("memory" in note for note in report["notes"]), report["notes"]


def test_a_killed_pid_1_does_not_blame_memory(tmp_path):
    contain = ["unshare", "--map-root-user", "--pid", "--fork"]
    if run(*contain, "true").returncode != 0:
        pytest.skip("namespaces are not allowed")
    with supervised(tmp_path, *contain, subject(), "idle", 3000000, flags=["-i0.001"],
                    ready=True) as tool:
        [program] = children(children(tool.pid)[0])
        time.sleep(0.3)
        os.kill(program, signal.SIGKILL)
        finish(tool)
    assert not any("memory" in note for note in saved_report(tmp_path)["notes"])
