"""--max-live: a run over its budget fails, whenever that was, and garbage never counts."""

import json

import pytest

import stg
from compilers import compilers
from subjects import read_line, started
from support import ROOT, RTSCOPE, compile_haskell, report_of, run

PEAKS = ROOT / "tests" / "programs" / "report" / "Peaks.hs"
MIB = 1 << 20
ORDER_BYTES = 40
# No sample falls due by the clock, and no major GC comes by itself.
UNSEEN = ("-i1000", "--passive"), ("+RTS", "-O500m")


def peaks():
    return compile_haskell(PEAKS)


def excess(report):
    found = [finding for finding in report["findings"] if finding["kind"] == "over-budget"]
    assert len(found) == 1, report["findings"]
    return found[0]


@pytest.mark.rerun("on a busy machine the spike may be over before a sample can be taken")
def test_a_spike_between_samples_fails_the_run_and_names_its_holder(tmp_path):
    done, report = report_of(tmp_path, "--max-live=20m", "--record", *UNSEEN[0], peaks(), "spike",
                             3_000_000, *UNSEEN[1])
    finding = excess(report)
    assert done.returncode == 1 and "over the budget of 20.0 MiB" in done.stderr
    assert finding["budget_bytes"] == 20 * MIB < finding["bytes"] < 3_000_000 * ORDER_BYTES + MIB
    assert finding["subject"] == "Order" and finding["doubt"] is None
    assert finding["bytes"] - MIB < finding["held_bytes"] <= finding["bytes"]
    again = run(RTSCOPE, "report", "--replay", "--json=-", "--leak-exitcode=9", "report.json",
                cwd=tmp_path)
    assert again.returncode == 9 and excess(json.loads(again.stdout)) == finding


def test_garbage_alone_fails_nothing(tmp_path):
    done, report = report_of(tmp_path, "--max-live=12m", peaks(), "churn", 200_000, 20, *UNSEEN[1])
    assert done.returncode == 0 and "over-budget" not in stg.kinds(report)
    assert max(sample["fragmentation"]["garbage"] for sample in report["samples"]) > 24 * MIB


@pytest.mark.parametrize("compiler", compilers(), ids=str)
def test_the_runtime_s_own_count_shows_what_no_sample_saw(tmp_path, compiler):
    with started(compiler.build(PEAKS, "-O", "-g1", "-threaded"), "past", 500_000, "+RTS",
                 "-T") as process:
        residency = int(read_line(process.stdout))
        done, report = report_of(tmp_path, f"--max-live={residency - 1}", "--leak-exitcode=9",
                                 process.pid, command="attach")
        assert done.returncode == 9 and report["peak"]["live_bytes"] < MIB
        assert excess(report)["bytes"] == residency > 500_000 * ORDER_BYTES
        assert "no sample shows what held it" in excess(report)["doubt"]
        assert run(RTSCOPE, "attach", f"--max-live={residency}", process.pid).returncode == 0
        assert run(RTSCOPE, "attach", "--max-live=1m", "--ignore=over-budget",
                   process.pid).returncode == 0


def test_a_failing_program_keeps_its_status(tmp_path):
    done, report = report_of(tmp_path, "--max-live=1m", "sh", "-c",
                             f"{peaks()} churn 200000 3; exit 7")
    assert done.returncode == 7 and excess(report)


def test_stgrun_has_the_same_budget(tmp_path):
    source = """main = do { xs <- newMVar (build 300_000 Nil); ys <- readMVar xs;
        print (length 0 ys); zs <- takeMVar xs; print (length 0 zs) }"""
    done, report = stg.study(tmp_path, source, "--max-live=4m", "-i1000")
    assert done.returncode == 1 and "over-budget" in done.stderr
    assert excess(report)["subject"] == "Cons" and excess(report)["doubt"] is None
    done, report = stg.study(tmp_path, source, "--max-live=40m")
    assert done.returncode == 0 and "over-budget" not in stg.kinds(report)


@pytest.mark.parametrize("test, label", [("plain", "tasty_test_execution_thread"),
                                         ("order", "keeps every order")])
def test_a_test_s_thread_is_named_by_its_label(tmp_path, test, label):
    """GHC 9.0 keeps labels only in its debugging runtime."""
    suite = compile_haskell(PEAKS.with_name("Suite.hs"), ("-O", "-threaded", "-debug"))
    done, report = report_of(tmp_path, "--max-live=10m", suite, "-p", test)
    assert f"({label})" in excess(report)["holder"] and f"({label})" in done.stderr
