"""When memory is short, on the machine or in a cgroup, rtscope does less and says so."""

import re
import resource

import pytest

from subjects import finish, is_free, started, subject, with_faults
from support import RTSCOPE, report_of, run

MIB = 1 << 20
ENTRIES = 100000
GROUPS = "sys/fs/cgroup"


def machine(free):
    return {"meminfo": f"MemTotal: 99999999 kB\nMemAvailable: {free // 1024} kB\n"}


def version_2(free):
    """The limit that binds is the parent's, and cached files fill most of it."""
    return {"cgroup": "0::/pods/server\n",
            f"{GROUPS}/pods/server/memory.max": "max\n",
            f"{GROUPS}/pods/memory.max": f"{900 * MIB + free}\n",
            f"{GROUPS}/pods/memory.current": f"{900 * MIB + free}\n",
            f"{GROUPS}/pods/memory.stat":
                f"anon {900 * MIB}\ninactive_file {free // 2}\nactive_file {free // 2}\n"}


def version_1(free):
    """As in a container, where the mount is the group itself and its path names nothing."""
    return {"cgroup": "5:cpu,cpuacct:/other\n4:memory:/docker/f00d\n0::/\n",
            f"{GROUPS}/memory/memory.limit_in_bytes": f"{900 * MIB + free}\n",
            f"{GROUPS}/memory/memory.usage_in_bytes": f"{900 * MIB}\n"}


HOSTS = pytest.mark.parametrize("host", [machine, version_2, version_1])


