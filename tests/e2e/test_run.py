"""rtscope run: what it samples, and when."""

import os
import re
import signal
import sys

import pytest

from subjects import ENTRY_BYTES, SOURCE, finish, saved_report, subject, supervised
from support import CASES, RTSCOPE, compile_haskell, report_of, run

BOTH_RUNTIMES = pytest.mark.parametrize("threaded", [True, False], ids=["threaded", "plain"])


def major_gcs(path):
    """The live bytes after each major GC, from the output of +RTS -S."""
    lines = path.read_text().splitlines()
    return [int(line.split()[2]) for line in lines if re.search(r"\(Gen: +1\)$", line)]


def after_majors(report):
    return [sample["live_bytes"] for sample in report["samples"] if sample["after_major_gc"]]


def is_near(ours, theirs):
    """Within 0.1%, or the dead weak pointers and the finalizer thread that a GC leaves over."""
    return abs(ours - theirs) <= max(theirs / 1000, 2048)


@BOTH_RUNTIMES
@pytest.mark.parametrize("flags", [(), ("--passive",)], ids=["active", "passive"])
def test_a_program_of_a_millisecond_is_sampled_as_it_exits(tmp_path, threaded, flags):
    program = compile_haskell(CASES / "LostBlocks.hs", ("-O", "-threaded") if threaded else ("-O",))
    done, report = report_of(tmp_path, *flags, program)
    assert done.returncode == 0
    [group] = report["blocks"]["lost_groups"]
    assert (int(group["descriptor"], 16), group["blocks"]) == (int(done.stdout, 16), 7)
    assert report["samples"][-1]["after_major_gc"]


@BOTH_RUNTIMES
def test_samples_after_a_major_gc_agree_with_the_runtime(tmp_path, threaded):
    _, report = report_of(tmp_path, "-i0.02", subject(threaded), "work", 60, "+RTS", "-Sgc.txt")
    theirs, ours = major_gcs(tmp_path / "gc.txt"), after_majors(report)
    assert len(ours) >= 3
    assert all(any(is_near(mine, figure) for figure in theirs) for mine in ours), (ours, theirs)
    assert report["peak"]["invalid_closures"] == 0 and report["blocks"]["lost"] == 0


@BOTH_RUNTIMES
def test_interval_zero_skips_no_major_gc(tmp_path, threaded):
    _, report = report_of(tmp_path, "-i0", subject(threaded), "majors", 40, "+RTS", "-Sgc.txt")
    theirs, ours = major_gcs(tmp_path / "gc.txt"), after_majors(report)
    assert len(ours) == len(theirs) > 40
    assert all(map(is_near, ours, theirs)), (ours, theirs)


def test_only_an_interval_forces_a_gc(tmp_path):
    command = [subject(threaded=False), "work", 60, "+RTS", "-V0"]
    run(*command, "-Salone.txt", cwd=tmp_path)
    report_of(tmp_path, "--passive", "-i0.01", *command, "-Spassive.txt")
    report_of(tmp_path, "-i0.01", *command, "-Sactive.txt")
    report_of(tmp_path, *command, "-Sdefault.txt")
    alone, default, passive, active = (len(major_gcs(tmp_path / f"{name}.txt"))
                                       for name in ("alone", "default", "passive", "active"))
    assert alone == default == passive < active


def test_a_finalizer_runs_no_earlier_than_it_would_have(tmp_path):
    program = compile_haskell(SOURCE.with_name("OldFinalizer.hs"), ("-O",))
    assert run(program).stdout == report_of(tmp_path, program)[0].stdout == "end\n"
    assert report_of(tmp_path, "-i0.05", program)[0].stdout == "finalizer ran\nend\n"


def test_a_one_second_run_gives_enough_samples_for_growth(tmp_path):
    _, report = report_of(tmp_path, compile_haskell(CASES / "LazyMVar.hs"), "+RTS", "-N2")
    times = [sample["seconds"] for sample in report["samples"]]
    assert len(times) >= 10 and times == sorted(times)


