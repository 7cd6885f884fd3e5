"""rtscope's figures against GHC's own, from the same run: `+RTS -S`, `-hT` and `-s`.

After a major GC, live_bytes is read from the runtime's counters and marked_bytes comes from our
walk of the heap. Both must match.
"""

import re
import shutil

import pytest
from compilers import compilers
from support import BUILD, CASES, ROOT, report_of, run

PROGRAMS = ROOT / "tests" / "programs" / "heap"
CONTENTS = PROGRAMS / "Contents.hs"
TOLERANCE = 0.001

# Each compiler is tried with each build, and each build with other options than for the last one.
BUILDS = {
    "plain": ((), False),
    "threaded-stripped": (("-threaded",), True),
    "threaded-debug": (("-threaded", "-debug", "-DASSERTING"), False),
    "dynamic-stripped": (("-dynamic",), True),
    "threaded-prof": (("-threaded", "-prof", "-fprof-auto"), True),
}
MORE_BUILDS = {
    "threaded-eventlog": (("-threaded", "-eventlog"), False),
    "debug": (("-debug", "-DASSERTING"), False),
    "threaded-pie": (("-threaded", "-dynamic", "-fPIE", "-pie"), False),
}
OPTIONS = ["", "-c -A8m", "-G1 -A8m", "-G3", "-A16m -n1m", "-I0 -xb0x7000000000"]


def combinations():
    for c, compiler in enumerate(compilers()):
        builds = {**BUILDS, **MORE_BUILDS} if c == 0 else BUILDS
        for b, (name, (flags, strip)) in enumerate(builds.items()):
            steps = range(1 if "-prof" in flags else 3)
            for options in (OPTIONS[(c + 2 * b + step) % len(OPTIONS)] for step in steps):
                options += " -N2" * ("-threaded" in flags) + " -l" * ("-eventlog" in flags)
                yield pytest.param(compiler, flags, strip, options.split(),
                                   id=f"{compiler}-{name}{options.replace(' ', '')}")


def major_collections(log):
    """The live bytes that `+RTS -S` gave for each collection of the oldest generation."""
    text = log.read_text()
    oldest = max(map(int, re.findall(r"^ *Gen +(\d+)", text, re.M)))
    return [int(line.split()[2]) for line in text.splitlines()
            if re.search(rf"\(Gen: +{oldest}\)", line)]


def assert_exact(report, log, at_least=2):
    theirs = major_collections(log)
    samples = [s for s in report["samples"] if s["after_major_gc"]]
    assert len(samples) >= at_least
    for sample in samples:
        assert sample["live_bytes"] in theirs
        # Finalizers run between the last collection and its sample.
        if sample["moment"] != "finished":
            assert sample["marked_bytes"] == pytest.approx(sample["live_bytes"], rel=TOLERANCE)
    assert [s for s in report["samples"] if s["invalid_closures"] and not s["approximate"]] == []
    assert_balanced(report)


def assert_balanced(report, lost=0):
    blocks = report["blocks"]
    assert (blocks["lost"], blocks["unchecked"]) == (lost, 0)
    assert blocks["owned"] + blocks["free"] + lost == blocks["megablocks"] * 252


@pytest.mark.parametrize("compiler, flags, strip, options", combinations())
def test_live_bytes(tmp_path, compiler, flags, strip, options):
    program = compiler.build(CONTENTS, "-O", *flags, strip=strip)
    done, report = report_of(tmp_path, "-i0", "--", program, "+RTS", "-Sgc.log", *options)
    assert (done.returncode, done.stdout) == (0, "21\n"), done.stderr
    assert report["target"]["version"] == compiler.version
    assert report["target"]["threaded"] == ("-threaded" in flags)
    assert report["target"]["version_tested"]
    assert report["peak"]["live_bytes"] > 10_000_000
    assert_exact(report, tmp_path / "gc.log", at_least=5)


