"""The leaking program that the tests of reports share, and one run of it with every output."""

import functools
import json
import tempfile
from pathlib import Path

from support import ROOT, compile_haskell, report_of

SOURCE = ROOT / "tests" / "programs" / "report" / "Server.hs"
STORED = ROOT / "tests" / "e2e" / "data" / "format-1.json"
EVERY_FLAG = ("-hr", "--fragmentation", "--blackholes", "--html=report.html", "--folded=stacks",
              "--thunk-graph=thunks.dot")
# Ends a script, a quoted string and a line, drives a terminal, and turns text around.
HOSTILE = '</script><img src=x onerror="hacked=1">"\\N;&amp;\x1b[2J\n\x9b\u202e'


def server():
    return compile_haskell(SOURCE)


@functools.cache
def scratch():
    return tempfile.TemporaryDirectory(prefix="rtscope-reports-")


@functools.cache
def full_run():
    """The folder with the outputs, the finished process and the JSON report. Only read them."""
    folder = Path(scratch().name)
    done, report = report_of(folder, *EVERY_FLAG, server(), 60)
    assert done.returncode == 0, done.stderr
    return folder, done, report


def stored():
    return json.loads(STORED.read_text())


def renamed(value, name):
    """A report with `name` for every string but the words of our own vocabulary."""
    if isinstance(value, dict):
        return {key: item if key in ("kind", "state", "moment", "trend") else renamed(item, name)
                for key, item in value.items()}
    if isinstance(value, list):
        return [renamed(item, name) for item in value]
    return name if isinstance(value, str) else value


def saved(folder, report):
    path = Path(folder) / "saved.json"
    path.write_text(json.dumps(report))
    return path
