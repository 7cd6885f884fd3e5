"""Describes the program that gdb has stopped to the C library of Inspector.h, and asks it things.

Nothing here knows a layout: the library decodes, and answers in text.
"""

import ctypes
import functools
import os
import re
from ctypes import c_bool, c_char_p, c_size_t, c_uint64, c_void_p
from pathlib import Path
from typing import List, Optional, Tuple

import gdb

WORD_MASK = (1 << 64) - 1
LIBRARY = "lib/rtscope/librtscope-gdb.so"
READ_BYTES = ctypes.CFUNCTYPE(c_bool, c_void_p, c_uint64, c_void_p, c_size_t)
SIGNATURES = {
    "inspectorOpen": (c_void_p, [READ_BYTES]),
    "inspectorClose": (None, [c_void_p]),
    "inspectorAddMapping": (None, [c_void_p, c_uint64, c_uint64, c_uint64, c_char_p, c_char_p]),
    "inspectorRegisterNames": (c_char_p, []),
    "inspectorAddThread": (None, [c_void_p, ctypes.POINTER(c_uint64)]),
    "inspectorSetCore": (None, [c_void_p, c_char_p]),
    "inspectorAsk": (c_bool, [c_void_p, c_char_p, c_char_p, c_uint64, c_uint64, c_char_p,
                              c_char_p]),
    "inspectorText": (c_char_p, [c_void_p]),
}
MAPPING = re.compile(r"^ *(0x\w+) +(0x\w+) +0x\w+ +(0x\w+) +([-r][-w][-x][ps]) *(.*?) *$", re.M)
CORE_FILE = re.compile(r"core dump file:\s*`(.*)',\s+file type")


@functools.lru_cache(maxsize=None)
def library() -> ctypes.PyDLL:
    """The scripts are in PREFIX/share/rtscope/gdb, or in the gdb folder of a source tree."""
    here = Path(__file__).resolve().parent
    installed = here.parts[-3:] == ("share", "rtscope", "gdb")
    prefix = here.parents[2] if installed else here.parent / os.getenv("RTSCOPE_BUILD", "build")
    try:
        loaded = ctypes.PyDLL(str(prefix / LIBRARY))
    except OSError as error:
        raise gdb.GdbError(f"rtscope's library does not load; has `make` been run? {error}")
    for name, (result, arguments) in SIGNATURES.items():
        function = getattr(loaded, name)
        function.restype, function.argtypes = result, arguments
    return loaded


def mappings() -> List[Tuple[int, int, int, bytes, bytes]]:
    listing = gdb.execute("info proc mappings", to_string=True)
    found = [(int(start, 16), int(end, 16), int(offset, 16), modes.encode(), os.fsencode(name))
             for start, end, offset, modes, name in MAPPING.findall(listing)]
    if not found:
        raise gdb.GdbError("gdb lists no mappings with their permissions; that needs gdb 12")
    return found


def registers_of_threads() -> List[List[int]]:
    """This switches threads and back, which a pretty-printer must not do."""
    names = library().inspectorRegisterNames().decode().split()
    threads = gdb.selected_inferior().threads()
    if any(thread.is_running() for thread in threads):
        raise gdb.GdbError("some threads are running; stop them all with `interrupt -a`")
    selected, level = gdb.selected_thread(), gdb.selected_frame().level()
    found = []
    try:
        for thread in threads:
            thread.switch()
            frame = gdb.newest_frame()
            found.append([int(frame.read_register(name)) & WORD_MASK for name in names])
    finally:
        selected.switch()
        frame = gdb.newest_frame()
        for _ in range(level):
            frame = frame.older()
        frame.select()
    return found


class Inspector:
    """The library's state for the selected inferior, kept until it runs something else."""

    def __init__(self) -> None:
        self.handle: Optional[int] = None
        self.identity = (0, 0)
        self.core: Optional[str] = None
        self.interrupted = False
        self.callback = READ_BYTES(self.read)

    def forget(self, _event: object = None) -> None:
        self.identity = (0, 0)

    def read(self, _source: int, address: int, buffer: int, size: int) -> bool:
        """Called from C, so nothing may be raised."""
        try:
            if not self.interrupted:
                data = bytes(gdb.selected_inferior().read_memory(address, size))
                ctypes.memmove(buffer, data, size)
                return True
        except KeyboardInterrupt:
            self.interrupted = True
        except (gdb.error, MemoryError, OverflowError, ValueError):
            pass
        return False

    def follow_inferior(self) -> None:
        inferior = gdb.selected_inferior()
        if not inferior.threads():
            raise gdb.GdbError("the program is not running, and no core is loaded")
        if self.identity == (inferior.num, inferior.pid):
            return
        core = None
        if inferior.connection.type == "core":
            core = CORE_FILE.search(gdb.execute("info target", to_string=True))
        if self.handle:
            library().inspectorClose(self.handle)
        self.handle = library().inspectorOpen(self.callback)
        if not self.handle:
            raise gdb.GdbError("out of memory")
        self.core = core[1] if core else None
        self.identity = (inferior.num, inferior.pid)

    def describe(self, with_registers: bool) -> None:
        if self.core:
            library().inspectorSetCore(self.handle, os.fsencode(self.core))
            return
        threads = registers_of_threads() if with_registers else []
        for mapping in mappings():
            library().inspectorAddMapping(self.handle, *mapping)
        for values in threads:
            library().inspectorAddThread(self.handle, (c_uint64 * len(values))(*values))

    def ask(self, question: str, subject: int = 0, amount: int = 0, name: str = "",
            held_by: str = "", *, with_registers: bool = False) -> str:
        """The answer, in characters that gdb can print. Raises gdb.GdbError with the cause."""
        self.follow_inferior()
        program = os.fsencode(gdb.current_progspace().filename or "")
        self.interrupted = False
        try:
            self.describe(with_registers)
            answered = library().inspectorAsk(
                self.handle, program, question.encode(), subject & WORD_MASK, amount,
                name.encode() or None, held_by.encode() or None)
            if self.interrupted:
                raise KeyboardInterrupt
        except BaseException:
            self.forget()
            raise
        text: str = library().inspectorText(self.handle).decode(errors="replace")
        charset = gdb.host_charset()
        text = text.encode(charset, "backslashreplace").decode(charset)
        if not answered:
            raise gdb.GdbError(text)
        return text
