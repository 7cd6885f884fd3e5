"""The static command, in a root that has nothing but it, a program and /proc."""

import json
import shlex
import shutil

import pytest

from support import BUILD, ROOT, RTSCOPE, USUAL_FLAGS, compile_haskell, run
from test_explore import Terminal

NAME = "Größe語"


def inside(root, *arguments, terminal="dumb"):
    return ["env", "-i", f"TERM={terminal}", shutil.which("unshare"), "--map-root-user", "--pid",
            "--fork", "--mount-proc", f"--root={root}", "/rtscope", *arguments]


@pytest.fixture(name="root", scope="module")
def studied_in_an_empty_root(tmp_path_factory):
    if b"san.so" in RTSCOPE.read_bytes():
        pytest.skip("a sanitizer cannot be linked statically")
    root = tmp_path_factory.mktemp("root")
    (root / "proc").mkdir()
    shutil.copy(BUILD / "static" / "rtscope", root)
    source = ROOT / "tests" / "programs" / "install" / "Words.hs"
    shutil.copy(compile_haskell(source, (*USUAL_FLAGS, "-optl-static", "-optl-pthread")), root)
    done = run(*inside(root, "run", "--leak-exitcode=9", "--json=report.json", "--html=page.html",
                       "--leak-report=report.txt", "--save=core", "/Words"))
    assert done.returncode == 9, done.stderr
    return root


def test_it_finds_the_leak_and_its_line(root):
    [finding] = json.loads((root / "report.json").read_text())["findings"]
    assert (finding["kind"], finding["element"]) == ("growth", NAME)
    assert "Words.hs:" in finding["location"]
    assert NAME in (root / "report.txt").read_text() and NAME in (root / "page.html").read_text()


def test_it_answers_as_the_ordinary_build_does(root):
    inner = run(*inside(root, "query", "core", "census"))
    assert NAME in inner.stdout, inner.stderr
    assert inner.stdout == run(RTSCOPE, "query", root / "core", "census").stdout


@pytest.mark.parametrize("kind", ["tmux-256color", "xterm-256color", "xterm-kitty"])
def test_explore_needs_no_terminfo_and_no_locale(root, tmp_path, kind):
    terminal = Terminal(tmp_path)
    terminal.tmux("new-session", "-d", "-x", "80", "-y", "24",
                  shlex.join(inside(root, "explore", "core", terminal=kind)) + "; echo is $?; cat")
    try:
        terminal.shows(r"q quit")
        assert terminal.has_colour()
        terminal.shows(r"^>.*Bin$", "2")
        terminal.shows(rf"^>.*{NAME}$", "Down")
        terminal.shows(r"^is 0", "q")
    finally:
        terminal.tmux("kill-server")
