"""The web page, in headless Chromium with no network."""

import json
import re
from urllib.parse import unquote

import pytest

from server import HOSTILE, SOURCE, full_run, renamed, saved, stored
from support import RTSCOPE, run

BROWSER = ("chromium", "--headless", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage",
           "--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND",
           "--window-size=1200,900")


def opened(page, folder, dark=False):
    """What probe.js saw on a page, which must have drawn without a fault."""
    probed = folder / "probed.html"
    script = f"<script>{SOURCE.with_name('probe.js').read_text()}</script>"
    probed.write_text(page.read_text().replace("<style>", script + "<style>", 1))
    done = run(*BROWSER, f"--user-data-dir={folder}/browser", "--dump-dom",
               f"--blink-settings=preferredColorScheme={0 if dark else 1}", probed.as_uri())
    found = re.search(r"<title>probe:(.*?)</title>", done.stdout)
    assert found, done.stderr
    seen = json.loads(unquote(found[1]))
    assert seen["errors"] == []
    assert not any(seen[fault] for fault in ("requests", "foreign", "notNumbers", "overflow")), seen
    return seen


def page_of(report, folder):
    done = run(RTSCOPE, "report", "--html=page.html", saved(folder, report), cwd=folder)
    assert done.returncode == 0, done.stderr
    return folder / "page.html"


def luminance(colour):
    """As WCAG 2 defines it."""
    channels = [int(part) / 255 for part in re.findall(r"\d+", colour)]
    linear = [c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in channels]
    return sum(weight * c for weight, c in zip((0.2126, 0.7152, 0.0722), linear))


@pytest.mark.parametrize("dark", [False, True], ids=["light", "dark"])
def test_the_page_works_offline_and_is_readable(tmp_path, dark):
    folder, _, report = full_run()
    assert not re.search(r"https?:|url\(", (folder / "report.html").read_text())
    seen = opened(folder / "report.html", tmp_path, dark)
    assert seen["sections"] == ["findings", "structures", "heap", "dominators", "fragmentation",
                                "megablocks", "blocks", "blackholes"]
    assert seen["findings"] == [finding["kind"] for finding in report["findings"]]
    assert "THUNK_1_0" in seen["types"] and any("MUT_VAR" in name for name in seen["retainers"])
    assert seen["megablocks"] == len(report["megablock_use"]["map"]) > 0
    assert seen["tip"] and re.match(r"Matches retain [\d.]+ MiB", seen["matched"])
    assert seen["aboveWhenZoomed"] > 0 == seen["aboveAfterReset"]
    assert report["blocks"]["lost_groups"][0]["descriptor"] in seen["text"]
    paper = luminance(seen["paper"])
    assert (paper < 0.1) == dark
    for ink in map(luminance, seen["inks"]):
        assert (max(ink, paper) + 0.05) / (min(ink, paper) + 0.05) >= 4.5


def test_hostile_names_stay_text(tmp_path):
    seen = opened(page_of(renamed(stored(), HOSTILE), tmp_path), tmp_path)
    assert seen["text"].count(HOSTILE[:HOSTILE.index("\x1b")]) > 20


def test_a_report_with_only_the_required_fields_draws(tmp_path):
    report = {"format": 1, "target": {"runtime": "ghc"}, "findings": [],
              "samples": [{"live_bytes": 8}], "peak": {"live_bytes": 8},
              "blocks": {"megablocks": 1, "owned": 252, "free": 0, "lost": 0}}
    assert "Not measured" in opened(page_of(report, tmp_path), tmp_path)["text"]


def test_the_page_of_a_huge_heap_stays_under_5_mb(tmp_path):
    report = renamed(stored(), "<" * 150)
    for key, count in ("samples", 600), ("findings", 500), ("holdings", 300):
        report[key] = (report[key] * count)[:count]
    report["megablock_use"]["map"] = report["megablock_use"]["map"][:1] * 65536
    report["dominators"] += [{**report["dominators"][1], "parent": i // 2} for i in range(20000)]
    page = page_of(report, tmp_path)
    assert (tmp_path / "saved.json").stat().st_size > 15e6 and page.stat().st_size < 5e6
    assert opened(page, tmp_path)["megablocks"] > 0
