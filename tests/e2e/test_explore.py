"""rtscope explore, driven in tmux."""

import contextlib
import re
import shlex
import subprocess

from heaps import CUSTOMERS, customers, customers_core, save
from subjects import is_free, members, read_line, started, until
from support import CASES, RTSCOPE, compile_haskell, run


class Terminal:
    def __init__(self, folder):
        self.socket = folder / "tmux"

    def tmux(self, *words):
        return subprocess.run(["tmux", "-u", "-f", "/dev/null", "-S", self.socket, *words],
                              capture_output=True, encoding="utf-8", check=True).stdout

    def shows(self, pattern, *keys):
        """Presses the keys, and gives the screen once it has the pattern."""
        if keys:
            self.tmux("send-keys", *keys)
        screens = []

        def look():
            screens[:] = [self.tmux("capture-pane", "-p")]
            return re.search(pattern, screens[0], re.M)
        try:
            until(look, f"the screen has {pattern}")
        except AssertionError as error:
            raise AssertionError(f"{error}\n{screens[0]}") from None
        return screens[0]

    def has_colour(self):
        return bool(re.search(r"\x1b\[(\d+;)*3[1-7]m", self.tmux("capture-pane", "-p", "-e")))


@contextlib.contextmanager
def exploring(folder, subject, environment="NO_COLOR="):
    terminal = Terminal(folder)
    command = shlex.join([str(RTSCOPE), "explore", str(subject)])
    terminal.tmux("new-session", "-d", "-x", "80", "-y", "24", "-c", folder,
                  f"LC_ALL=C {environment} {command}; echo status $?; cat")
    try:
        terminal.shows(r"q quit")
        yield terminal
    finally:
        terminal.tmux("kill-server")


def test_it_goes_down_up_and_back(tmp_path):
    with exploring(tmp_path, customers_core()) as terminal:
        screen = terminal.shows(r"^>.*Db\.archived -> Map$")
        assert "Db.active -> Map" in screen and "kept only by slices" in screen
        assert terminal.has_colour()
        terminal.shows(r"^>.*Db\.active -> Map$", "Down")
        terminal.shows(r"retained 0x(.*\n)+>.*Bin: fromList", "d")
        terminal.shows(r"^>.*of Bin: ", "r")
        terminal.shows(r"^>.*#1  active of Db", "r")
        terminal.shows(r"#2  archived = fromList", "Enter")
        terminal.shows(r"shortest path.*\n +thread 1\n(.*\n)+.*-> Db$", "p")
        terminal.shows(r"overview(.*\n)+>.*Db\.active", "Left", "BSpace", "h", "Left", "Left")
        terminal.shows(r"^status 0", "q")


def test_each_view_opens(tmp_path):
    with exploring(tmp_path, customers_core()) as terminal:
        terminal.shows(rf" {CUSTOMERS:,}  Customer$", "2")
        terminal.shows(r"live instances of ARR_WORDS.*\n\n.*held by(.*\n)+>.*Db\.archived", "Enter")
        terminal.shows(r"4,000 live instances of ARR_WORDS held by", "Enter")
        terminal.shows(r"\((\d+)/\1, m for more\)", "End")
        terminal.shows(r"\(10\d/40\d", "m")
        terminal.shows(r"objects  site$", "3")
        terminal.shows(r"1 thread: .*\n.*thread 1\n(.*\n)*.*Customers\.hs:\d+", "4")
        terminal.shows(r"duplicates of strings", "5")
        terminal.shows(r"^>.*thread 1 -> <thread 1>", "6")
        terminal.shows(r"search for a constructor", "?")
        terminal.shows(r"no object", "r")


def test_it_goes_down_by_type_and_up_to_the_holders(tmp_path):
    with exploring(tmp_path, customers_core()) as terminal:
        terminal.shows(r"by type\n.* 2  \S*Bin$", "d")
        terminal.shows(r"^>.* 2  \S*Bin$", "j", "j", "j", "j")
        terminal.shows(r" 3,999 objects(.*\n)+>.* 3,999  Customer$", "Enter")
        terminal.shows(r"^>.* 3,999  \S*(PS|BS)$", "d")
        terminal.shows(r"^>.* 4,000  thread 1 .*Db\.archived", "Left", "r")
        terminal.shows(rf"{CUSTOMERS:,} live instances of Customer$", "Left", "i")


def test_a_long_value_is_shown_whole(tmp_path):
    with exploring(tmp_path, customers_core()) as terminal:
        terminal.shows(r'^>.*"4321xxxx"', "/", "4321xxxx", "Enter")
        screen = terminal.shows(r"^ value +<4,080 bytes", "d", "d", "Enter")
        assert '"4321' + 396 * "x" + '"...>' in re.sub(r"\s", "", screen)


def test_search_wide_characters_and_resizing(tmp_path):
    with exploring(tmp_path, customers_core(), "NO_COLOR=1") as terminal:
        assert not terminal.has_colour()
        terminal.shows(r"  Customer$", "/", "custoM", "Enter")
        terminal.shows(r'^>.*"日本国 Japan \\ESC\[31m"$', "/", "本語", "BSpace", "国", "Enter")
        terminal.tmux("resize-window", "-x", "31", "-y", "10")
        assert len(terminal.shows(r'^ .*"日 ?>$').splitlines()) == 10
        terminal.tmux("resize-window", "-x", "1", "-y", "1")
        terminal.tmux("send-keys", "j", "NPage")
        terminal.tmux("resize-window", "-x", "120", "-y", "40")
        terminal.shows(r"(.*Japan.*\n){30}")
        terminal.shows(r"there is no object at 0x10", "/", "0", "x10", "Enter")


def test_bytes_are_saved_and_nothing_is_overwritten(tmp_path):
    with exploring(tmp_path, customers_core()) as terminal:
        terminal.shows(r"Only a byte array", "s")
        terminal.shows(r'^>.*"4321xxxx"', "/", "4321xxxx", "Enter")
        terminal.shows(r"Saved 8 bytes to slice", "s", "slice", "Enter")
        terminal.shows(r"^>.*<4,080 bytes", "d", "d")
        terminal.shows(r"Not saved: File exists", "s", "slice", "Enter")
        terminal.shows(r"Saved 4,080 bytes to whole", "s", "whole", "Enter")
    assert (tmp_path / "slice").read_text() == "4321xxxx"
    assert (tmp_path / "whole").read_text() == "4321".ljust(4080, "x")


def test_a_process_is_held_for_one_snapshot_only(tmp_path):
    with customers("all") as (process, _), exploring(tmp_path, process.pid) as terminal:
        assert is_free(process.pid) and members(process.pid) == [process.pid]
        process.stdin.write(b"\n")
        read_line(process.stdout)
        process.kill()
        process.wait()
        terminal.shows(rf" {CUSTOMERS:,}  Customer$", "2")
        terminal.shows(r"Customers\.hs:\d+", "4")


def test_it_opens_on_the_findings(tmp_path):
    program = compile_haskell(CASES.parent / "bench" / "Shapes.hs", ("-O", "-g1"))
    with started(program, "chain", 400000, 0) as process:
        read_line(process.stdout)
        core = save(process.pid, "chain")
    with exploring(tmp_path, core) as terminal:
        terminal.shows(r"^>thunk-chain: .* 400,000 deep")
        terminal.shows(r"object +0x\w+  THUNK.*\s+9\.2 MiB$", "Enter")


def test_it_needs_a_terminal():
    done = run(RTSCOPE, "explore", customers_core())
    assert done.returncode == 125 and "rtscope query" in done.stderr
