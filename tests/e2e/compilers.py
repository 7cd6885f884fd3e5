"""The compilers to test with: `ghc`, and any that RTSCOPE_GHCS lists, separated by colons."""

import functools
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest
import support


@dataclass(frozen=True)
class Compiler:
    command: str
    version: str

    def __str__(self) -> str:
        return self.version

    @property
    def numbers(self) -> tuple[int, ...]:
        return tuple(int(part) for part in self.version.split("."))

    def dynamic_flags(self) -> tuple[str, ...]:
        """A compiler from tests/install-ghc has libraries that need their own suite's glibc."""
        libraries = Path(self.command).parent.parent / "usr/lib/x86_64-linux-gnu"
        loader = libraries / "ld-linux-x86-64.so.2"
        if not Path(self.command).is_absolute() or not loader.exists():
            return ("-dynamic",)
        return ("-dynamic", f"-optl-Wl,--allow-shlib-undefined,--dynamic-linker={loader},"
                            f"--disable-new-dtags,-rpath,{libraries}")

    @functools.cache
    def has_profiling_libraries(self) -> bool:
        folder = subprocess.check_output([self.command, "--print-libdir"], text=True).strip()
        return any(Path(folder).rglob("libHSbase*_p.a"))

    def build(self, source: Path, *flags: str, strip: bool = False) -> Path:
        if "-prof" in flags and not self.has_profiling_libraries():
            pytest.skip(f"GHC {self.version} has no profiling libraries")
        words = [word for flag in flags
                 for word in (self.dynamic_flags() if flag == "-dynamic" else (flag,))]
        program: Path = support.compile_haskell(source, words, self.command, strip)
        return program


@functools.cache
def compilers() -> list[Compiler]:
    """`ghc` comes first. A compiler's folder joins PATH, as its C compiler may be there."""
    found = []
    for command in ["ghc", *filter(None, os.environ.get("RTSCOPE_GHCS", "").split(":"))]:
        if os.sep in command:
            command = os.path.abspath(command)
            os.environ["PATH"] += os.pathsep + os.path.dirname(command)
        version = subprocess.check_output([command, "--numeric-version"], text=True).strip()
        found.append(Compiler(command, version))
    return found


def relabelled(folder: Path, program: Path, compiler: Compiler, version: str) -> Path:
    """A copy of a program that claims to come from another GHC."""
    old = compiler.version.encode()
    copy = folder / "relabelled"
    copy.write_bytes(program.read_bytes().replace(
        old + b"\0", version.encode().ljust(len(old) + 1, b"\0")))
    copy.chmod(0o755)
    return copy
