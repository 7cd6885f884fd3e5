"""The `rts` commands and the pretty-printers."""

import functools
import inspect
from typing import Any, Callable, Iterator, Optional, Tuple

import gdb
import gdb.printing

from rtscope_inspector import WORD_MASK, Inspector

INSPECTOR = Inspector()

# By the name of the type pointed to, in stgrun or in GHC's runtime, where a struct's tag ends in _.
CLOSURE_TYPES = """StgClosure StgThunk StgSelector StgInd StgIndStatic StgPAP StgAP StgAP_STACK
    StgBox StgArrBytes StgMutArrPtrs StgSmallMutArrPtrs StgMutVar StgMVar StgMVarTSOQueue StgTVar
    StgWeak StgBCO StgTSO StgBlockingQueue MessageBlackHole MessageThrowTo""".split()
QUESTIONS = {**dict.fromkeys(CLOSURE_TYPES, "print closure"),
             "StgStack": "print stack", "bdescr": "print descriptor"}


def number_of(expression: str) -> int:
    """The value of a pointer or integer; the address of a struct or of a symbol with no type."""
    try:
        value = gdb.parse_and_eval(expression)
    except gdb.error as error:
        if "unknown type" not in str(error):
            raise
        value = gdb.parse_and_eval(f"&({expression})")
    code = value.type.strip_typedefs().code
    if code in (gdb.TYPE_CODE_PTR, gdb.TYPE_CODE_INT):
        return int(value) & WORD_MASK
    if value.address is None or code == gdb.TYPE_CODE_FLT:
        raise gdb.GdbError(f"{expression} is not an address or a whole number")
    return int(value.address)


def amount_of(word: str, default: int) -> int:
    if word and not (word.isascii() and word.isdigit()):
        raise gdb.GdbError(f"expected a whole number, not {word}")
    return min(int(word[:20]), WORD_MASK) if word else default


def subject_and_amount(line: str, default: int) -> Tuple[int, int]:
    """An expression may hold spaces, so a last number is the amount only if it has to be."""
    if not line:
        raise gdb.GdbError("an address is needed: any expression that gives one")
    expression, _, last = line.rpartition(" ")
    try:
        return number_of(line), default
    except gdb.error:
        if not expression or not last.isdigit():
            raise
    return number_of(expression), amount_of(last, default)


def closure(line: str) -> Tuple[int, int]:
    """Show the closure that a pointer leads to, and its pointer fields.
    Usage: rts closure EXPR [DEPTH]

    EXPR is a pointer, tagged or not, a register, or the symbol of a static closure.
    DEPTH is how many levels to show: 3 by default, and at most 64."""
    return subject_and_amount(line, 3)


def block(line: str) -> Tuple[int, int]:
    """Show the block group that holds an address: its owner, generation and flags.
    Usage: rts block ADDR

    ADDR may also be the address of a block descriptor."""
    return subject_and_amount(line, 0)


def mblocks(line: str) -> Tuple[int, int]:
    """List the megablocks, with the owners of their blocks.
    Usage: rts mblocks [ROWS]

    Adjacent megablocks that are alike share a row. ROWS is 100 by default."""
    return 0, amount_of(line, 100)


def threads(line: str) -> Tuple[int, int]:
    """List the unfinished Haskell threads, with their states and what each waits on.
    Usage: rts threads [ROWS]

    ROWS is 100 by default."""
    return 0, amount_of(line, 100)


def backtrace(line: str) -> Tuple[int, int]:
    """Show the stack of a Haskell thread, youngest frame first.
    Usage: rts backtrace [THREAD [ROWS]]

    THREAD is a number from `rts threads`, or a pointer to a TSO. Without it, or with 0,
    the running threads are shown, or the first ten if none is running.
    Repeated frames are folded. ROWS is 50 by default."""
    return subject_and_amount(line or "0", 50)


def retainers(line: str) -> Tuple[int, int]:
    """Show what points to a closure, and a path to it from a root.
    Usage: rts retainers ADDR [ROWS]

    ADDR may be anywhere inside the closure. ROWS limits the pointers: 20 by default."""
    return subject_and_amount(line, 20)


def census(line: str) -> Tuple[int, int]:
    """Count the live closures by constructor or type, as +RTS -hT does.
    Usage: rts census [ROWS]

    ROWS is 20 by default."""
    return 0, amount_of(line, 20)


def show(line: str) -> Tuple[int, int]:
    """Show a value as Haskell would, as far as it is evaluated.
    Usage: rts show EXPR [DEPTH]

    EXPR is as for `rts closure`. DEPTH is 8 by default, and at most 64."""
    return subject_and_amount(line, 8)


def largest(line: str) -> Tuple[int, int]:
    """List the structures that retain the most, with their holders and addresses.
    Usage: rts largest [ROWS]

    ROWS is 20 by default."""
    return 0, amount_of(line, 20)


