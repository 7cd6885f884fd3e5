"""What every end-to-end test needs: the built commands, and Haskell programs compiled once."""

import hashlib
import json
import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("RTSCOPE_BUILD", ROOT / "build"))
RTSCOPE = BUILD / "bin" / "rtscope"
STGRUN = BUILD / "bin" / "stgrun"
CASES = ROOT / "tests" / "cases"
EXAMPLES = ROOT / "docs" / "examples"
USUAL_FLAGS = ("-O", "-g1", "-threaded")


def compile_haskell(source, flags=USUAL_FLAGS, ghc="ghc", strip=False):
    """The executable of a Haskell program, cached under the build folder."""
    source = Path(source)
    key = hashlib.sha256(repr((source.read_bytes(), tuple(flags), str(ghc), strip)).encode())
    folder = BUILD / "haskell" / f"{source.stem}-{key.hexdigest()[:12]}"
    program = folder / source.stem
    if not program.exists():
        folder.mkdir(parents=True, exist_ok=True)
        partial = folder / "partial"
        subprocess.run(
            [ghc, "-v0", "-rtsopts", *flags, f"-i{CASES}", "-outputdir", folder / "objects",
             "-o", partial, source], check=True)
        if strip:
            subprocess.run(["strip", "--remove-section=.comment", partial], check=True)
        partial.rename(program)
    # A checkout can make the same source newer than its program, and rtscope would then ignore it.
    if source.stat().st_mtime > program.stat().st_mtime:
        program.touch()
    return program


def run(*command, timeout=120, **options):
    """Run a command to its end and capture its output as text."""
    return subprocess.run([str(word) for word in command], capture_output=True, text=True,
                          errors="replace", timeout=timeout, **options)


def report_of(folder, *arguments, command="run", **options):
    """Run rtscope in a folder: the finished process, and its JSON report."""
    path = Path(folder) / "report.json"
    done = run(RTSCOPE, command, f"--json={path}", *arguments, cwd=folder, **options)
    assert path.exists() and path.stat().st_size, done.stderr
    return done, json.loads(path.read_text())