@pytest.mark.parametrize("flags", [(), ("-i0",)])
def test_a_leak_does_not_level_off_because_major_gcs_come_to_take_most_of_the_time(tmp_path, flags):
    _, report = report_of(tmp_path, *flags, subject(threaded=False), "thrash", 500)
    assert [finding["kind"] for finding in report["findings"]] == ["growth"]


def test_a_list_that_is_finished_when_major_gcs_come_to_take_most_of_the_time_is_no_leak(tmp_path):
    """It is level for a fifth of the run, but for under an eighth before those GCs begin."""
    _, report = report_of(tmp_path, subject(threaded=False), "thrash", 400)
    assert report["findings"] == []


@BOTH_RUNTIMES
def test_without_signal_handlers_no_gc_is_seen_but_the_exit_is(tmp_path, threaded):
    _, report = report_of(tmp_path, subject(threaded), "work", 40,
                          "+RTS", "--install-signal-handlers=no", "-Sgc.txt")
    assert is_near(report["samples"][-1]["live_bytes"], major_gcs(tmp_path / "gc.txt")[-1])


def test_a_heap_that_the_runtime_has_freed_is_not_sampled(tmp_path):
    """With --passive there is no exit hook, and this program has used up the calls that are traced
    in its place. No sample falls due, because calls are traced during the wait for one."""
    done, report = report_of(tmp_path, "--passive", "-i100", subject(threaded=False), "many-calls")
    assert done.returncode == 0 and report["samples"] == []
    assert any("exit could not be caught" in note for note in report["notes"])


def test_the_exit_of_a_program_that_handles_many_signals_is_caught(tmp_path):
    done, report = report_of(tmp_path, "-i100", subject(), "signals", input="")
    assert done.stdout == "ready\n"
    assert [sample["moment"] for sample in report["samples"]] == ["exiting", "finished"]


@pytest.mark.parametrize("mode, code", [(("exit", 7), 7), (("quit",), 3),
                                        (("crash",), -signal.SIGSEGV),
                                        (("grow", "+RTS", "-M20m"), 251)])
def test_every_ending_gives_a_report_and_the_programs_status(tmp_path, mode, code):
    done, report = report_of(tmp_path, subject(), *mode)
    assert done.returncode == code
    assert report["peak"]["live_bytes"] >= 10000 * ENTRY_BYTES
    assert "rtscope:" in done.stderr


def test_a_program_that_is_killed_is_reported(tmp_path):
    with supervised(tmp_path, subject(), "idle", 50000, ready=True) as process:
        process.terminate()
        process.wait(timeout=60)
        _, errors = finish(process)
    assert process.returncode == -signal.SIGTERM and "SIGTERM" in errors
    assert saved_report(tmp_path)["samples"][-1]["live_bytes"] >= 50000 * ENTRY_BYTES


@pytest.mark.parametrize("mode, code", [("faulty", 42), ("fixed", 0)])
def test_leak_exitcode(tmp_path, mode, code):
    program = compile_haskell(CASES / "LostBlocks.hs", ("-O",))
    assert report_of(tmp_path, "--leak-exitcode=42", program, mode)[0].returncode == code


def test_a_wrapper_script_is_followed(tmp_path):
    wrapper = tmp_path / "wrapper"
    wrapper.write_text(f'#!/bin/sh\nls / >/dev/null\nexec env "{subject()}" "$@"\n')
    wrapper.chmod(0o755)
    done, report = report_of(tmp_path, wrapper, "exit", 5)
    assert done.returncode == 5 and report["peak"]["live_bytes"] >= 10000 * ENTRY_BYTES


def test_a_wrapper_that_makes_many_calls_is_followed(tmp_path):
    script = ("import os, sys\nfor _ in range(20000): os.getppid()\n"
              "os.execv(sys.argv[1], sys.argv[1:])")
    done, report = report_of(tmp_path, sys.executable, "-c", script, subject(), "exit", 5)
    assert done.returncode == 5 and report["samples"][-1]["after_major_gc"]


