"""What `make all static` gives for AArch64, beside rtscope itself. Each test starts a guest."""

import os
import shutil
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ["RTSCOPE_ARM_BUILD"])


def in_guest(*command, pages):
    done = subprocess.run([ROOT / "tests" / "arm-vm", "run", os.environ["RTSCOPE_ARM"], ROOT,
                           *command], env={**os.environ, "PAGES": pages}, capture_output=True,
                          text=True, errors="replace")
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_gdb_prints_the_runtime_s_closures():
    said = in_guest("env", f"RTSCOPE_BUILD={BUILD}", "/usr/bin/python3", "-B", "-m", "pytest", "-q",
                    "-p", "no:cacheprovider", "--color=no",
                    ROOT / "tests" / "e2e" / "test_gdb_stgrun.py",
                    "-k", "backtrace or print or variables or own_state", pages="4k")
    assert " passed" in said and "skipped" not in said


def test_the_static_command_needs_no_other_file():
    """It reads the report of the patched runtime, on an example that loses seven blocks."""
    root = BUILD / "empty-root"
    shutil.rmtree(root, ignore_errors=True)
    root.mkdir()
    shutil.copy(BUILD / "static" / "rtscope", root)
    script = '"$0" +RTS --json="$1/report.json" && chroot "$1" /rtscope report /report.json'
    said = in_guest("sh", "-c", script, BUILD / "examples" / "lost-blocks", root, pages="16k")
    assert f"descriptor {said.split()[0]}: 7 blocks" in said
    assert "makeScratchBuffer (lost-blocks.c:12)" in said
