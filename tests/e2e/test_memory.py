"""When memory is short, on the machine or in a cgroup, rtscope does less and says so."""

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
def test_a_sample_is_skipped_only_without_memory_for_it(tmp_path, host, free, skipped):
    done, report = report_of(tmp_path, subject(), "work", 5, env=seeing(tmp_path, host(free)))
    assert (done.returncode, done.stdout) == (0, run(subject(), "work", 5).stdout)
    assert any("not enough memory" in note for note in report["notes"]) == skipped
    assert (report["peak"]["objects"] < 2 * ENTRIES) == skipped


@HOSTS
@pytest.mark.parametrize("flags", [(), ("--duration=600",)])
def test_attach_refuses_a_process_that_it_has_no_room_to_copy(tmp_path, host, flags):
    with started(subject(), "idle", ENTRIES, ready=True) as process:
        done = run(RTSCOPE, "attach", *flags, process.pid, env=seeing(tmp_path, host(4 * MIB)))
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
