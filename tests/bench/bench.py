#!/usr/bin/env python3
"""Measure each speed target beside its baseline, and print the ratios as a Markdown table."""

import argparse
import functools
import itertools
import json
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import production
import real

HERE = Path(__file__).resolve().parent
SHAPES = {"map": 9_000_000, "list": 10_000_000, "chain": 5_000_000, "array": 5_000_000,
          "shared": 3_000_000, "versions": 5_000_000}
EXPLORED = ("map", "list", "shared")
PROGRAMS = tuple(sorted(source.stem for source in (HERE / "programs").glob("*.stg")))
REAL = ("measured",)
RUN_SECONDS = 6.5
REPEATS = 3
NEARLY_AS_MANY = 0.85  # of our samples, which the -prof build should take
TRIALS = 5  # of a pause and of a phase, as Shapes.hs makes of a major GC; the fastest counts

Word = str | Path | int


@dataclass
class Phase:
    name: str
    seconds: float
    extra_bytes: int
    objects: int


def fastest(name: str, runs: list[Phase]) -> Phase:
    """One phase's least time, with its most memory."""
    runs = [run for run in runs if run.name == name]
    return Phase(name, min(run.seconds for run in runs),
                 max(run.extra_bytes for run in runs), runs[0].objects)


@dataclass
class Held:
    """What was measured on one heap while its program waited."""
    gc_seconds: float
    pause_seconds: float
    phases: dict[str, Phase]


