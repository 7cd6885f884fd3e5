"""rtscope attach: a process that was running before we came, and runs on after."""

import os
import re
import signal
import sys
from pathlib import Path

import pytest

from subjects import (ENTRY_BYTES, bins, children, finish, is_free, public_folder, saved_report,
                      started, status, subject, threads, unprivileged, until, with_faults)
from support import RTSCOPE, report_of, run

BOTH_RUNTIMES = pytest.mark.parametrize("threaded", [True, False], ids=["threaded", "plain"])


def attach(folder, process, *flags):
    done, report = report_of(folder, *flags, process.pid, command="attach")
    assert done.returncode == 0, done.stderr
    return report


def written_code(pid):
    """Kilobytes of executable pages that differ from their files."""
    parts = re.split(r"\n(?=[0-9a-f]+-)", Path(f"/proc/{pid}/smaps").read_text())
    return sum(int(re.search(r"Anonymous: +(\d+)", part)[1])
               for part in parts if part.split()[1] == "r-xp")


@BOTH_RUNTIMES
@pytest.mark.parametrize("flags", [(), ("--passive",)], ids=["active", "passive"])
@pytest.mark.parametrize("size", [5000, 200000])
def test_an_idle_process_gives_one_exact_sample(tmp_path, threaded, flags, size):
    with started(subject(threaded), "idle", size, ready=True) as process:
        report = attach(tmp_path, process, *flags)
        assert len(report["samples"]) == 1 and not report["samples"][0]["approximate"]
        assert bins(report) == size
        assert report["peak"]["invalid_closures"] == 0 and report["blocks"]["lost"] == 0
        assert (written_code(process.pid) == 0) == bool(flags)
        assert is_free(process.pid)
        assert finish(process) == ("done\n", "") and process.returncode == 0


@BOTH_RUNTIMES
def test_a_busy_process_is_sampled_for_a_duration(tmp_path, threaded):
    with started(subject(threaded), "busy", 100000, ready=True) as process:
        report = attach(tmp_path, process, "--duration=0.8")
        assert len(report["samples"]) >= 3
        assert all(100000 * ENTRY_BYTES <= sample["live_bytes"] < 120000 * ENTRY_BYTES
                   for sample in report["samples"])
        assert finish(process) == ("", "") and process.returncode == 0


@BOTH_RUNTIMES
def test_a_loop_that_never_allocates_gives_an_approximate_sample(tmp_path, threaded):
    with started(subject(threaded), "spin", ready=True) as process:
        ticks = Path(f"/proc/{process.pid}/stat")
        before = int(ticks.read_text().split()[13])
        until(lambda: int(ticks.read_text().split()[13]) > before + 2, "it spins")
        report = attach(tmp_path, process)
        assert [sample["approximate"] for sample in report["samples"]] == [True]
        assert bins(report) == 10000
        assert process.poll() is None and is_free(process.pid)


def test_a_thread_that_moves_bytes_in_an_unsafe_call_is_not_at_rest(tmp_path):
    with started(subject(), "transfers", ready=True) as process:
        samples = attach(tmp_path, process, "--duration=1.5")["samples"]
        assert len(samples) >= 4 and not any(sample["approximate"] for sample in samples)


def test_a_stopped_process_is_sampled_and_stays_stopped(tmp_path):
    def is_stopped():
        return all(thread["State"][0] == "T" for thread in threads(process.pid))

    with started(subject(), "idle", 100000, ready=True) as process:
        process.send_signal(signal.SIGSTOP)
        until(is_stopped, "it stops")
        assert bins(attach(tmp_path, process)) == 100000
        until(is_stopped, "it is stopped again")
        process.send_signal(signal.SIGCONT)
        assert finish(process) == ("done\n", "")


def test_an_interrupt_detaches_and_reports(tmp_path):
    with started(subject(), "busy", 20000, ready=True) as process:
        with started(RTSCOPE, "attach", "--duration=600", "-hT", "--json=report.json", process.pid,
                     cwd=tmp_path) as tool:
            profile = tmp_path / "Subject.hp"
            until(lambda: profile.exists() and "Bin" in profile.read_text(), "there is a sample")
            tool.send_signal(signal.SIGINT)
            finish(tool)
        assert tool.returncode == 0 and bins(saved_report(tmp_path)) >= 20000
        assert is_free(process.pid)
        assert finish(process) == ("", "") and process.returncode == 0


def test_a_process_that_exits_is_sampled_to_its_end_even_after_a_killed_rtscope(tmp_path):
    with started(subject(), "idle", 100000, ready=True) as process:
        for name in "killed", "second":
            (folder := tmp_path / name).mkdir()
            with started(RTSCOPE, "attach", "--duration=600", "-hT", "--json=report.json",
                         process.pid, cwd=folder) as tool:
                profile = folder / "Subject.hp"
                until(lambda: profile.exists() and "Bin" in profile.read_text(), "it samples")
                if name == "killed":
                    tool.kill()
                else:
                    assert finish(process) == ("done\n", "") and process.returncode == 0
                finish(tool)
    assert saved_report(folder)["samples"][-1]["moment"] == "finished"


