"""Cores to explore, and the answers of rtscope query."""

import contextlib
import functools
import json
import tempfile
from pathlib import Path

from compilers import compilers
from subjects import read_line, started
from support import ROOT, RTSCOPE, run

PROGRAMS = ROOT / "tests" / "programs" / "explore"
CUSTOMERS = 5000
FOLDER = tempfile.TemporaryDirectory()


def ask(subject, *question):
    done = run(RTSCOPE, "query", "--json=-", subject, *question)
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)


def save(pid, name):
    """A core of the process; its JSON report lies beside it."""
    core = Path(FOLDER.name) / f"{name}.core"
    done = run(RTSCOPE, "attach", f"--save={core}", f"--json={core.with_suffix('.json')}", pid)
    assert done.returncode == 0, done.stderr
    return core


@contextlib.contextmanager
def customers(manner, compiler=None, count=CUSTOMERS):
    """The process, and its own count of live bytes."""
    program = (compiler or compilers()[0]).build(PROGRAMS / "Customers.hs", "-O", "-g1")
    with started(program, count, manner, "+RTS", "-T") as process:
        yield process, int(read_line(process.stdout))


@functools.cache
def customers_core():
    with customers("all") as (process, _):
        return save(process.pid, "customers")
