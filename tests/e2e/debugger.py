"""Drives a real gdb."""

from support import BUILD, run

SCRIPT = BUILD / "share" / "rtscope" / "gdb" / "rtscope-gdb.py"
MARK = "@@@ "


def debug(commands, *arguments, script=SCRIPT, **options):
    """What each command printed, errors included. For a repeated command, add spaces to it."""
    words = ["-iex", "set debuginfod enabled off", "-iex", f"add-auto-load-safe-path {BUILD}",
             "-ex", "set breakpoint pending on", *(["-x", script] if script else [])]
    for command in [*commands, "echo"]:
        words += ["-ex", f"echo \\n{MARK}\\n", "-ex", command]
    done = run("sh", "-c", 'exec gdb -nx -batch "$@" 2>&1', "gdb", *words, *arguments, **options)
    assert done.returncode == 0, done.stdout
    for trouble in "Traceback", "Python Exception", "Error occurred in Python", "internal-error":
        assert trouble not in done.stdout, done.stdout
    outputs = done.stdout.split(f"\n{MARK}\n")[1:-1]
    assert len(outputs) == len(commands), done.stdout
    return {command: output.strip("\n") for command, output in zip(commands, outputs)}
