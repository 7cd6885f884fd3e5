"""These tests share the helpers of tests/e2e, and its rule for reruns."""

import runpy
import sys
from pathlib import Path

E2E = Path(__file__).resolve().parents[1] / "e2e"
sys.path.insert(0, str(E2E))
HOOKS = runpy.run_path(str(E2E / "conftest.py"))
pytest_configure = HOOKS["pytest_configure"]
pytest_collection_modifyitems = HOOKS["pytest_collection_modifyitems"]
