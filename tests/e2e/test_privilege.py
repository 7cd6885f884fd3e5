"""Programs that change their user, cannot be read, are set-uid, or have few processes to spare."""

import os
import re
import resource
import shutil

import pytest

from subjects import (NOBODY, SOURCE, bins, finish, guarded, public_folder, saved_report, started,
                      subject, unprivileged, until, with_faults)
from support import RTSCOPE, compile_haskell, report_of, run

NEEDS_ROOT = pytest.mark.skipif(os.geteuid() != 0, reason="needs two users")
AS_IN_A_CONTAINER = ("setpriv", "--bounding-set=-sys_ptrace", "--inh-caps=-sys_ptrace")
OWNER = NOBODY - 1  # of the set-uid files: another user with no rights
UNSEEN = r"rtscope: (\d+)% of the run of Guarded \(.*\) was not seen"


@pytest.fixture(name="public")
def folder_with_guarded():
    with public_folder(guarded()) as folder:
        yield folder


def as_user(folder, *arguments, user=NOBODY, **options):
    return run(folder / "rtscope", "run", "--json=report.json", *arguments, cwd=folder,
               **unprivileged(user), **options)


@NEEDS_ROOT
@pytest.mark.parametrize("flags", [("-O",), ("-O", "-threaded")], ids=["plain", "threaded"])
def test_a_program_that_drops_root_is_still_read(tmp_path, flags):
    program = compile_haskell(SOURCE.with_name("DropsRoot.hs"), flags)
    done = run(*AS_IN_A_CONTAINER, RTSCOPE, "run", "--json=report.json", "--leak-exitcode=9",
               program, cwd=tmp_path)
    report = saved_report(tmp_path)
    assert (done.returncode, done.stdout) == (9, "600000\n"), done.stderr
    assert bins(report) > 400000 and report["target"]["unseen_seconds"] == 0
    assert report["samples"][-1]["moment"] == "finished"


def test_a_program_that_becomes_undumpable_is_still_read(public):
    done = as_user(public, "--leak-exitcode=9", "./Guarded", "undumpable")
    assert (done.returncode, done.stdout) == (9, "300000\n"), done.stderr
    assert bins(saved_report(public)) > 200000


@pytest.mark.parametrize("flags, code", [((), 0), (("--leak-exitcode=9",), 125)])
def test_an_executable_that_cannot_be_read_is_no_all_clear(public, flags, code):
    (public / "Guarded").chmod(0o111)
    done = as_user(public, *flags, "./Guarded", "user")
    assert done.returncode == code and re.match(UNSEEN, done.stderr)[1] == "100"
    again = run(RTSCOPE, "report", *flags, public / "report.json")
    assert (again.returncode, again.stdout) == (code, done.stderr)


def test_a_child_that_cannot_be_read_is_no_all_clear(public):
    done = as_user(public, "--leak-exitcode=9", "./Guarded", "undumpable-child")
    assert done.stdout == "300000\nJust (Exited ExitSuccess)\n"
    assert done.returncode == 125 and re.match(UNSEEN, done.stderr)[1] == "100"


def test_the_headline_says_how_much_was_not_seen(tmp_path):
    script = '"$0" blocks idle | (read -r line; sleep 0.5; touch blind; cat)'
    done, report = report_of(tmp_path, "--leak-exitcode=9", "sh", "-c", script, guarded(),
                             env=with_faults(blind=tmp_path / "blind"))
    share = 100 * report["target"]["unseen_seconds"] / report["target"]["seconds"]
    assert done.returncode == 125 and 0 < share < 100
    assert int(re.match(UNSEEN, done.stderr)[1]) == pytest.approx(share, abs=1.01)


def set_uid(path, mode=0o4755):
    os.chown(path, OWNER, OWNER)
    path.chmod(mode)
    if os.statvfs(path).f_flag & os.ST_NOSUID:
        pytest.skip("the temporary folder is mounted nosuid")


@NEEDS_ROOT
@pytest.mark.parametrize("mode, words", [(0o4755, "set-uid"), (0o4711, "set-uid"),
                                         (0o2755, "set-gid")])
def test_a_set_uid_program_is_refused_before_it_runs(public, mode, words):
    set_uid(public / "Guarded", mode)
    done = as_user(public, "./Guarded", "user")
    assert (done.returncode, done.stdout) == (125, "") and f"it is {words}, and" in done.stderr


@NEEDS_ROOT
def test_root_may_study_a_set_uid_program(public):
    set_uid(public / "Guarded")
    done, report = report_of(public, "./Guarded", "user")
    assert (done.returncode, done.stdout) == (0, f"{OWNER}\n") and report["samples"]


@NEEDS_ROOT
def test_a_set_uid_child_keeps_its_privilege(public):
    set_uid(public / shutil.copy(shutil.which("id"), public))
    done = as_user(public, "./Guarded", "starts", "./id", "-u")
    assert (done.returncode, done.stdout) == (0, f"{OWNER}\n"), done.stderr


@NEEDS_ROOT
def test_a_set_uid_haskell_child_keeps_its_privilege_and_is_no_all_clear(public):
    set_uid(public / shutil.copy(public / "Guarded", public / "Privileged"))
    done = as_user(public, "./Guarded", "starts", "./Privileged", "user")
    assert (done.returncode, done.stdout) == (125, f"{OWNER}\n")
    assert "Privileged is set-uid, so it ran untraced" in done.stderr


@NEEDS_ROOT
def test_no_sample_takes_the_last_process_slots():
    """Two tasks are rtscope's, one or two are the program's, and one is its child's."""
    def limited():
        resource.setrlimit(resource.RLIMIT_NPROC, (5, 5))

    with public_folder(guarded(threaded=False)) as folder:
        done = as_user(folder, "./Guarded", "spawns", user=100000 + os.getpid(), preexec_fn=limited)
        assert (done.returncode, done.stdout) == (0, "0\n"), done.stderr
        assert saved_report(folder)["samples"]


def test_attach_says_so_when_the_process_execs_what_cannot_be_read():
    with public_folder(guarded(), subject()) as folder:
        (folder / "Guarded").chmod(0o111)
        with started("./Subject", "exec-on-input", "./Guarded", "leak", ready=True, cwd=folder,
                     **unprivileged()) as process:
            with started("./rtscope", "attach", "--duration=600", "--leak-exitcode=9", "-hT",
                         process.pid, cwd=folder, **unprivileged()) as tool:
                until(lambda: (folder / "Subject.hp").exists() or tool.poll(), "there is a sample")
                assert finish(process)[0] == "300000\n"
                errors = finish(tool)[1]
    if "Yama" in errors:
        pytest.skip("Yama keeps ordinary users from attaching")
    assert tool.returncode == 125 and re.match(UNSEEN, errors)
