"""What comes from a program's source and build: fields, lines, labels and the build's facts."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest

from compilers import compilers
from stepper import Stepper
from support import EXAMPLES, STGRUN, report_of, run

SOURCE = Path(__file__).resolve().parent / "programs" / "Records.hs"
LAZY_SUMS = {line for line in SOURCE.read_text().splitlines() if "a lazy sum" in line}
FIELDS = ["Small.leakSmall", "Wide.leakWide", "Mixed.leakMixed"]


def build(folder, *flags, ghc="ghc", text=None):
    """Builds src/Records.hs in a folder, as a user would."""
    (folder / "src").mkdir()
    (folder / "src" / SOURCE.name).write_bytes(text or SOURCE.read_bytes())
    done = run(ghc, "-v0", "-O", "-rtsopts", *flags, "-outputdir", "o", "-o", "records",
               "src/Records.hs", cwd=folder)
    assert done.returncode == 0, done.stderr
    return folder / "records"


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    text = b"\xef\xbb\xbf" + SOURCE.read_bytes().replace(b"\n", b"\r\n")
    return build(tmp_path_factory.mktemp("records"), "-g1", "-debug", text=text)


def study(program, folder, *flags):
    with Stepper(program, folder) as stepper:
        stepper.do("ready")
        return report_of(folder, *flags, stepper.process.pid, command="attach")


def holders(report):
    assert len(report["findings"]) == 3
    return " ".join(finding["holder"] for finding in report["findings"])


def assert_has_source(report, expected=True):
    assert [field in holders(report) for field in FIELDS] == [expected] * 3, holders(report)
    lines = {finding["source"] for finding in report["findings"]}
    assert lines == (LAZY_SUMS if expected else {None})


def test_fields_lines_and_labels_from_dwarf(program, tmp_path):
    _, report = study(program, tmp_path, "--save=core")
    assert_has_source(report)
    assert report["target"]["build"] == {"symbols": True, "lines": True, "info_table_map": False,
                                         "distinct_constructor_tables": False}
    for finding in report["findings"]:
        label = finding["holder"].split("(")[1].split(")")[0]
        assert f"leak{label.title()}" in finding["holder"]
    _, saved = report_of(tmp_path, "core", command="core")
    assert holders(saved) == holders(report)
    assert_has_source(saved)
    assert saved["target"]["build"] == report["target"]["build"]


def test_a_file_lock_is_no_label(tmp_path):
    _, report = study(build(tmp_path), tmp_path)
    assert not any("(" in holding["path"][0] for holding in report["holdings"])


@pytest.mark.parametrize("compiler", [c for c in compilers() if c.numbers >= (9, 2)], ids=str)
def test_the_info_table_map_serves_too(compiler, tmp_path):
    flags = "-finfo-table-map", "-fdistinct-constructor-tables"
    built = build(tmp_path, *flags, ghc=compiler.command)
    _, report = study(built, tmp_path, "-hi")
    assert_has_source(report)
    assert "(small)" in holders(report)
    assert report["target"]["build"]["distinct_constructor_tables"]
    assert "\nSmall@Records.hs:" in (tmp_path / "records.hp").read_text()
    shutil.rmtree(tmp_path / "src")
    by_selectors = holders(study(built, tmp_path)[1])
    assert [field in by_selectors for field in FIELDS] == [compiler.numbers >= (9, 8)] * 3


@pytest.mark.parametrize("compiler", compilers(), ids=str)
def test_fields_and_lines_of_a_profiling_build(compiler, tmp_path):
    """Before 9.8, only DWARF leads to a record's fields."""
    if not compiler.has_profiling_libraries():
        pytest.skip(f"GHC {compiler} has no profiling libraries")
    flags = ["-prof", "-fprof-auto"] + ["-g1"] * (compiler.numbers < (9, 8))
    _, report = study(build(tmp_path, *flags, ghc=compiler.command), tmp_path)
    assert [field in holders(report) for field in FIELDS] == [True] * 3, holders(report)
    assert all(finding["source"] for finding in report["findings"])


def test_sources_that_moved_or_changed(program, tmp_path):
    home = program.parent / "src"
    moved = shutil.move(home, tmp_path / "src")
    try:
        assert_has_source(study(program, tmp_path)[1], False)
        for folder in tmp_path, moved:
            assert_has_source(study(program, tmp_path, f"--source={folder}")[1])
    finally:
        shutil.copytree(moved, home)


