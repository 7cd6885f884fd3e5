"""A test is run once. One whose result depends on when a live run's samples fall may ask for a
second run, with `@pytest.mark.rerun("why")`, and the summary then lists it. A test of harm to the
program, of lost data or of exact figures never asks."""

import pytest


def pytest_configure(config):
    config.addinivalue_line("markers", "rerun(reason): if this test fails, run it once more")


def pytest_collection_modifyitems(items):
    for item in items:
        for node, mark in list(item.iter_markers_with_node("rerun")):
            if node is not item or len(mark.args) != 1 or not mark.args[0]:
                raise pytest.UsageError(f"{item.nodeid}: ask for a rerun on the test, and say why")
            item.add_marker(pytest.mark.flaky(reruns=1))
