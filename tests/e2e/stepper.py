"""A Haskell process whose heap a test builds step by step, and cores of it."""

import resource
import subprocess
from pathlib import Path

from support import run

SOURCE = Path(__file__).resolve().parent / "programs" / "Stepper.hs"
LARGEST_CORE = 2 << 30  # a dump that took in the runtime's 1 TB reservation stops here


def line_of(text: str) -> str:
    """The place in the program of the first line that holds some text."""
    lines = SOURCE.read_text().splitlines()
    return f"{SOURCE.name}:{next(i for i, line in enumerate(lines, 1) if text in line)}"


def limit_files() -> None:
    resource.setrlimit(resource.RLIMIT_FSIZE, (LARGEST_CORE, LARGEST_CORE))


def allow_cores() -> None:
    _, hard = resource.getrlimit(resource.RLIMIT_CORE)
    resource.setrlimit(resource.RLIMIT_CORE, (LARGEST_CORE if hard < 0 else hard, hard))


class Stepper:
    def __init__(self, program: Path, folder: Path) -> None:
        self.folder = folder
        self.cores = 0
        self.process = subprocess.Popen(
            [program, "+RTS", "-T", "-M512m"], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
            text=True, bufsize=1, cwd=folder, env={"MALLOC_ARENA_MAX": "1"},
            preexec_fn=allow_cores)

    def __enter__(self) -> "Stepper":
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.communicate()

    def do(self, command: str) -> int:
        """Run one command: the live bytes after it, by the runtime's own count."""
        assert self.process.stdin and self.process.stdout
        self.process.stdin.write(command + "\n")
        return int(self.process.stdout.readline())

    def gcore(self) -> Path:
        self.cores += 1
        prefix = self.folder / f"gcore-{self.cores}"
        done = run("gcore", "-o", prefix, self.process.pid, preexec_fn=limit_files)
        assert done.returncode == 0, done.stderr
        return Path(f"{prefix}.{self.process.pid}")