@pytest.fixture(name="public")
def folder_with_subject():
    with public_folder(subject()) as folder:
        yield folder


def test_a_deleted_executable_needs_no_privilege(public):
    with started(public / "Subject", "idle", 100000, ready=True, **unprivileged()) as process:
        (public / "Subject").unlink()
        done = run(public / "rtscope", "attach", "--json=report.json", process.pid, cwd=public,
                   **unprivileged())
        if "Yama" in done.stderr:
            pytest.skip("Yama keeps ordinary users from attaching")
        assert done.returncode == 0, done.stderr
        assert bins(saved_report(public)) == 100000


def test_a_process_in_a_container_is_read_through_its_own_files(tmp_path):
    contain = ["unshare", "--map-root-user", "--mount", "--pid", "--fork"]
    if run(*contain, "true").returncode != 0:
        pytest.skip("namespaces are not allowed")
    script = 'mount -t tmpfs none "$1" && cp "$2" "$1/Inside" && exec "$1/Inside" idle 100000'
    (folder := tmp_path / "inside").mkdir()
    with started(*contain, "sh", "-c", script, "sh", folder, subject(), ready=True) as container:
        pid, = children(container.pid)
        assert status(pid)["NSpid"].split()[-1] == "1" and not (folder / "Inside").exists()
        done, report = report_of(tmp_path, pid, command="attach")
        assert done.returncode == 0 and bins(report) == 100000
        assert is_free(pid)
        assert finish(container) == ("done\n", "") and container.returncode == 0


@pytest.mark.skipif(os.geteuid() != 0, reason="needs two users")
def test_another_users_process_is_refused_with_the_cure(public):
    with started(subject(), "idle", 10, ready=True) as process:
        done = run(public / "rtscope", "attach", process.pid, cwd=public, **unprivileged())
    assert done.returncode == 125 and "belongs to user 0; run rtscope as" in done.stderr


@pytest.mark.parametrize("scope, attach_cure, run_cure", [
    (0, "SYS_PTRACE", "SYS_PTRACE"), (1, "Yama.*rtscope run.*sysctl", "SYS_PTRACE"),
    (2, "Yama.*as root", "Yama.*as root"), (3, "Yama.*rtscope core", "Yama.*rtscope core")])
def test_a_refused_ptrace_names_the_cure(scope, attach_cure, run_cure):
    with started(subject(), "idle", 10, ready=True) as process:
        done = run(RTSCOPE, "attach", process.pid, env=with_faults(yama=scope))
    assert done.returncode == 125 and re.search(attach_cure, done.stderr)
    done = run(RTSCOPE, "run", "echo", "ran", env=with_faults(yama=scope))
    assert (done.returncode, done.stdout) == (125, "") and re.search(run_cure, done.stderr)


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_root_without_the_capability_is_told_which_it_lacks(public):
    with started(public / "Subject", "idle", 10, ready=True, **unprivileged()) as process:
        done = run("setpriv", "--bounding-set=-sys_ptrace", RTSCOPE, "attach", process.pid)
    assert done.returncode == 125 and "runs as root, but lacks CAP_SYS_PTRACE" in done.stderr


def test_a_kernel_like_gvisors_is_refused_before_anything_is_stopped():
    with started(subject(), "idle", 10, ready=True) as process:
        done = run(RTSCOPE, "attach", process.pid, env=with_faults(gvisor=1, die_at=1))
    assert done.returncode == 125 and "gVisor" in done.stderr
    done = run(RTSCOPE, "run", "echo", "ran", env=with_faults(gvisor=1))
    assert (done.returncode, done.stdout) == (125, "") and "gVisor" in done.stderr


def test_a_process_that_is_traced_already_is_refused(tmp_path):
    with started(RTSCOPE, "run", subject(), "idle", 10, ready=True, cwd=tmp_path) as first:
        done = run(RTSCOPE, "attach", children(first.pid)[0])
    assert done.returncode == 125 and f"process {first.pid} traces it already" in done.stderr


def test_a_process_that_is_not_haskell_is_refused_and_runs_on():
    with started(sys.executable, "-uc", "print('ready'); print(input())", ready=True) as process:
        done = run(RTSCOPE, "attach", process.pid)
        assert done.returncode == 125 and re.search("Haskell|GHC", done.stderr)
        assert process.communicate(b"alive\n")[0] == b"alive\n"


def test_what_is_not_a_process_is_refused():
    with started(subject(), "idle", 10, ready=True) as process:
        thread = threads(process.pid)[-1]["Pid"]
        assert f"attach to its process, {process.pid}" in run(RTSCOPE, "attach", thread).stderr
        assert status(process.pid)["TracerPid"] == "0"
    beyond = Path("/proc/sys/kernel/pid_max").read_text().strip()
    for word, message in (beyond, "there is no process"), ("12x", "not a process id"):
        done = run(RTSCOPE, "attach", word)
        assert done.returncode == 125 and message in done.stderr
