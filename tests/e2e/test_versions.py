"""Which runtimes are recognised, which are refused, and whether each row of layouts is right."""

import json

import pytest
from compilers import compilers, relabelled
from support import ROOT, RTSCOPE, report_of, run

FORGETS = ROOT / "tests" / "programs" / "heap" / "Forgets.hs"
WAYS = {"plain": [], "threaded": ["THREADED_RTS"], "threaded-debug": ["THREADED_RTS", "DEBUG"],
        "profiling": ["PROFILING"]}


def layout_checker(folder, compiler, macros):
    done = run(compiler.command, "-c", "-optc-w", f"-I{ROOT / 'rts'}",
               *(f"-optc-D{macro}" for macro in macros),
               ROOT / "tests" / "layouts" / "CheckLayout.c", "-o", folder / "check.o")
    assert done.returncode == 0, done.stderr
    done = run("cc", "-no-pie", f"-I{ROOT / 'rts'}", folder / "check.o",
               ROOT / "rts" / "heap" / "Layout.c", "-o", folder / "check")
    assert done.returncode == 0, done.stderr
    return folder / "check"


@pytest.mark.parametrize("compiler", compilers(), ids=str)
@pytest.mark.parametrize("way", WAYS)
def test_row_matches_the_headers(tmp_path, compiler, way):
    done = run(layout_checker(tmp_path, compiler, WAYS[way]), *compiler.numbers)
    assert done.returncode == 0, done.stdout


def test_a_wrong_row_does_not(tmp_path):
    compiler = compilers()[0]
    wrong = (9, 10, 1) if compiler.numbers < (9, 10) else (9, 0, 2)
    done = run(layout_checker(tmp_path, compiler, []), *wrong)
    assert done.returncode == 1 and "layout->tso.bytes" in done.stdout


def forgets(compiler):
    return compiler.build(FORGETS, "-threaded", strip=True)


@pytest.mark.parametrize("compiler", compilers(), ids=str)
@pytest.mark.parametrize("version, lost", [("9.2.8", 7), ("9.4.8", 7), ("9.14", 0), ("10.2", 0)])
def test_untested_version_finds_the_layout_that_fits(tmp_path, compiler, version, lost):
    _, known = report_of(tmp_path, "-i0", "--", forgets(compiler), 7)
    program = relabelled(tmp_path, forgets(compiler), compiler, version)
    done, report = report_of(tmp_path, "-i0", "--", program, 7)
    assert (report["target"]["version"], report["target"]["version_tested"]) == (version, False)
    assert "untested" in done.stderr
    for field in "live_bytes", "marked_bytes":
        assert report["peak"][field] == pytest.approx(known["peak"][field], rel=1e-4)
    assert (report["blocks"]["lost"], report["blocks"]["unchecked"]) == (lost, 7 - lost)


def refusal(folder, *command):
    """What rtscope says of a program that it must take no sample of."""
    report = folder / "report.json"
    done = run(RTSCOPE, "run", f"--json={report}", "--", *command, cwd=folder)
    assert done.returncode == 125, done.stderr
    assert not report.exists() or not json.loads(report.read_text() or "{}").get("samples")
    return done.stderr


def test_old_version_is_refused(tmp_path):
    program = relabelled(tmp_path, forgets(compilers()[0]), compilers()[0], "8.8.4")
    assert "GHC 8.8.4 is too old" in refusal(tmp_path, program)


def test_other_program_is_refused(tmp_path):
    assert "Haskell" in refusal(tmp_path, "true")


def test_version_string_that_the_linker_merged(tmp_path):
    """The runtime's "9.0.2" becomes the tail of a longer string, among other versions."""
    compiler = compilers()[0]
    source = tmp_path / "Strings.hs"
    source.write_text(f'main = mapM_ putStrLn ["7.4.1", "ghc-{compiler.version}", "rts_thr_p"]\n')
    _, report = report_of(tmp_path, "--", compiler.build(source, "-optl-Wl,-O2"))
    assert (report["target"]["version"], report["target"]["threaded"]) == (compiler.version, False)


def test_limited_address_space(tmp_path):
    script = f"ulimit -v 4000000 && exec {forgets(compilers()[0])} 7"
    _, report = report_of(tmp_path, "--", "sh", "-c", script)
    assert report["blocks"]["lost"] == 7


def test_dynamic_runtime_started_through_the_loader(tmp_path):
    program = compilers()[0].build(FORGETS, "-dynamic")
    _, report = report_of(tmp_path, "--", "/lib64/ld-linux-x86-64.so.2", program, 7)
    assert report["blocks"]["lost"] == 7
