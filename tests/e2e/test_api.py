"""The two installed headers and their libraries, used as a user would."""

import re

import pytest

from compilers import compilers
from stepper import SOURCE, Stepper, line_of
from support import BUILD, ROOT, RTSCOPE, USUAL_FLAGS, run

API = ROOT / "rts" / "api"
LIBRARIES = ["-pthread", "-ldw", "-lelf", "-ljansson", "-lm"]
FIND_LEAKS = BUILD / "examples" / "find-leaks"


@pytest.mark.parametrize("library, manual", [("rtscope", "rtscope.3"), ("stgrt", "runtime.md")])
def test_a_library_exports_just_what_the_manual_shows(library, manual):
    text = (ROOT / "docs" / manual).read_text()
    if library == "rtscope":
        shown = re.findall(r"\\fB(rtscope[A-Z]\w+)\\fR\(", text)
    else:
        rows = re.findall(r"^\| (`.*?) \|", text.split("## Embedding")[1].split("\n## ")[0], re.M)
        shown = re.findall(r"`(\w+)[`(]", " ".join(rows))
    symbols = run("nm", "-g", "--defined-only", BUILD / "public" / f"lib{library}.a").stdout
    assert sorted(re.findall(r"^\w+ \w (\S+)$", symbols, re.M)) == sorted(shown) != []


def test_the_installed_header_agrees_with_the_runtime(tmp_path):
    ways = [[f"-I{API}", BUILD / "public/libstgrt.a"],
            [f"-I{BUILD}/patched/rts/runtime", f"-I{ROOT}/rts", BUILD / "lib/libstgrt.a",
             BUILD / "lib/librtscope.a"]]
    (tmp_path / "p.stg").write_text("main = print 7")
    outputs = []
    for way in ways:
        built = run("cc", "-Wall", "-Werror", ROOT / "tests/patched/embedding/Embed.c", *way,
                    *LIBRARIES, "-o", tmp_path / "embed")
        assert built.returncode == 0, built.stderr
        done = run(tmp_path / "embed", tmp_path / "p.stg")
        assert done.returncode == 0, done.stderr
        outputs.append(done.stdout)
    assert outputs[0] == outputs[1] and outputs[0].endswith("value 42\nvalue 8\n7\n")


def test_the_example_studies_a_process_and_its_cores(tmp_path):
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    with Stepper(compilers()[0].build(SOURCE, *USUAL_FLAGS), tmp_path) as stepper:
        for core in "first", "second":
            stepper.do("chain 500000")
            run(RTSCOPE, "attach", f"--save={tmp_path / core}", stepper.process.pid)
        live = run(FIND_LEAKS, stepper.process.pid, env={"TMPDIR": str(scratch)})
        assert stepper.do("cubes 10") > 0
    assert not list(scratch.iterdir())
    for done in live, run(FIND_LEAKS, tmp_path / "first", tmp_path / "second"):
        assert (done.returncode, done.stderr) == (0, "")
        assert done.stdout.startswith("thunk-chain: ") and line_of("the lazy sum") in done.stdout
    assert "5 samples" in live.stdout
    assert "give them in order" in run(FIND_LEAKS, tmp_path / "second", tmp_path / "first").stderr


@pytest.mark.parametrize("arguments, cause", [
    ([], "no sample yet"), (["0"], "there is no process 0"), ([SOURCE], SOURCE.name)])
def test_a_failure_names_its_cause(arguments, cause):
    done = run(FIND_LEAKS, *arguments)
    assert done.returncode == 1 and cause in done.stderr
