"""What a live run shows depends on when its samples fall, so such a test gets a second run, which
the summary lists. Harm to the program, lost data and inexact figures must never happen at all."""

import pytest

NEVER_RERUN = {"test_harmless", "test_calls", "test_outputs", "test_privilege", "test_exactness",
               "test_sanity", "test_replay"}


def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.stem not in NEVER_RERUN:
            item.add_marker(pytest.mark.flaky(reruns=1))
