"""rtscope on a stgrun that was given no flags: attached, and in cores."""

import pytest
from stg import SERVER, running
from support import BUILD, STGRUN, report_of, run


def assert_has_the_chain(report):
    assert report["target"]["runtime"] == "stgrun"
    [finding] = report["findings"]
    assert (finding["depth"], finding["location"]) == (100_000, "t.stg:2")
    assert report["blocks"]["lost"] == report["peak"]["invalid_closures"] == 0


def test_attach_and_a_saved_core(tmp_path):
    with running(tmp_path, SERVER, "-N2") as process:
        _, report = report_of(tmp_path, "--passive", "--save=saved", process.pid, command="attach")
        assert process.poll() is None
    assert_has_the_chain(report)
    assert_has_the_chain(report_of(tmp_path, "saved", command="core")[1])


def core_at(folder, stops, *command):
    """The output of a program under gdb, and the report on a core taken after these commands."""
    steps = [word for step in [*stops, "gcore core", "kill"] for word in ("-ex", step)]
    done = run("gdb", "-nx", "-batch", "-iex", "set auto-load off", *steps, "--args", *command,
               cwd=folder)
    assert (folder / "core").exists(), done.stderr
    assert (folder / "core").stat().st_size < 100 << 20
    return done.stdout, report_of(folder, "core", command="core")[1]


def test_a_core_has_the_origin_of_a_lost_group(tmp_path):
    _, report = core_at(tmp_path, ["break hs_exit", "run"], BUILD / "examples" / "lost-blocks")
    [group] = report["blocks"]["lost_groups"]
    assert (group["blocks"], group["allocated_by"]) == (7, "makeScratchBuffer (lost-blocks.c:12)")


@pytest.mark.parametrize("function", ["finishEvacuation", "allocateSlow"])
def test_a_core_of_a_busy_runtime_is_approximate_and_loses_nothing(tmp_path, function):
    (tmp_path / "t.stg").write_text(
        "build !n !xs = if n == 0 then xs else build (n - 1) (Cons n xs)\n"
        "main = build 1_000_000 Nil\n")
    stops = [f"break {function}", "ignore 1 3", "run"]
    _, report = core_at(tmp_path, stops, STGRUN, "t.stg")
    assert report["peak"]["approximate"] and report["blocks"]["lost"] == 0
    assert "Cons" in [row["name"] for row in report["peak"]["census"]]
