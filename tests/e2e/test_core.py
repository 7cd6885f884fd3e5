"""`rtscope core` on real cores: from gcore, from the kernel and from --save."""

import lzma
import os
import re
import resource
import shutil
import signal
from pathlib import Path

import pytest

from compilers import compilers
from stepper import SOURCE, Stepper, line_of
from support import CASES, ROOT, RTSCOPE, USUAL_FLAGS, compile_haskell, report_of, run

CHAIN = 400000


@pytest.fixture
def folder(tmp_path):
    """Cores are large, so they do not outlast their test."""
    yield tmp_path
    shutil.rmtree(tmp_path)


@pytest.fixture
def program(folder):
    """A copy that the test may remove."""
    return Path(shutil.copy(compilers()[0].build(SOURCE, "-O", "-g1"), folder))


def core_report(folder, *arguments):
    done, report = report_of(folder, *arguments, command="core")
    assert done.returncode == 0, done.stderr
    return report


def refusal(*arguments):
    done = run(RTSCOPE, "core", *arguments)
    assert done.returncode == 125, done.stderr
    return done.stderr


def check_chain(report, live_bytes):
    assert report["peak"]["live_bytes"] == pytest.approx(live_bytes, rel=0.001)
    assert report["peak"]["invalid_closures"] == report["blocks"]["lost"] == 0
    [finding] = report["findings"]
    assert finding["kind"] == "thunk-chain"
    assert finding["count"] == pytest.approx(CHAIN, abs=10)
    assert finding["location"] == line_of("the lazy sum")


def one_core(program, folder):
    with Stepper(program, folder) as stepper:
        live_bytes = stepper.do(f"chain {CHAIN}")
        return stepper.gcore(), live_bytes


def save(stepper, name):
    saved = stepper.folder / name
    _, report = report_of(stepper.folder, f"--save={saved}", "-hr", stepper.process.pid,
                          command="attach")
    return saved, report


@pytest.mark.parametrize("compiler", compilers(), ids=str)
@pytest.mark.parametrize("link", [(), ("-dynamic", "-fPIC", "-pie")], ids=["static", "pie"])
def test_gcore_and_save_agree_with_the_runtime(compiler, link, folder):
    program = Path(shutil.copy(compiler.build(SOURCE, *USUAL_FLAGS, *link), folder))
    with Stepper(program, folder) as stepper:
        live_bytes = stepper.do(f"chain {CHAIN}")
        check_chain(core_report(folder, stepper.gcore()), live_bytes)
        saved, attached = save(stepper, "saved")
    program.unlink()
    reopened = core_report(folder, "-hr", saved)
    check_chain(reopened, live_bytes)
    assert reopened["target"]["version"] == compiler.version
    for part in ("peak", "blocks", "findings"):
        assert reopened[part] == attached[part]
    nursery = attached["peak"]["fragmentation"]["nursery"]
    assert saved.stat().st_size < live_bytes + nursery + (8 << 20)


