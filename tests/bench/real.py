"""What it costs to leave rtscope on: real applications, a loaded server and a large service."""

import functools
import os
import runpy
import statistics
import subprocess
import threading
import time
from pathlib import Path

from everyday import timed, workloads

HERE = Path(__file__).resolve().parent
LOAD_SECONDS = 120
ATTACH_SECONDS = 600
EVERYDAY_PAIRS = 3


@functools.cache
def everyday(rtscope: Path, scratch: Path) -> dict[str, float]:
    """The median ratios of wall time and of processor time."""
    pairs = [(timed(command, scratch), timed([str(rtscope), "run", *command], scratch))
             for command in workloads(scratch) * EVERYDAY_PAIRS]
    return {name: statistics.median(ours[i] / alone[i] for alone, ours in pairs)
            for i, name in enumerate(["wall", "processor"])}


@functools.cache
def shop(rtscope: Path, scratch: Path) -> dict[str, float]:
    """The ratios of requests a second and of the 99th percentile of latency."""
    script = runpy.run_path(str(HERE.parent / "record-runs"))
    program = script["build_shop"](scratch, "faulty")

    def load(*watcher: str | Path) -> list[float]:
        port = script["free_port"]()
        with subprocess.Popen([*watcher, program, port, "+RTS", "-N2"],
                              stderr=subprocess.DEVNULL) as server:
            time.sleep(1)
            done = subprocess.run(
                ["wrk", "-t1", "-c16", f"-d{LOAD_SECONDS}", "-s", HERE / "shop.lua",
                 f"http://127.0.0.1:{port}"], capture_output=True, text=True)
            server.terminate()
        return [float(word) for word in done.stdout.partition("figures")[2].split()]

    alone, ours = load(), load(rtscope, "run")
    return {"requests": ours[0] / alone[0], "latency": ours[1] / alone[1]}


class Attached(threading.Thread):
    """Watches a steady service. It measures processor time, so other work may go on meanwhile."""

    def __init__(self, rtscope: Path, service: Path) -> None:
        super().__init__()
        self.rtscope, self.service = rtscope, service
        self.figures: dict[str, float] = {}

    def run(self) -> None:
        with subprocess.Popen([self.service, "1000"], stdout=subprocess.PIPE) as service:
            assert service.stdout
            service.stdout.readline()
            command = [str(self.rtscope), "attach", f"--duration={ATTACH_SECONDS}",
                       "--leak-report=/dev/null", str(service.pid)]
            watcher, resident = os.spawnv(os.P_NOWAIT, command[0], command), []
            while (ended := os.wait4(watcher, os.WNOHANG))[0] == 0:
                pages = Path(f"/proc/{watcher}/statm").read_text().split()[1]
                resident.append(int(pages) * os.sysconf("SC_PAGESIZE"))
                time.sleep(1)
            service.kill()
        if ended[1] == 0:
            self.figures = {"share": 100 * (ended[2].ru_utime + ended[2].ru_stime) / ATTACH_SECONDS,
                            "memory": statistics.median(resident) / 1e6}