def test_a_program_started_through_the_loader(tmp_path):
    done, report = report_of(tmp_path, "/lib64/ld-linux-x86-64.so.2", subject(), "exit", 5)
    assert done.returncode == 5 and report["samples"][-1]["after_major_gc"]


def test_a_limit_on_address_space_shrinks_the_heap_but_not_the_report(tmp_path):
    done, report = report_of(tmp_path, "sh", "-c", 'ulimit -v 900000; exec "$0" exit 5', subject())
    assert done.returncode == 5 and report["samples"][-1]["after_major_gc"]


def test_a_haskell_program_that_execs_another_is_reported_after_it(tmp_path):
    done, report = report_of(tmp_path, subject(), "exec", "exit", 5)
    assert done.returncode == 5
    assert 10000 * ENTRY_BYTES <= report["peak"]["live_bytes"] < 20000 * ENTRY_BYTES
    [first] = report["other_processes"]
    assert first["target"]["launcher"] and first["target"]["pid"] == report["target"]["pid"]


def test_our_flags_are_lifted_and_the_rest_reach_the_program(tmp_path):
    done = run(RTSCOPE, "run", subject(), "arguments", "a", "+RTS", "-hr", "-A2m", "-R4",
               "--json=lifted.json", "-RTS", "-hr", "--RTS", "+RTS", "-hr", cwd=tmp_path)
    assert done.stdout == '["a","-hr","+RTS","-hr"]\n'
    assert "retainers" in (tmp_path / "lifted.json").read_text()
    assert "BEGIN_SAMPLE" in (tmp_path / "Subject.hp").read_text()


def test_the_programs_own_profile_is_left_alone(tmp_path):
    done = run(RTSCOPE, "run", subject(), "work", 200, "+RTS", "-hr", "-hT", "-i0.01",
               cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert "Bin" in (tmp_path / "Subject.hp").read_text()
    assert re.search(r"^\(\d+\)", (tmp_path / "Subject.rtscope.hp").read_text(), re.MULTILINE)


def test_a_saved_sample_is_the_largest(tmp_path):
    _, live = report_of(tmp_path, "--save=saved.core", "-i0", subject(), "majors", 12)
    _, saved = report_of(tmp_path, "saved.core", command="core")
    assert saved["peak"]["live_bytes"] == live["peak"]["live_bytes"]


def test_a_program_that_is_not_haskell_runs_to_its_end(tmp_path):
    done = run(RTSCOPE, "run", "sh", "-c", "echo one; echo two", cwd=tmp_path)
    assert (done.returncode, done.stdout) == (125, "one\ntwo\n")
    assert re.search("Haskell|GHC", done.stderr)


@pytest.mark.parametrize("words, message", [
    (["run", "./missing"], "cannot run ./missing: No such file.*check the path"),
    (["run", "here"], "put ./ before"),
    (["run", "./here"], "Permission denied.*chmod"),
    (["run", "--json=no/folder.json", "echo", "ran"], "no/folder.json"),
    (["run", "--save=no/folder.core", "echo", "ran"], "no/folder.core"),
    (["run", "echo", "+RTS", "-Dg"], "-Dg is a flag of stgrun only"),
    (["run", "--frobnicate", "echo"], "unknown flag --frobnicate"),
    (["walk"], "unknown command walk"),
    ([], "no command"),
])
def test_our_own_failures_name_the_cause(tmp_path, words, message):
    (tmp_path / "here").write_text("")
    done = run(RTSCOPE, *words, cwd=tmp_path)
    assert (done.returncode, done.stdout) == (125, "")
    assert re.search(message, done.stderr), done.stderr


def test_help_and_version():
    assert "rtscope attach" in run(RTSCOPE, "--help", check=True).stdout
    assert re.fullmatch(r"rtscope \d+\.\d+\.\d+\n", run(RTSCOPE, "--version", check=True).stdout)
    with open(os.devnull) as unwritable:
        assert run("sh", "-c", '"$0" --version >&0', RTSCOPE, stdin=unwritable).returncode == 125