def name_and_rest(line: str) -> Tuple[str, str]:
    if not line:
        raise gdb.GdbError("a name is needed: a constructor, a closure type or a place")
    name, _, rest = line.partition(" ")
    return name, rest.strip()


def holders(line: str) -> Tuple[int, int, str]:
    """List all the objects of a type by the way to them, largest first.
    Usage: rts holders NAME [ROWS]

    NAME is a constructor, a closure type or a place. ROWS is 20 by default."""
    name, rows = name_and_rest(line)
    return 0, amount_of(rows, 20), name


def instances(line: str) -> Tuple[int, int, str, str]:
    """List the 20 objects of a type that retain the most, with their addresses.
    Usage: rts instances NAME [HOLDER]

    With HOLDER, only those whose row of `rts holders` has that text."""
    return (0, 20, *name_and_rest(line))


def retained(line: str) -> Tuple[int, int]:
    """List what would be freed with a closure, as objects and by type.
    Usage: rts retained [ADDR [ROWS]]

    Without ADDR, or with 0, it starts above the roots. ROWS is 20 by default."""
    return subject_and_amount(line or "0", 20)


def waste(line: str) -> Tuple[int, int]:
    """List duplicates, buffers that only slices keep, and Strings, by holder.
    Usage: rts waste [ROWS]

    ROWS is 20 by default."""
    return 0, amount_of(line, 20)


def no_arguments(line: str) -> Tuple[int, int]:
    if line:
        raise gdb.GdbError("this command takes no arguments")
    return 0, 0


def leaks(line: str) -> Tuple[int, int]:
    """Print the leak report for the heap as it is now.
    Usage: rts leaks

    One moment shows lost blocks and thunk chains, but not growth."""
    return no_arguments(line)


def sanity(line: str) -> Tuple[int, int]:
    """Check the heap for corruption, as --sanity does.
    Usage: rts sanity"""
    return no_arguments(line)


class Rts(gdb.Command):  # type: ignore[misc]
    """Inspect the heap and threads of a Haskell program or of stgrun, live or from a core.
No debug information or symbols are needed, and the program is never changed."""

    def __init__(self) -> None:
        super().__init__("rts", gdb.COMMAND_DATA, gdb.COMPLETE_COMMAND, True)

    def invoke(self, line: str, _from_tty: bool) -> None:
        if line:
            raise gdb.GdbError(f"there is no command `rts {line}`; try `help rts`")
        gdb.execute("help rts")


class Subcommand(gdb.Command):  # type: ignore[misc]
    """Takes its name and help from the function that parses its arguments."""

    def __init__(self, parse: Callable[[str], Tuple[Any, ...]]) -> None:
        self.parse = parse
        self.__doc__ = inspect.getdoc(parse)
        super().__init__(f"rts {parse.__name__}", gdb.COMMAND_DATA, gdb.COMPLETE_EXPRESSION)

    def invoke(self, line: str, _from_tty: bool) -> None:
        self.dont_repeat()
        try:
            words = self.parse(line.strip())
            gdb.write(INSPECTOR.ask(self.parse.__name__, *words, with_registers=True))
        except (gdb.error, UnicodeError) as error:
            raise gdb.GdbError(str(error))
        except KeyboardInterrupt:
            raise gdb.GdbError("interrupted")


class Printed:
    def __init__(self, text: str) -> None:
        self.text = text

    def to_string(self) -> str:
        return self.text


def names_of(of: gdb.Type) -> Iterator[str]:
    while True:
        yield (of.unqualified().name or "").rstrip("_")
        if of.code != gdb.TYPE_CODE_TYPEDEF:
            return
        of = of.target()


class Printers(gdb.printing.PrettyPrinter):  # type: ignore[misc]
    """For pointers only, so `print *p` still shows the struct. What fails is left to gdb."""

    def __call__(self, value: gdb.Value) -> Optional[Printed]:
        pointer = value.type.strip_typedefs()
        if pointer.code != gdb.TYPE_CODE_PTR:
            return None
        question = next(filter(None, map(QUESTIONS.get, names_of(pointer.target()))), None)
        try:
            address = int(value) if question else 0
            if question and address:
                return Printed(INSPECTOR.ask(question, address))
        except (gdb.error, gdb.GdbError, UnicodeError):
            pass
        return None


@functools.lru_cache(maxsize=None)
def register() -> None:
    """Once, however often the script is loaded."""
    Rts()
    for parse in (closure, show, block, mblocks, threads, backtrace, retainers, census, largest,
                  holders, instances, retained, waste, leaks, sanity):
        Subcommand(parse)
    gdb.printing.register_pretty_printer(None, Printers("rtscope"))
    for event in gdb.events.exited, gdb.events.new_objfile, gdb.events.connection_removed:
        event.connect(INSPECTOR.forget)
