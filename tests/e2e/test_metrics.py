"""--metrics, as the real promtool and node_exporter read it."""

import contextlib
import re
import socket
import urllib.request

import stg
from server import HOSTILE, renamed, saved, server, stored
from subjects import finish, started, subject, supervised, saved_report, until
from support import BUILD, RTSCOPE, report_of, run

TOOLS = BUILD / "prometheus" / "usr" / "bin"


def series(text):
    """The values by name and labels, once promtool has found no fault."""
    checked = run(TOOLS / "promtool", "check", "metrics", input=text)
    assert (checked.returncode, checked.stdout, checked.stderr) == (0, "", "")
    pairs = [line.rsplit(" ", 1) for line in text.splitlines() if not line.startswith("#")]
    assert len(dict(pairs)) == len(pairs)
    return {name: float(value) for name, value in pairs}


@contextlib.contextmanager
def node_exporter(folder):
    """A function that scrapes an exporter of that folder alone, which listens on loopback."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with started(TOOLS / "prometheus-node-exporter", f"--web.listen-address=127.0.0.1:{port}",
                 "--collector.disable-defaults", "--collector.textfile",
                 f"--collector.textfile.directory={folder}") as exporter:
        assert any(b"Listening on" in line for line in exporter.stderr)
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        yield lambda: direct.open(f"http://127.0.0.1:{port}/metrics").read().decode()


def test_the_metrics_are_the_report_s_figures(tmp_path):
    with started(subject(), "idle", 100_000, ready=True) as process:
        _, report = report_of(tmp_path, "--metrics=web.prom", process.pid, command="attach")
    found, sample = series((tmp_path / "web.prom").read_text()), report["samples"][-1]
    parts = sample["fragmentation"]
    for name, value in {"live_bytes": sample["live_bytes"], "mapped_bytes": parts["mapped"],
                        "resident_bytes": sample["rss_bytes"], "samples_total": 1,
                        "fragmentation_bytes": parts["pinned_dead"] + parts["free_blocks"],
                        "threads": report["leftovers"]["threads"], "processes": 1}.items():
        assert found[f'rtscope_{name}{{run="web",program="Subject"}}'] == value
    latest = [holding["bytes"] for holding in report["latest_holdings"]]
    assert latest == [holding["bytes"] for holding in report["holdings"]][:8]
    holders = {name: value for name, value in found.items() if "holder=" in name}
    assert abs(max(holders.values()) - 8_000_000) < 20_000 and len(holders) <= 5
    assert found['rtscope_watching{run="web"}'] == 0
    for name in "own_cpu_seconds_total", "own_resident_bytes", "pause_seconds_total":
        assert found[f'rtscope_{name}{{run="web"}}'] > 0


def test_node_exporter_serves_two_live_runs_of_one_program(tmp_path):
    def run_as(name):
        return started(RTSCOPE, "run", f"--metrics={name}.prom", "--report-every=0.05", server(),
                       4000, cwd=tmp_path)

    wanted = [f'rtscope_findings{{kind="lost-blocks",program="Server",run="{name}"}} 1'
              for name in "ab"] + ['rtscope_watching{run="a"} 1']
    with node_exporter(tmp_path) as scrape, run_as("a"), run_as("b"):
        def has_both():
            lines = scrape().splitlines()
            assert "node_textfile_scrape_error 0" in lines
            return set(wanted) <= set(lines)
        until(has_both, "both runs are served")


def test_processes_of_one_name_are_summed_while_they_run(tmp_path):
    script = f"{subject()} table 300000 1; exec 3<&0; " + f"{subject()} idle 50000 <&3 & " * 2
    flags = ("--metrics=m.prom", "--report-every=0.05")
    with supervised(tmp_path, "sh", "-c", script + "wait", flags=flags) as tool:
        def has_both():
            text = (tmp_path / "m.prom").read_text() if (tmp_path / "m.prom").exists() else ""
            return re.search(r"^rtscope_processes\S+ 2\n.*^rtscope_live_bytes\S+ 8\d{6}\n", text,
                             re.M | re.S) and text
        found = series(until(has_both, "both are sampled"))
        finish(tool)
    assert found['rtscope_peak_live_bytes{run="m",program="Subject"}'] > 24_000_000
    assert len(saved_report(tmp_path)["other_processes"]) == 2


def test_labels_are_bounded_and_stay_text(tmp_path):
    def process(name, number):
        report = renamed(stored(), name)
        report["latest_holdings"] = [
            {"bytes": size, "path": [f"thread {number + size}", f"{name}{size % 9}",
                                     f"Bin x {size}", "Tip"]} for size in range(1, 40)]
        return report

    report = process(HOSTILE.replace("/", ""), 0)
    report["other_processes"] = [process(f"worker{number}", number) for number in range(40)]
    done = run(RTSCOPE, "report", "--metrics=-", saved(tmp_path, report))
    names = series(done.stdout)
    assert len({re.search(r'program="((?:\\.|[^"])*)"', name)[1] for name in names
                if "program=" in name}) == 9
    holders = [name for name in names if "holder=" in name]
    assert len(holders) == 9 * 5 and "\x1b" not in done.stdout
    assert all(re.search(r'holder="thread -> .* -> Bin"}$', name) for name in holders)


def test_stgrun_writes_the_same_metrics(tmp_path):
    _, report = stg.study(tmp_path, "lazy-thunk.stg", "--metrics=m.prom")
    found = series((tmp_path / "m.prom").read_text())
    labels = 'run="m",program="lazy-thunk.stg"'
    peak = max(report["peak"]["live_bytes"], report["max_residency_bytes"])
    assert found[f"rtscope_peak_live_bytes{{{labels}}}"] == peak
    assert found[f'rtscope_findings{{{labels},kind="thunk-chain"}}'] == 1