def censuses(profile):
    for sample in profile.read_text().split("BEGIN_SAMPLE")[1:]:
        rows = (line.rsplit("\t", 1) for line in sample.splitlines() if "\t" in line)
        bands = {}
        for name, size in rows:
            bands[name] = bands.get(name, 0) + int(size)
        yield bands


def differences(ours, theirs):
    return {name: ours.get(name, 0) - theirs.get(name, 0) for name in ours.keys() | theirs.keys()
            if ours.get(name) != theirs.get(name)}


def nearest_census(profile, ours):
    return min(censuses(profile),
               key=lambda bands: sum(map(abs, differences(ours, bands).values())))


@pytest.mark.parametrize("compiler", compilers(), ids=str)
@pytest.mark.parametrize("build", ["plain", "threaded-stripped", "threaded-prof"])
def test_census_is_that_of_hT(tmp_path, compiler, build):
    flags, strip = BUILDS[build]
    program = compiler.build(CONTENTS, "-O", *flags, strip=strip)
    with_threads = ["-xt"] * ("-prof" in flags and compiler.numbers < (9, 2))
    _, report = report_of(tmp_path, "-i0", "--", program, "+RTS", "-hT", "-i0", "-A64m",
                          *with_threads)
    ours = {row["name"]: row["bytes"] for row in report["peak"]["census"]}
    assert {"STACK", "WEAK", "PAP", "AP_STACK", "COMPACT_NFDATA", "TREC_CHUNK", "BLOCKING_QUEUE",
            "ARR_WORDS"} - ours.keys() == set()
    assert "THUNK_SELECTOR" in ours or "-prof" in flags
    assert ("CONTINUATION" in ours) == (compiler.numbers >= (9, 6))
    nearest = nearest_census(tmp_path / "Contents.hp", ours)
    if compiler.numbers >= (9, 2):
        # This GHC counts only the first array in each pinned block. The program fills about 900 KB.
        assert 700_000 < ours.pop("ARR_WORDS") - nearest.pop("ARR_WORDS") < 1_000_000
    assert ours == nearest
    assert_balanced(report)


@pytest.mark.parametrize("compiler", compilers(), ids=str)
def test_lost_groups_among_returned_megablocks(tmp_path, compiler):
    program = compiler.build(PROGRAMS / "Forgets.hs", "-threaded", strip=True)
    _, healthy = report_of(tmp_path, "--", program, "+RTS", "-N2")
    assert_balanced(healthy)
    assert healthy["blocks"]["megablocks"] < 100, "no memory went back to the OS"
    done, report = report_of(tmp_path, "--", program, 1, 7, 600, "+RTS", "-N2")
    planted = zip((int(line, 16) for line in done.stdout.split()), (1, 7, 3 * 256 - 4))
    found = [(int(g["descriptor"], 16), g["blocks"]) for g in report["blocks"]["lost_groups"]]
    assert sorted(found) == sorted(planted)
    assert_balanced(report, lost=1 + 7 + 3 * 252)


@pytest.mark.parametrize("strip", [False, True])
def test_lost_blocks_case(tmp_path, strip):
    program = compilers()[0].build(CASES / "LostBlocks.hs", "-O", "-g1", "-threaded", strip=strip)
    done, report = report_of(tmp_path, "--", program)
    [group] = report["blocks"]["lost_groups"]
    assert (int(group["descriptor"], 16), group["blocks"]) == (int(done.stdout, 16), 7)


@pytest.mark.parametrize("compiler", compilers(), ids=str)
def test_bytecode(tmp_path, compiler):
    if run(compiler.command, "-e", "1").returncode != 0:
        pytest.skip("this compiler's interpreter does not start")
    script = ("let xs = map (\\n -> (n, show n)) [1 .. 60000 :: Int]; "
              "go n = if n == 0 then System.Mem.performMajorGC >> pure 0 "
              "else fmap (+ n) (go (n - 1 :: Int)) "
              "in print (length xs) >> go 20000 >>= print . (+ length xs)")
    done, report = report_of(tmp_path, "-i0", "--", compiler.command, "-e", script,
                             "+RTS", "-Sgc.log", "-RTS")
    assert done.stdout == "60000\n200070000\n", done.stderr
    assert {"BCO", "AP"} <= {row["name"] for row in report["peak"]["census"]}
    assert_exact(report, tmp_path / "gc.log")