@pytest.mark.parametrize("edit, agrees", [
    (lambda text: text + b"-- a later remark\r\n", True),
    (lambda text: text.replace(b"import Data.IORef", b"import Data.IORef\r\n"), False),
    (lambda text: text.replace(b"  hold \"wide", b"  yield\r\n  hold \"wide"), False),
], ids=["same lines", "a line at the top", "a line at the end"])
def test_a_newer_checkout_is_trusted_if_given_and_if_it_agrees(program, edit, agrees, tmp_path):
    home = program.parent / "src" / SOURCE.name
    (tmp_path / "src").mkdir()
    (tmp_path / "src" / SOURCE.name).write_bytes(edit(home.read_bytes()))
    before = home.stat()
    os.utime(home, (0, program.stat().st_mtime + 1))
    try:
        done, report = study(program, tmp_path, "--save=core")
        assert_has_source(report, False)
        assert f"{home}: it is newer than the program" in " ".join(report["notes"])
        assert "--source" in done.stderr and report["findings"][0]["file"] == "src/Records.hs"
        _, live = study(program, tmp_path, f"--source={tmp_path}")
        assert_has_source(live, agrees)
        for report in live, report_of(tmp_path, "--source=.", "core", command="core")[1]:
            assert {one["source"] for one in report["findings"]} == (
                LAZY_SUMS if agrees else {None})
            assert ("Small.leakSmall" in holders(report)) == agrees
            assert any("its lines differ" in note for note in report["notes"]) != agrees
    finally:
        os.utime(home, ns=(before.st_atime_ns, before.st_mtime_ns))


def test_a_debug_link_is_followed_only_to_its_own_file(program, tmp_path):
    for words in (["--only-keep-debug", program, "records.debug"],
                  ["--strip-all", "--add-gnu-debuglink=records.debug", program, "records"]):
        assert run("objcopy", *words, cwd=tmp_path).returncode == 0
    assert_has_source(study(tmp_path / "records", tmp_path)[1])
    with open(tmp_path / "records.debug", "ab") as debug:
        debug.write(b"another build")
    done, report = study(tmp_path / "records", tmp_path)
    assert not any(report["target"]["build"].values())
    assert "the program is stripped" in done.stderr


def test_lines_under_zstd_are_read_or_the_true_reason_is_given(program, tmp_path):
    assert run("objcopy", "--compress-debug-sections=zstd", program, "records",
               cwd=tmp_path).returncode == 0
    done, report = study(tmp_path / "records", tmp_path)
    elfutils = run("pkg-config", "--modversion", "libdw").stdout
    if float(elfutils) < 0.189:
        assert "compressed with zstd" in done.stderr and "-g1" not in done.stderr
        assert run("objcopy", "--compress-debug-sections=zlib", "records",
                   cwd=tmp_path).returncode == 0
        _, report = study(tmp_path / "records", tmp_path)
    assert_has_source(report)
    assert "unread_zstd" not in report["target"]["build"]


def test_a_build_id_is_looked_up_in_the_process_s_own_root(program, tmp_path):
    if run("unshare", "-rm", "true").returncode != 0:
        pytest.skip("no mount namespace can be made here")
    build_id = re.search(r"Build ID: (\w+)", run("readelf", "-n", program).stdout)[1]
    debug = tmp_path / "debug" / ".build-id" / build_id[:2] / f"{build_id[2:]}.debug"
    debug.parent.mkdir(parents=True)
    for words in (["--only-keep-debug", program, debug], ["--strip-all", program, "records"]):
        assert run("objcopy", *words, cwd=tmp_path).returncode == 0
    if not Path("/usr/lib/debug").is_dir():
        pytest.skip("there is no /usr/lib/debug to mount on")
    contained = tmp_path / "contained"
    contained.write_text("#!/bin/sh\nexec unshare -rm sh -c "
                         "'mount --bind debug /usr/lib/debug && exec ./records'\n")
    contained.chmod(0o755)
    assert_has_source(study(contained, tmp_path)[1])
    assert not study(tmp_path / "records", tmp_path)[1]["target"]["build"]["lines"]


def test_the_profile_by_info_table_names_the_code(program, tmp_path):
    _, report = study(program, tmp_path, "-hi")
    bands = dict(line.split("\t") for line in (tmp_path / "records.hp").read_text().splitlines()
                 if "\t" in line)
    largest = max(bands, key=lambda name: int(bands[name]))
    assert largest.startswith("THUNK") and largest.endswith(
        tuple(finding["location"] for finding in report["findings"]))
    assert sum(map(int, bands.values())) == sum(row["bytes"] for row in report["peak"]["census"])
    assert run("hp2ps", "records.hp", cwd=tmp_path).returncode == 0


def test_stgrun_has_both(tmp_path):
    source = EXAMPLES / "lazy-thunk.stg"
    done = run(STGRUN, source, "+RTS", "-hi", "--json=-", cwd=tmp_path)
    finding = json.loads(done.stdout[done.stdout.index("{"):])["findings"][0]
    line = int(finding["location"].split(":")[1])
    assert finding["source"] == source.read_text().splitlines()[line - 1]
    assert f",{finding['location']}\t" in (tmp_path / "lazy-thunk.hp").read_text()
