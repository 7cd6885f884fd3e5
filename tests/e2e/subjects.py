"""Starting, watching and ending the processes that rtscope is run on or attached to."""

import contextlib
import functools
import json
import os
import pty
import select
import shutil
import signal
import subprocess
import tempfile
import time
import zlib
from pathlib import Path

from support import BUILD, ROOT, RTSCOPE, compile_haskell

SOURCE = ROOT / "tests" / "programs" / "attach" / "Subject.hs"
ENTRY_BYTES = 80  # a Bin and two boxed Ints
PATIENCE = 60
NOBODY = 65534


def subject(threaded=True, *flags):
    return compile_haskell(SOURCE, ("-O", *["-threaded"] * threaded, *flags))


@functools.cache
def faults_library():
    library = BUILD / "tests" / "Faults.so"
    library.parent.mkdir(parents=True, exist_ok=True)
    subprocess.run(["cc", "-D_GNU_SOURCE", "-shared", "-fPIC", "-o", library,
                    SOURCE.with_name("Faults.c")], check=True)
    return library


def with_faults(**faults):
    """An environment in which rtscope meets the faults that Faults.c describes."""
    return {**os.environ, "LD_PRELOAD": str(faults_library()),
            "ASAN_OPTIONS": "verify_asan_link_order=0",
            **{f"FAULT_{name.upper()}": str(value) for name, value in faults.items()}}


def until(condition, what):
    """The first true value of a condition."""
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, f"timed out waiting until {what}"
        time.sleep(0.003)
    return value


def read_line(stream):
    """One line of an unbuffered pipe, without its end."""
    line = b""
    while not line.endswith(b"\n"):
        assert select.select([stream], [], [], PATIENCE)[0], f"timed out after {line!r}"
        byte = stream.read(1)
        assert byte, f"the output ended after {line!r}"
        line += byte
    return line.decode().rstrip("\n")


@contextlib.contextmanager
def started(*command, ready=False, **options):
    """A process with pipes, in a process group of its own, which is killed afterwards."""
    pipe = subprocess.PIPE
    options = {"stdin": pipe, "stdout": pipe, "stderr": pipe, **options}
    with subprocess.Popen([str(word) for word in command], bufsize=0, process_group=0,
                          **options) as process:
        try:
            if ready:
                assert read_line(process.stdout) == "ready"
            yield process
        finally:
            if process.returncode is None or members(process.pid):
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)


def supervised(folder, *command, flags=(), **options):
    """`started`, under rtscope run, with the report going to `saved_report`."""
    return started(RTSCOPE, "run", "--json=report.json", *flags, *command, cwd=folder, **options)


def saved_report(folder):
    return json.loads((Path(folder) / "report.json").read_text())


def finish(process):
    """Closes the process's input and waits for its end: the rest of its output, and its errors."""
    output, errors = process.communicate(timeout=PATIENCE)
    return output.decode(), errors.decode()


def status(pid):
    """The fields of /proc/PID/status; none if the process has gone."""
    try:
        lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    except OSError:
        return {}
    return {name: value.strip() for name, _, value in (line.partition(":") for line in lines)}


def threads(pid):
    """The status of each thread."""
    return list(filter(None, (status(f"{pid}/task/{tid}")
                              for tid in os.listdir(f"/proc/{pid}/task"))))


def children(pid):
    found = []
    for path in Path(f"/proc/{pid}/task").glob("*/children"):
        with contextlib.suppress(OSError):
            found += map(int, path.read_text().split())
    return found


def members(group):
    """The processes of a process group, zombies included."""
    found = []
    for name in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError):
            if os.getpgid(int(name)) == group:
                found.append(int(name))
    return found


def is_free(pid):
    """Whether no thread is traced or stopped."""
    return all(thread["TracerPid"] == "0" and thread["State"][0] not in "tT"
               for thread in threads(pid))


@functools.cache
def calls_object():
    """calls.c, compiled. A change gives it another name, so that Guarded.hs is built again."""
    source = SOURCE.with_name("calls.c")
    path = BUILD / "tests" / f"calls-{zlib.crc32(source.read_bytes())}.o"
    path.parent.mkdir(parents=True, exist_ok=True)
    subprocess.run(["cc", "-D_GNU_SOURCE", "-O", "-fPIC", "-c", "-o", path, source], check=True)
    return path


def guarded(threaded=True):
    return compile_haskell(SOURCE.with_name("Guarded.hs"),
                           ("-O", *(["-threaded"] if threaded else []), str(calls_object())))


def bins(report):
    return sum(row["objects"] for row in report["peak"]["census"] if row["name"].endswith(".Bin"))


def unprivileged(user=NOBODY):
    """Options that start a process as an ordinary user."""
    return {"user": user, "group": user, "extra_groups": []} if os.geteuid() == 0 else {}


@contextlib.contextmanager
def public_folder(*programs):
    """A folder that any user may write, holding rtscope and the programs."""
    with tempfile.TemporaryDirectory() as name:
        os.chmod(name, 0o777)
        for program in RTSCOPE, *programs:
            shutil.copy(program, name)
        yield Path(name)


@contextlib.contextmanager
def shell_on_a_terminal(folder):
    """An interactive bash, and a function that types and then waits for some text."""
    pid, terminal = pty.fork()
    if pid == 0:
        os.chdir(folder)
        os.execvpe("bash", ["bash", "--norc", "--noprofile", "-i"],
                   {"PATH": os.environ["PATH"], "TERM": "dumb", "HISTFILE": ""})

    def converse(keys, awaited):
        os.write(terminal, keys.encode())
        seen = b""
        while awaited.encode() not in seen:
            assert select.select([terminal], [], [], PATIENCE)[0], seen
            seen += os.read(terminal, 1)

    try:
        yield pid, converse
    finally:
        for job in children(pid):
            with contextlib.suppress(ProcessLookupError):
                os.killpg(job, signal.SIGKILL)
        os.kill(pid, signal.SIGKILL)
        os.waitpid(pid, 0)
        os.close(terminal)