def shellcheck_job(folder):
    (folder / "job.sh").write_text("#!/bin/sh\n" + "for f in $(ls); do echo $f; done\n" * 150)
    return ["shellcheck", "-f", "gcc", "job.sh"]


def hledger_job(folder):
    (folder / "job.journal").write_text("".join(
        f"2020-01-{day % 28 + 1:02} x\n  spent:{day % 50}  ${day}\n  bank\n\n"
        for day in range(3000)))
    return ["hledger", "-f", "job.journal", "balance"]


def pandoc_job(folder):
    (folder / "job.md").write_text("".join(
        f"# Part {n}\n\nSome *text*, and `code`.\n\n- one\n- two\n\n" for n in range(800)))
    return ["pandoc", "-t", "html", "job.md"]


def ghc_job(folder):
    shutil.copy(CASES / "Rounds.hs", folder)
    shutil.copy(CASES / "MapValues.hs", folder)
    return ["ghc", "--make", "-O", "-fforce-recomp", "-no-link", "MapValues.hs"]


def run_exactly(tmp_path, command):
    alone = run(*command, cwd=tmp_path)
    # Without -rtsopts a program still takes -S, but not with a file name.
    done, report = report_of(tmp_path, "-i0", "--", *command, "+RTS", "-S", "-RTS")
    assert (done.returncode, done.stdout) == (alone.returncode, alone.stdout)
    assert alone.stdout
    (tmp_path / "gc.log").write_text(done.stderr)
    assert_exact(report, tmp_path / "gc.log")
    return report


@pytest.mark.parametrize("job", [shellcheck_job, hledger_job, pandoc_job, ghc_job])
def test_debian_program(tmp_path, job):
    command = job(tmp_path)
    if not shutil.which(command[0]):
        pytest.skip(f"{command[0]} is not installed")
    run_exactly(tmp_path, command)


@pytest.mark.parametrize("package, job, version", [("pandoc-3.1.3", pandoc_job, "9.2.5"),
                                                   ("shellcheck-0.11.0", shellcheck_job, "9.8.2"),
                                                   ("pandoc-3.8.3", pandoc_job, "9.8.4")])
def test_conda_program(tmp_path, package, job, version):
    """The first has a dynamic C library, and the others are static, with musl."""
    name, *arguments = job(tmp_path)
    program = BUILD / "conda" / package / "bin" / name
    if not program.exists():
        pytest.skip(f"{package} is not installed; see tests/install-conda")
    report = run_exactly(tmp_path, [program, *arguments])
    assert report["target"]["version"] == version and report["target"]["version_tested"]
    if name == "pandoc":  # the other takes no such option
        _, report = report_of(tmp_path, "-i0", "--fragmentation", "--", program, *arguments,
                              "+RTS", "-xn", "-RTS")
        sizes = {row["slot_bytes"] for row in report["megablock_use"]["size_classes"]}
        assert 32 in sizes and (24 in sizes) == (version == "9.8.4")
        assert not any(s["invalid_closures"] for s in report["samples"] if not s["approximate"])
        assert report["blocks"]["lost"] == 0


def test_static_data_is_not_taken_for_the_table_of_stable_pointers(tmp_path):
    decoy = shutil.copy(ROOT / "tests" / "e2e" / "programs" / "decoy.c", tmp_path)
    counts = []
    for flags in ("-O", decoy), ("-O",):
        program = tmp_path / f"program{len(flags)}"
        assert run("ghc", *flags, f"-i{CASES}", "-outputdir", tmp_path / "objects", "-o", program,
                   CASES / "LazyField.hs").returncode == 0
        counts.append(report_of(tmp_path, program)[1]["leftovers"]["stable_pointers"])
    assert counts[0] == counts[1] > 0