def seeing(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return with_faults(host=folder)


@HOSTS
@pytest.mark.parametrize("free, skipped", [(4 * MIB, True), (800 * MIB, False)])
def test_the_objects_are_skipped_only_without_memory_for_them(tmp_path, host, free, skipped):
    done, report = report_of(tmp_path, subject(), "work", 5, env=seeing(tmp_path, host(free)))
    assert (done.returncode, done.stdout) == (0, run(subject(), "work", 5).stdout)
    assert any("not enough memory" in note for note in report["notes"]) == skipped
    assert (report["peak"]["objects"] < 2 * ENTRIES) == skipped


@HOSTS
def test_the_blocks_are_checked_when_the_heap_cannot_be_copied(tmp_path, host):
    with started(subject(), "idle", ENTRIES, "+RTS", "-I0", ready=True) as process:
        _, whole = report_of(tmp_path, "--passive", process.pid, command="attach")
        done, short = report_of(tmp_path, process.pid, command="attach",
                                env=seeing(tmp_path, host(4 * MIB)))
        assert is_free(process.pid)
        assert finish(process) == ("done\n", "")
    assert done.returncode == 0 and "only the blocks were checked" in done.stderr
    assert short["blocks"] == whole["blocks"] and short["blocks"]["owned"] > 1000
    assert (short["samples"], short["findings"], short["growth_judged"]) == ([], [], False)
    [note] = short["notes"]
    counted = MIB * float(re.search(r"counted (\S+) MiB .* Left out there: the census", note)[1])
    assert 0.9 * whole["peak"]["live_bytes"] < counted < whole["blocks"]["owned"] * 4096
    assert run(RTSCOPE, "report", tmp_path / "report.json").stdout == done.stderr


def test_the_blocks_are_checked_in_less_memory_than_the_heap(tmp_path):
    with started(subject(), "idle", 40 * ENTRIES, ready=True) as process:
        _, report = report_of(tmp_path, process.pid, command="attach",
                              env=seeing(tmp_path, machine(64 * MIB)))
        peak = run("/usr/bin/time", "-f%M", RTSCOPE, "attach", process.pid,
                   env=seeing(tmp_path, machine(64 * MIB))).stderr.split()[-1]
    assert report["blocks"]["owned"] * 4096 > 200 * MIB and int(peak) * 1024 < 64 * MIB


def test_a_core_is_not_said_to_be_saved_when_only_the_blocks_were_read(tmp_path):
    with started(subject(), "idle", ENTRIES, ready=True) as process:
        done = run(RTSCOPE, "attach", "--save=heap.core", process.pid, cwd=tmp_path,
                   env=seeing(tmp_path, machine(4 * MIB)))
    assert done.returncode == 125 and "cannot save heap.core: there was not enough" in done.stderr
    assert not (tmp_path / "heap.core").exists()


def test_passive_needs_no_memory_in_the_programs_own_group(tmp_path):
    files = version_2(4 * MIB)
    files["cgroup.others"], files["cgroup"] = files["cgroup"], "0::/\n"
    env = seeing(tmp_path, {**files, **machine(800 * MIB)})
    with started(subject(), "idle", ENTRIES, ready=True) as process:
        _, cloned = report_of(tmp_path, process.pid, command="attach", env=env)
        _, copied = report_of(tmp_path, "--passive", process.pid, command="attach", env=env)
    assert not cloned["samples"] and any("--passive" in note for note in cloned["notes"])
    assert copied["peak"]["objects"] >= 2 * ENTRIES and not copied["notes"]


@HOSTS
@pytest.mark.parametrize("flags", [(), ("--duration=600",)])
def test_attach_refuses_without_room_even_for_the_blocks(tmp_path, host, flags):
    with started(subject(), "idle", ENTRIES, ready=True) as process:
        done = run(RTSCOPE, "attach", *flags, process.pid, env=seeing(tmp_path, host(65536)))
        assert done.returncode == 125 and "a snapshot needs" in done.stderr
        assert is_free(process.pid)
        assert finish(process) == ("done\n", "")


def test_the_cheaper_analyses_are_given_when_the_others_do_not_fit(tmp_path):
    with started(subject(), "idle", ENTRIES, ready=True) as process:
        _, whole = report_of(tmp_path, "--save=heap.core", process.pid, command="attach")
    _, short = report_of(tmp_path, "heap.core", command="core",
                         env=seeing(tmp_path, version_2(4 * MIB)))
    assert short["peak"]["census"] == whole["peak"]["census"]
    assert [note.rpartition(": ")[2] for note in short["notes"] if "memory at hand" in note] == [
        "growth and thunks", "dominators"]
    assert whole["dominators"] and not short["dominators"]


def test_a_core_is_read_in_less_memory_than_its_heap(tmp_path):
    """The limit on data is a real one. It does not count a mapped file."""
    def limited():
        resource.setrlimit(resource.RLIMIT_DATA, (64 * MIB, 64 * MIB))

    with started(subject(), "idle", 20 * ENTRIES, ready=True) as process:
        _, whole = report_of(tmp_path, "--save=heap.core", process.pid, command="attach")
    refused = run(RTSCOPE, "core", "heap.core", cwd=tmp_path, preexec_fn=limited)
    assert refused.returncode == 125 and "memory" in refused.stderr
    (tmp_path / "scratch").mkdir()
    env = {**seeing(tmp_path, machine(32 * MIB)), "TMPDIR": str(tmp_path / "scratch")}
    _, short = report_of(tmp_path, "heap.core", command="core", env=env, preexec_fn=limited)
    assert short["peak"]["census"] == whole["peak"]["census"]
    assert short["peak"]["live_bytes"] > 64 * MIB and not list((tmp_path / "scratch").iterdir())


def attach_within(folder, files):
    """The report of a program whose cgroup is not ours. PID in the files stands for its id."""
    with started(subject(), "idle", ENTRIES, ready=True) as process:
        files = {name: text.replace("PID", str(process.pid)) for name, text in files.items()}
        env = seeing(folder, {"cgroup": "0::/\n", **machine(800 * MIB), **files})
        return report_of(folder, process.pid, command="attach", env=env)[1]


def full_group(folder, limit="memory.max"):
    return {f"{folder}/{limit}": f"{900 * MIB}\n", f"{folder}/memory.current": f"{899 * MIB}\n",
            f"{folder}/cgroup.procs": "1\nPID\n"}


@pytest.mark.parametrize("files", [
    {"cgroup.others": "0::/server\n", **full_group(f"{GROUPS}/server", "memory.high")},
    {"cgroup.others": "0::/../server\n", **full_group(f"{GROUPS}/pods/one/server"),
     f"{GROUPS}/pods/two/server/cgroup.procs": "1\n"},
    {"cgroup.others": "0::/../server\n", **full_group(f"root/{GROUPS}")},
    {"cgroup.others": "0::/\n", **full_group(f"{GROUPS}/pods/one"),
     f"{GROUPS}/cgroup.procs": "1\n"},
], ids=["memory.high", "beside-our-namespace", "seen-from-a-sidecar", "below-the-mount"])
def test_no_clone_is_made_in_a_full_group(tmp_path, files):
    report = attach_within(tmp_path, files)
    assert not report["samples"] and "Only the program lacked memory" in report["notes"][0]


@pytest.mark.parametrize("group, files, words", [
    ("0::/a/b", {"a/pids.max": "100", "a/pids.current": "97"}, "pids.max"),
    ("8:pids:/a", {"pids/a/pids.max": "100", "pids/a/pids.current": "97"}, "pids.max"),
    ("0::/a", {"a/pids.max": "1000", "a/pids.current": "97", "a/memory.oom.group": "0"}, None),
    ("0::/a", {"a/memory.oom.group": "1"}, "killed as a whole"),
    ("0::/../a", {}, "cannot be seen")])
def test_the_heap_is_copied_where_a_clone_could_harm(tmp_path, group, files, words):
    report = attach_within(tmp_path, {"cgroup.others": f"{group}\n", **{
        f"{GROUPS}/{name}": f"{text}\n" for name, text in files.items()}})
    assert report["peak"]["objects"] >= 2 * ENTRIES
    copied = [note for note in report["notes"] if "copied and not cloned" in note]
    assert [words in note for note in copied] == ([True] if words else [])