def test_kernel_core(program, folder):
    pattern = Path("/proc/sys/kernel/core_pattern").read_text()
    if pattern.startswith(("|", "@")) or "/" in pattern:
        pytest.skip("core_pattern sends cores elsewhere")
    if resource.getrlimit(resource.RLIMIT_CORE)[1] == 0:
        pytest.skip("the hard limit on cores is 0")
    with Stepper(program, folder) as stepper:
        live_bytes = stepper.do(f"chain {CHAIN}")
        stepper.process.send_signal(signal.SIGABRT)
        stepper.process.wait()
    [core] = set(folder.iterdir()) - {program}
    check_chain(core_report(folder, core), live_bytes)
    os.truncate(core, core.stat().st_size // 2)
    assert "truncated" in refusal(core)


def test_a_core_of_running_code_is_marked_approximate(program, folder):
    with Stepper(program, folder) as stepper:
        live_bytes = stepper.do("table 200000")
        stepper.do("spin")
        for _ in range(25):  # a core that falls between two time slices is exact
            peak = core_report(folder, stepper.gcore())["peak"]
            assert peak["live_bytes"] == pytest.approx(live_bytes, rel=0.05)
            if peak["approximate"]:
                break
    assert peak["approximate"]


def test_several_cores_show_growth_in_any_order(program, folder):
    with Stepper(program, folder) as stepper:
        taken = [(stepper.do("table 50000"), stepper.gcore()) for _ in range(6)]
    cores = [core for _, core in taken]
    for minute, core in enumerate(cores):
        os.utime(core, (1e9, 1e9 + 60 * minute))
    report = core_report(folder, *reversed(cores))
    assert [sample["seconds"] for sample in report["samples"]] == [0, 60, 120, 180, 240, 300]
    assert [sample["live_bytes"] for sample in report["samples"]] == pytest.approx(
        [live_bytes for live_bytes, _ in taken], rel=0.005)
    [finding] = report["findings"]
    assert finding["kind"] == "growth"
    assert finding["bytes_per_second"] == pytest.approx((taken[-1][0] - taken[0][0]) / 300, rel=0.1)

    os.utime(cores[0])  # as if it had been copied last
    report = core_report(folder, *cores)
    assert report["samples"][0]["live_bytes"] < report["samples"][1]["live_bytes"]
    assert any("file times do not follow" in note for note in report["notes"])


def test_cores_of_different_programs_or_runs_are_refused(program, folder):
    first, _ = one_core(program, folder)
    assert "different processes" in refusal(first, one_core(program, folder)[0])
    other = compilers()[0].build(SOURCE, "-O")
    assert "different programs" in refusal(first, one_core(other, folder)[0])


def test_the_executable_must_be_the_one_that_ran(program, folder):
    unstripped = shutil.copy(program, folder / "unstripped")
    assert run("strip", program).returncode == 0
    core, live_bytes = one_core(program, folder)
    program.unlink()
    assert re.search("missing executable.*--exe", refusal(core))
    assert "wrong executable" in refusal(core, f"--exe={compilers()[0].build(SOURCE, '-O')}")
    check_chain(core_report(folder, core, f"--exe={unstripped}"), live_bytes)
    assert "not a core file" in refusal(unstripped)
    os.truncate(core, core.stat().st_size // 2)
    assert "truncated" in refusal(core, f"--exe={unstripped}")


def test_run_saves_its_largest_sample_for_other_tools_too(folder):
    saved = folder / "saved"
    _, report = report_of(folder, f"--save={saved}", compile_haskell(CASES / "LazyMVar.hs"))
    assert core_report(folder, saved)["peak"] == report["peak"]
    assert {path.name for path in folder.iterdir()} == {"saved", "report.json"}

    listed = run("readelf", "--program-headers", "--notes", saved)
    assert (listed.returncode, listed.stderr) == (0, "") and "RTSCOPE" in listed.stdout
    # The first block's descriptor holds the address of that block.
    debugged = run("gdb", "-nx", "-batch", "-c", saved, "-ex", "x/gx 0x4200000100")
    assert "0x0000004200004000" in debugged.stdout, debugged.stderr


def test_format_1_still_opens(folder):
    """Saved by rtscope 0.1.0 from Stepper.hs and GHC 9.0.2. Never replace it: add another."""
    saved = folder / "saved"
    saved.write_bytes(lzma.decompress((ROOT / "tests/e2e/data/format-1.core.xz").read_bytes()))
    report = core_report(folder, saved)
    assert report["target"]["version"] == "9.0.2"
    assert report["peak"]["live_bytes"] == pytest.approx(5094512, rel=0.001)  # the runtime's count
    assert report["peak"]["invalid_closures"] == report["blocks"]["lost"] == 0
    finding = report["findings"][0]
    assert (finding["kind"], finding["name"], finding["location"]) == (
        "thunk-chain", "Main.postpone", "Stepper.hs:14")
