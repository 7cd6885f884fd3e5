"""Running stgrun."""

import json
import subprocess
from contextlib import contextmanager

from support import EXAMPLES, STGRUN, run

LISTS = """
times !n action = if n == 0 then () else do { action n; times (n - 1) action }
build !n !xs = if n == 0 then xs else build (n - 1) (Cons n xs)
length !n xs = case xs of { Nil -> n; Cons _ rest -> length (n + 1) rest }
"""

# It prints a line once it holds a chain of 100,000 thunks, and then sleeps.
SERVER = """
bump counter = do { n <- takeMVar counter; putMVar counter (n + 1) }
main = do { counter <- newMVar 0; times 100_000 (\\_ -> bump counter); print "ready";
    delay 100_000_000; readMVar counter }"""


def program(folder, source, name="t.stg"):
    """An example's path, or that of a new file with this source and the list functions."""
    if source.endswith(".stg"):
        return EXAMPLES / source
    path = folder / name
    path.write_text(source + "\n" + LISTS)
    return path


def stgrun(folder, source, *flags, arguments=(), prefix=()):
    return run(*prefix, STGRUN, program(folder, source), *arguments, "+RTS", "-M1g", *flags,
               cwd=folder)


def read_report(folder):
    return json.loads((folder / "report.json").read_text())


def study(folder, source, *flags, **options):
    """The finished process, and its JSON report."""
    done = stgrun(folder, source, "--json=report.json", *flags, **options)
    assert (folder / "report.json").exists(), done.stderr
    return done, read_report(folder)


def kinds(report):
    return [finding["kind"] for finding in report["findings"]]


@contextmanager
def running(folder, source, *flags):
    """A process that has printed its first line."""
    command = [STGRUN, program(folder, source), "+RTS", "-M1g", *flags]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.PIPE,
                          text=True) as process:
        try:
            assert process.stdout.readline()
            yield process
        finally:
            process.kill()
