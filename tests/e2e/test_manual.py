"""--help is the list of flags: the manual, the man pages and the completion must agree with it."""

import re

import pytest

from support import ROOT, RTSCOPE, STGRUN, run

DOCS = ROOT / "docs"
COMMANDS = pytest.mark.parametrize("command", [RTSCOPE, STGRUN], ids=["rtscope", "stgrun"])
FLAG = r"(?<![\w-])(?:--[a-z][a-z-]*|-[A-Za-z?]+)"
COMPLETE = r"""
    . /usr/share/bash-completion/bash_completion; . "$0"; compopt() { :; }
    COMP_LINE=$1 COMP_POINT=${#1}
    read -ra COMP_WORDS <<<"${1//=/ = }"
    [[ $1 != *' ' ]] || COMP_WORDS+=('')
    COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
    "_${COMP_WORDS[0]}"; printf '%s\n' "${COMPREPLY[@]}"
"""


def in_help(command):
    """The flags that begin the lines of --help. --version is in no +RTS section."""
    heads = re.findall(r"^  (-\S+(?:,? -\S+)*)", run(command, "--help").stdout, re.M)
    return set(re.findall(FLAG, " ".join(heads))) | {"--version"}


def completed(line, folder=None):
    done = run("bash", "-c", COMPLETE, DOCS / "completion.bash", line, cwd=folder)
    assert done.stderr == ""
    return {word.rstrip("=") for word in done.stdout.split()}


@COMMANDS
def test_help_and_version_go_to_stdout(command):
    usage, version = run(command, "--help"), run(command, "--version")
    assert (usage.returncode, usage.stderr, version.returncode, version.stderr) == (0, "", 0, "")
    assert usage.stdout.startswith(f"Usage: {command.name} ")
    assert run(command, "-h").stdout == usage.stdout
    number = re.search(r"^VERSION := (\S+)", (ROOT / "GNUmakefile").read_text(), re.M)[1]
    assert version.stdout == f"{command.name} {number}\n"
    wrong = run(command, "--no-such-flag")
    assert wrong.returncode != 0 and wrong.stdout == "" and "--no-such-flag" in wrong.stderr


@COMMANDS
def test_the_manual_lists_each_flag_once(command):
    sections = (DOCS / "flags.md").read_text().split("\n## ")
    ours = "".join(text for text in sections if text.startswith(("Both", command.name)))
    assert sorted(re.findall(rf"^\| `({FLAG})", ours, re.M)) == sorted(in_help(command))


@COMMANDS
def test_the_man_page_lists_each_flag(command):
    page = DOCS / f"{command.name}.1"
    tags = " ".join(re.findall(r"^\.T[PQ]\n(.*)", page.read_text(), re.M))
    plain = re.sub(r"\\f[BIR]", " ", tags).replace("\\-", "-")
    assert set(re.findall(FLAG, plain)) == in_help(command)
    assert run("groff", "-man", "-ww", "-z", "-Tutf8", page).stderr == ""


def test_completion_offers_each_flag():
    lines = ["rtscope -"] + [f"rtscope {verb} -" for verb in (
        "run", "attach", "core", "report", "query", "explore", "diff")]
    assert set().union(*map(completed, lines)) == in_help(RTSCOPE)
    offered = completed("stgrun -") | completed("stgrun a.stg +RTS -")
    assert offered - {"-RTS"} == in_help(STGRUN)


def test_completion_follows_the_command_line(tmp_path):
    for name in "a.json", "a.stg":
        (tmp_path / name).touch()
    kinds = run(RTSCOPE, "run", "--ignore=?").stderr.partition("one of ")[2]
    assert completed("rtscope run --ignore=") == set(kinds.replace(",", "").split())
    assert completed("rtscope r") == {"run", "report"}
    assert completed("rtscope report a", tmp_path) == {"a.json"}
    assert completed("rtscope run --html=a.j", tmp_path) == {"a.json"}
    assert completed("rtscope run ./server --js", tmp_path) == set()
    assert completed("stgrun a", tmp_path) == {"a.stg"}