class Bench:
    def __init__(self, build: Path, scratch: Path) -> None:
        self.build, self.scratch = build, scratch
        self.meanwhile: list[str] = []  # the shapes to measure while a service is watched
        self.rtscope, self.stgrun = build / "bin/rtscope", build / "bin/stgrun"

    def run(self, *command: Word) -> "subprocess.CompletedProcess[str]":
        return subprocess.run([str(word) for word in command], cwd=self.scratch, text=True,
                              stdin=subprocess.DEVNULL, capture_output=True, check=True)

    def seconds(self, *command: Word) -> float:
        began = time.monotonic()
        self.run(*command)
        return time.monotonic() - began

    def samples(self) -> list[dict[str, float]]:
        return list(json.loads((self.scratch / "report.json").read_text())["samples"])

    @functools.cache
    def compiled(self, source: str, *flags: str) -> Path:
        folder = Path(tempfile.mkdtemp(dir=self.scratch))
        program = folder / Path(source).stem
        self.run("ghc", "-v0", "-rtsopts", *flags, "-outputdir", folder, HERE / source,
                 "-o", program)
        return program

    def shapes(self, *flags: str) -> Path:
        return self.compiled("Shapes.hs", "-O", *flags)

    @functools.cache
    def working(self, shape: str) -> list[Word]:
        """The arguments of a run that lasts about RUN_SECONDS."""
        trial = 3_000_000
        building = self.seconds(self.shapes(), shape, SHAPES[shape], 1)
        per_step = self.seconds(self.shapes(), shape, 3, trial) / trial
        return [shape, SHAPES[shape], int(max(RUN_SECONDS - building, 3) / per_step)]

    def attach(self, pid: int, *flags: str) -> float:
        """Returns the pause in seconds."""
        self.run(self.rtscope, "attach", "--json=report.json", *flags, pid)
        return self.samples()[0]["pause_ms"] / 1000

    def save(self, shape: str, part: int = 1) -> tuple[Path, float, float]:
        """Returns a core of the heap over `part`, and the seconds of a major GC and a pause."""
        core = self.scratch / f"{shape}.core"
        with subprocess.Popen([self.shapes(), shape, str(SHAPES[shape] // part), "0"], text=True,
                              stdin=subprocess.PIPE, stdout=subprocess.PIPE) as program:
            assert program.stdout
            gc_seconds = float(program.stdout.readline())
            pause = min(self.attach(program.pid) for _ in range(TRIALS))
            self.attach(program.pid, f"--save={core}")
            program.communicate()
        return core, gc_seconds, pause

    def phases(self, core: Path, *names: str) -> list[Phase]:
        lines = self.run(self.build / "tests/bench/Phases", core, *names).stdout
        return [Phase(name, float(seconds), int(extra), int(count))
                for name, seconds, extra, count in map(str.split, lines.splitlines())]

    @functools.cache
    def usual(self, shape: str) -> Held:
        """A shared machine's speed drifts, so the baseline and we take turns."""
        names = ("census", "retainers", "retainers16", "findings")
        collections, pauses, runs = [], [], []
        for _ in range(REPEATS):
            core, gc_seconds, pause = self.save(shape)
            collections.append(gc_seconds)
            pauses.append(pause)
            runs += self.phases(core, *names * TRIALS)
            core.unlink()
        return Held(min(collections), min(pauses), {name: fastest(name, runs) for name in names})

    @functools.cache
    def explored(self, shape: str, part: int = 1) -> Held:
        core, gc_seconds, pause = self.save(shape, part)
        runs = self.phases(core, *["open"] * TRIALS, "step")
        core.unlink()
        return Held(gc_seconds, pause, {name: fastest(name, runs) for name in ("open", "step")})

    def explore_per_gc(self, phase: str, shape: str) -> float:
        return self.explored(shape).phases[phase].seconds / self.explored(shape).gc_seconds

    def explore_memory(self, shape: str) -> float:
        return max(one.extra_bytes / one.objects for one in self.explored(shape).phases.values())

    def explore_scaling(self, shape: str) -> float:
        return (self.explored(shape).phases["open"].seconds
                / self.explored(shape, 10).phases["open"].seconds)

    def profiled_samples(self, name: str = "Shapes") -> int:
        """GHC's profile begins and ends with an empty sample."""
        return (self.scratch / f"{name}.hp").read_text().count("BEGIN_SAMPLE") - 2

    def retainer_pair(self) -> tuple[float, float]:
        ours = self.seconds(self.rtscope, "run", "-hr", self.compiled("Index.hs", "-O"))
        samples = self.profiled_samples("Index")
        profiled, interval = self.compiled("Index.hs", "-O", "-prof"), ours / samples
        for attempt in itertools.count():
            theirs = self.seconds(profiled, "+RTS", "-hr", f"-i{interval}")
            share = self.profiled_samples("Index") / samples
            if share <= 1 and (share >= NEARLY_AS_MANY or attempt >= REPEATS):
                break
            interval *= 1.05 * max(share, 0.5)
        return ours, theirs

    def retainer_run(self, _: str) -> float:
        pairs = [self.retainer_pair() for _ in range(REPEATS)]
        return sum(ours for ours, _ in pairs) / sum(theirs for _, theirs in pairs)

    def in_production(self, run: Callable[[Path, Path], dict[str, float]], figure: str,
                      _: str) -> float:
        flags = "-O", "-g1", "-threaded", "-with-rtsopts=-I0", f"-i{HERE}"
        return run(self.rtscope, self.compiled("Service.hs", *flags))[figure]

    def everyday(self, figure: str, _: str) -> float:
        return real.everyday(self.rtscope, self.scratch)[figure]

    def shop(self, figure: str, _: str) -> float:
        return real.shop(self.rtscope, self.scratch)[figure]

    @functools.cache
    def attached(self) -> dict[str, float]:
        """Its ten minutes are used to measure the analyses, which count processor time."""
        watcher = real.Attached(self.rtscope, self.compiled("Steady.hs", "-O", "-threaded"))
        watcher.start()
        for shape in self.meanwhile:
            self.usual(shape)
        watcher.join()
        return watcher.figures

    def service(self, figure: str, _: str) -> float:
        return self.attached()[figure]

    def pause(self, shape: str) -> float:
        return self.usual(shape).pause_seconds / self.usual(shape).gc_seconds

    def per_gc(self, phase: str, shape: str) -> float:
        return self.usual(shape).phases[phase].seconds / self.usual(shape).gc_seconds

    def retainer_pass(self, shape: str) -> float:
        """Two runs differ only in a wait with the whole heap alive, and so in the passes of it."""
        def passes(steps: int) -> tuple[float, int]:
            stats = self.run(self.shapes("-prof"), shape, SHAPES[shape], steps, "+RTS", "-hr",
                             "-i1", "-s").stderr
            return float(re.findall(r"RP +time +([\d.]+)s", stats)[0]), self.profiled_samples()
        (short, few), (long, many) = passes(1), passes(int(str(self.working(shape)[2])))
        return self.usual(shape).phases["retainers"].seconds / ((long - short) / (many - few))

    def small_stack(self, shape: str) -> float:
        phases = self.usual(shape).phases
        return phases["retainers16"].seconds / phases["retainers"].seconds

    def bytes_per_object(self, phases: tuple[str, ...], shape: str) -> float:
        found = self.usual(shape).phases
        return max(found[name].extra_bytes / found[name].objects for name in phases)

    def lines_per_second(self, *command: Word) -> tuple[float, list[bytes]]:
        with open(self.scratch / "trace", "w+b") as trace:
            began = time.monotonic()
            subprocess.run([str(word) for word in command], stdout=subprocess.DEVNULL,
                           stderr=trace, check=True)
            seconds = time.monotonic() - began
            trace.seek(0)
            lines = trace.readlines()
        return len(lines) / seconds, lines

    def apply_trace(self, _: str) -> float:
        flags = ["+RTS", "-Da", "-N2"]
        ours, lines = self.lines_per_second(self.stgrun, HERE / "applies.stg", *flags)
        whole = re.compile(rb"apply/\d+ at applies\.stg:\d+: [A-Z].*[)>]\n")
        if spliced := sum(not whole.fullmatch(line) or line.count(b"apply/") > 1
                          for line in lines):
            sys.exit(f"{spliced} of stgrun's lines are spliced")
        debug = self.compiled("Applies.hs", "-O0", "-debug", "-threaded")
        return ours / self.lines_per_second(debug, *flags)[0]

    def instructions(self, name: str) -> float:
        def count(runtime: str) -> int:
            log = self.run("valgrind", "--tool=cachegrind", "--cache-sim=no",
                           self.build / "bin" / runtime, HERE / f"programs/{name}.stg").stderr
            return int(re.findall(r"I +refs: +([\d,]+)", log)[0].replace(",", ""))
        return count("stgrun") / count("stgrun-base")

    def interpreter(self, name: str) -> float:
        def median(*command: Word) -> float:
            return statistics.median(self.seconds(*command) for _ in range(REPEATS))
        (self.scratch / "Empty.hs").write_text("main = pure ()\n")
        theirs = median("runghc", HERE / f"programs/{name}.hs") - median("runghc", "Empty.hs")
        return median(self.stgrun, HERE / f"programs/{name}.stg") / theirs


@dataclass
class Row:
    key: str
    title: str
    limit: float
    measure: Callable[[str], float]
    subjects: tuple[str, ...] = tuple(SHAPES)
    at_least: bool = False


def rows(bench: Bench) -> list[Row]:
    def using(measure: Callable[..., float], *first: object) -> Callable[[str], float]:
        return functools.partial(measure, *first)
    large = functools.partial(using, bench.in_production, production.large)
    tight = functools.partial(using, bench.in_production, production.tight)
    return [
        Row("large", "a 1 GB service: longest added stall / major GC", 0.1, large("stall"), REAL),
        Row("large", "the same: our peak memory, less 32 MB / its heap", 0.1, large("memory"),
            REAL),
        Row("large", "the same: our processor time in 40 s / major GC", 25, large("processor"),
            REAL),
        Row("large", "the same: leaks missed", 0, large("missed"), REAL),
        Row("tight", "short of memory: runs with a kill, of 5", 0, tight("killed"), REAL),
        Row("tight", "those, and a late leak: leaks missed, of 6", 0, tight("missed"), REAL),
        Row("everyday", "everyday programs: wall time", 1.1, using(bench.everyday, "wall"), REAL),
        Row("everyday", "everyday programs: processor time", 1.4,
            using(bench.everyday, "processor"), REAL),
        Row("shop", "the shop: requests a second", 0.97, using(bench.shop, "requests"), REAL, True),
        Row("shop", "the shop: 99th percentile latency", 1.1, using(bench.shop, "latency"), REAL),
        Row("hr", "`-hr` / the `-prof` build", 0.6, bench.retainer_run, REAL),
        Row("service", "a steady 1 GB heap: % of one core", 1, using(bench.service, "share"), REAL),
        Row("service", "a steady 1 GB heap: our MB between samples", 50,
            using(bench.service, "memory"), REAL),
        Row("pause", "pause / major GC", 0.1, bench.pause),
        Row("census", "mark and census / major GC", 0.6, using(bench.per_gc, "census")),
        Row("retainers", "retainer sets / `RP time`", 1, bench.retainer_pass),
        Row("stack", "`--work-stack=16` / default", 5, bench.small_stack),
        Row("findings", "dominators and findings / major GC", 5, using(bench.per_gc, "findings")),
        Row("memory", "bytes an object, any analysis", 20,
            using(bench.bytes_per_object, ("retainers", "findings"))),
        Row("memory", "bytes an object, census", 1, using(bench.bytes_per_object, ("census",))),
        Row("explore", "`explore`: open / major GC", 8, using(bench.explore_per_gc, "open"),
            EXPLORED),
        Row("explore", "`explore`: slowest step / major GC", 0.2,
            using(bench.explore_per_gc, "step"), EXPLORED),
        Row("explore", "`explore`: bytes an object", 40, bench.explore_memory, EXPLORED),
        Row("explore", "`explore`: open / the same on a tenth of the objects", 15,
            bench.explore_scaling, EXPLORED),
        Row("trace", "`-Da -N2` lines a second / GHC's", 5, bench.apply_trace, ("applies",), True),
        Row("off", "`stgrun` / `stgrun-base`, instructions", 1.02, bench.instructions, PROGRAMS),
        Row("runghc", "`stgrun` / `runghc`", 1, bench.interpreter, PROGRAMS),
    ]


def print_row(row: Row, subjects: list[str]) -> int:
    """Returns the number of misses, which are shown in bold."""
    print(f"| {row.title} | {'≥' if row.at_least else '≤'} {row.limit} |", end="", flush=True)
    misses = 0
    for subject in subjects:
        ratio = row.measure(subject)
        missed = ratio < row.limit if row.at_least else ratio > row.limit
        print(f" **{ratio:.3g}** |" if missed else f" {ratio:.3g} |", end="", flush=True)
        misses += missed
    print()
    return misses


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="only these rows or columns")
    parser.add_argument("--build", type=Path, default=Path("build"))
    options = parser.parse_args()
    names, misses, heading = set(options.names), 0, None
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(options.build.resolve(), Path(scratch))
        bench.meanwhile = [] if names else list(SHAPES)
        table = rows(bench)
        keys = {row.key for row in table}
        if unknown := names - keys - {*SHAPES, *PROGRAMS}:
            parser.error(f"unknown {', '.join(unknown)}; the rows are {', '.join(sorted(keys))}")
        for row in table:
            if names & keys and row.key not in names:
                continue
            subjects = [name for name in row.subjects if name in names or names <= keys]
            if not subjects:
                continue
            if subjects != heading:
                heading = subjects
                print(f"\n| Ratio | Target | {' | '.join(subjects)} |")
                print("| --- " * (len(subjects) + 2) + "|")
            misses += print_row(row, subjects)
    print(f"\n{misses} missed")
    return 1 if misses else 0


if __name__ == "__main__":
    sys.exit(main())
