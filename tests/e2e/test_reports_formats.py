"""The outputs that other programs read, given to those programs: hp2ps and dot."""

import json
import os
import re
import signal

import pytest

from server import HOSTILE, full_run, renamed, saved, server, stored
from subjects import children, finish, read_line, started, until
from support import EXAMPLES, RTSCOPE, STGRUN, report_of, run


def samples_of(profile):
    """The bands of each sample but the empty first one."""
    bodies = re.findall(r"^BEGIN_SAMPLE \S+\n(.*?)^END_SAMPLE", profile.read_text(), re.M | re.S)
    return [{name: int(size) for name, size in (line.split("\t") for line in body.splitlines())}
            for body in bodies[1:]]


def drawn_by_hp2ps(profile, folder):
    with open(profile) as source:
        done = run("hp2ps", "-c", stdin=source, cwd=folder)
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.startswith("%!PS") and "showpage" in done.stdout
    return done.stdout


def test_hp2ps_draws_a_profile_by_type(tmp_path):
    _, report = report_of(tmp_path, "-hT", server(), 20)
    assert "(THUNK_1_0) show" in drawn_by_hp2ps(tmp_path / "Server.hp", tmp_path)
    samples = samples_of(tmp_path / "Server.hp")
    assert len(samples) == len(report["samples"])
    assert {row["name"]: row["bytes"] for row in report["peak"]["census"]} in samples


def test_hp2ps_draws_a_profile_by_retainer(tmp_path):
    folder, _, report = full_run()
    assert "MUT_VAR" in drawn_by_hp2ps(folder / "Server.hp", tmp_path)
    largest = report["peak"]["retainers"][0]
    assert any(name.startswith(f"({largest['id']})") and size == largest["bytes"]
               for sample in samples_of(folder / "Server.hp") for name, size in sample.items())
    listed = f"SET {largest['id']} = {{{', '.join(largest['set'])}}}\n"
    assert listed in (folder / "Server.prof").read_text()


def test_hp2ps_accepts_a_hostile_command(tmp_path):
    run(RTSCOPE, "run", "-hT", "--values", server(), 2, HOSTILE + "(((", cwd=tmp_path)
    assert "hacked" in drawn_by_hp2ps(tmp_path / "Server.hp", tmp_path)


@pytest.mark.parametrize("victim", ["program", "rtscope"])
def test_hp2ps_accepts_the_profile_after_a_kill(tmp_path, victim):
    profile = tmp_path / "Server.hp"
    with started(RTSCOPE, "run", "-hT", "-i0.02", server(), 2000, "+RTS", "-M1g",
                 cwd=tmp_path) as process:
        read_line(process.stdout)
        until(lambda: profile.exists() and len(samples_of(profile)) >= 4,
              "the profile has four samples")
        if victim == "rtscope":
            process.kill()
            process.wait()
        else:
            os.kill(children(process.pid)[0], signal.SIGKILL)
            assert "SIGKILL" in finish(process)[1]
    assert "(THUNK_1_0) show" in drawn_by_hp2ps(profile, tmp_path)


def stacks_of(path):
    lines = (line.rpartition(" ") for line in path.read_text().splitlines())
    return [(stack.split(";"), int(size)) for stack, _, size in lines]


def test_folded_stacks_add_up_to_the_dominator_tree():
    folder, _, report = full_run()
    stacks = stacks_of(folder / "stacks")
    assert sum(size for _, size in stacks) == report["dominators"][0]["retained_bytes"]
    chain, size = max((stack for stack in stacks if stack[0][-1] == "THUNK_1_0"),
                      key=lambda stack: stack[1])
    assert "MUT_VAR" in chain and size % 24 == 0 and 100_000 * 24 < size <= 600_000 * 24


def laid_out_by_dot(path):
    done = run("dot", "-Tjson", path)
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)


def text_of(node):
    return [step["text"] for step in node["_ldraw_"] if step["op"] == "T"]


def test_dot_draws_the_thunk_graph_with_its_figures():
    graph = laid_out_by_dot(full_run()[0] / "thunks.dot")
    chain = max(graph["objects"], key=lambda node: int(node["depth"]))
    depth = int(chain["depth"])
    assert len(graph["objects"]) < 40 and 100_000 < depth <= 600_000
    assert int(chain["reachable_thunks"]) == depth
    assert {f"THUNK_1_0 x {depth:,}", f"depth {depth:,}"} <= set(text_of(chain))
    holders = [graph["objects"][edge["tail"]] for edge in graph["edges"]
               if edge["head"] == chain["_gvid"] != edge["tail"]]
    assert any("MUT_VAR" in text_of(holder)[0] for holder in holders)


def test_stgrun_writes_the_same_formats(tmp_path):
    done = run(STGRUN, EXAMPLES / "lazy-thunk.stg", "+RTS", "-hT", "--leak-report", "--json=j",
               "--thunk-graph=g", cwd=tmp_path)
    assert "(THUNK_1_0) show" in drawn_by_hp2ps(tmp_path / "lazy-thunk.hp", tmp_path)
    assert max(int(node["depth"]) for node in laid_out_by_dot(tmp_path / "g")["objects"]) > 100_000
    assert run(RTSCOPE, "report", "j", cwd=tmp_path).stdout == done.stderr


def test_hostile_names_stay_text_for_dot_and_flame_graphs(tmp_path):
    report = renamed(stored(), HOSTILE)
    run(RTSCOPE, "report", "--thunk-graph=g", "--folded=f", saved(tmp_path, report), cwd=tmp_path)
    spelt = HOSTILE[:HOSTILE.index("\x1b")] + "\\x1b[2J\\x0a\\u009b\\u202e"
    nodes = laid_out_by_dot(tmp_path / "g")["objects"]
    assert len(nodes) == len(report["thunk_graph"]["nodes"])
    assert all(text_of(node)[0].startswith(spelt) for node in nodes)
    frames = {frame for stack, _ in stacks_of(tmp_path / "f") for frame in stack}
    assert frames == {spelt.replace(";", ",")}
