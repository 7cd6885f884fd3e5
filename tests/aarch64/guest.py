"""Building AArch64 programs on the host, and running a script in the guest of tests/arm-vm."""

import json
import os
import shutil
import zlib
from pathlib import Path

from subjects import SOURCE
from support import ROOT, compile_haskell, run

TOOLS = Path(os.environ["RTSCOPE_ARM"]).resolve()
ARM_BUILD = Path(os.environ["RTSCOPE_ARM_BUILD"]).resolve()
# `study NAME ARGUMENT...` leaves NAME.json, NAME.out, NAME.err and NAME.status.
PRELUDE = """
PATH=$PWD:$PATH
study() { rtscope run --json="$1.json" "${@:2}" >"$1.out" 2>"$1.err"; echo $? >"$1.status"; }
await() { until grep -q ready "$1"; do sleep 0.1; done; }
"""


def build(version, source, *flags):
    return compile_haskell(source, flags, str(TOOLS / "bin" / f"ghc-{version}"))


def subject():
    return build("9.10", SOURCE, "-O", "-threaded")


def guarded(*flags):
    """A change to calls.c gives its object another name, so that Guarded.hs is built again."""
    calls = SOURCE.with_name("calls.c")
    path = ARM_BUILD / f"calls-{zlib.crc32(calls.read_bytes())}.o"
    run(TOOLS / "bin" / "cc", "-D_GNU_SOURCE", "-O", "-c", "-o", path, calls, check=True)
    return build("9.10", SOURCE.with_name("Guarded.hs"), *flags, str(path))


def in_guest(folder, script, pages="4k", **programs):
    """Runs a bash script in the folder, with rtscope and the named programs on its PATH."""
    for name, program in {"rtscope": ARM_BUILD / "bin" / "rtscope", **programs}.items():
        shutil.copy(program, folder / name)
    (folder / "script").write_text(PRELUDE + script)
    done = run(ROOT / "tests" / "arm-vm", "run", TOOLS, folder, "bash", "script", timeout=700,
               env={**os.environ, "PAGES": pages, "TIMEOUT": "600"})
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def studied(folder, name, statuses=(0,)):
    """What the program of a `study` printed, and the report."""
    status = int((folder / f"{name}.status").read_text())
    assert status in statuses, (folder / f"{name}.err").read_text()
    return (folder / f"{name}.out").read_text(), json.loads((folder / f"{name}.json").read_text())
