"""`rtscope --blackholes` on stock programs: one whose waiting is known, and GHC itself."""

import pytest

from support import CASES, compile_haskell, report_of


def count(report, state):
    return sum(row["count"] for row in report["blackholes"]["indirectees"] if row["state"] == state)


@pytest.mark.parametrize("strip", [False, True])
def test_seven_of_eight_threads_wait_in_each_of_forty_rounds(tmp_path, strip):
    program = compile_haskell(CASES / "SharedThunk.hs", strip=strip)
    _, report = report_of(tmp_path, "--blackholes", program, "+RTS", "-N2")
    finding, = report["findings"]
    assert finding["kind"] == "blackhole-contention"
    assert 40 <= finding["count"] <= 3 * 7 * 40  # a look that a GC spoils counts a thread again
    assert max(row["most_at_once"] for row in report["blackholes"]["contention"]) <= 7
    assert 0 < finding["waited_seconds"] < 7 * report["samples"][-1]["seconds"]
    assert finding["location"] is None if strip else "SharedThunk.hs" in finding["location"]


def test_most_blackholes_of_a_parallel_build_are_finished_thunks(tmp_path):
    for n in range(36):
        (tmp_path / f"M{n}.hs").write_text(
            f"module M{n} where\ndata T = A Int | B String [Int] deriving (Show, Read, Eq, Ord)\n")
    sources = sorted(path.name for path in tmp_path.glob("*.hs"))
    done, report = report_of(tmp_path, "--blackholes", "ghc", "--make", "-j2", "-v0", *sources,
                             timeout=300)
    assert done.returncode == 0 and len(list(tmp_path.glob("*.o"))) == 36
    assert count(report, "finished") > count(report, "evaluating") + count(report, "waiting") > 0
    assert "BLACKHOLEs by indirectee" in done.stderr
