"""No output destroys an input or the last report, and none gives away the program's arguments."""

import json
import os
import resource
import shutil
import signal
import stat
import subprocess

import pytest

from stg import SERVER, program, running, stgrun
from subjects import children, finish, started, subject, until
from support import ROOT, RTSCOPE, STGRUN, report_of, run

STORED = ROOT / "tests" / "e2e" / "data" / "format-1.json"
FLAGS = ["--json", "--html", "--folded", "--thunk-graph", "--leak-report"]
SECRET = "--password=correct-horse-battery-staple-0123456789"


@pytest.fixture
def prog(tmp_path):
    return shutil.copy(subject(), tmp_path / "prog")


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def assert_refused(folder, role, *command, status=125, **options):
    before = contents(folder)
    done = run(*command, cwd=folder, **options)
    assert done.returncode == status and f": it is {role}" in done.stderr, done.stderr
    assert contents(folder) == before
    return done


@pytest.mark.parametrize("flag", FLAGS + ["--save"])
def test_run_spares_the_program_by_any_name(tmp_path, prog, flag):
    (tmp_path / "soft").symlink_to("prog")
    (tmp_path / "hard").hardlink_to(prog)
    for name in "prog", "soft", "hard":
        done = assert_refused(tmp_path, "the program", RTSCOPE, "run", f"{flag}={name}", "./prog")
        assert done.stdout == ""


def test_run_spares_what_the_program_is_found_by_and_given(tmp_path, prog):
    (tmp_path / "soft").symlink_to("prog")
    assert_refused(tmp_path, "the program", RTSCOPE, "run", f"--save={prog}", "soft",
                   env={"PATH": f"/absent:{tmp_path}"})
    (tmp_path / "bin").symlink_to(tmp_path)
    done = run(RTSCOPE, "run", f"--save={prog}", "prog", cwd="/", env={"PATH": f"{tmp_path}/bin"})
    assert done.returncode == 125 and "it is the program;" in done.stderr
    (tmp_path / "bin").unlink()
    (tmp_path / "data").write_text("precious")
    assert_refused(tmp_path, "an argument", RTSCOPE, "run", "--json=data", "./prog", "data")
    with open(tmp_path / "data") as data:
        assert_refused(tmp_path, "the program's input", RTSCOPE, "run", "--json=data", "./prog",
                       stdin=data)
    for name in "prog.hp", "prog.prof":
        (tmp_path / name).symlink_to("prog")
        assert_refused(tmp_path, "the program", RTSCOPE, "run", "-hr", "./prog")
        (tmp_path / name).unlink()
    assert_refused(tmp_path, "the program", RTSCOPE, "run", "--save=prog", "sh", "-c",
                   "exec ./prog majors 2")


def test_attach_core_and_report_spare_their_inputs(tmp_path, prog):
    with started(prog, "idle", 1000, ready=True) as process:
        assert_refused(tmp_path, "the program", RTSCOPE, "attach", "--html=prog", process.pid)
        report_of(tmp_path, "--save=c.core", process.pid, command="attach")
    assert_refused(tmp_path, "a core", RTSCOPE, "core", "--html=c.core", "c.core")
    assert_refused(tmp_path, "the program", RTSCOPE, "core", "--html=prog", "--exe=prog", "c.core")
    assert_refused(tmp_path, "the program", RTSCOPE, "core", "--html=prog", "c.core")
    assert_refused(tmp_path, "the report", RTSCOPE, "report", "--html=./report.json", "report.json")
    both = run(RTSCOPE, "run", "--save=new", "--json=./new", prog, cwd=tmp_path)
    assert both.returncode == 125 and "two outputs" in both.stderr


@pytest.mark.parametrize("flag", [f"{flag}=t.stg" for flag in FLAGS] + ["-st.stg", "-hT", "-l"])
def test_stgrun_spares_its_program(tmp_path, flag):
    program(tmp_path, 'main = print "ran"')
    for name in "t.hp", "t.eventlog":
        (tmp_path / name).symlink_to("t.stg")
    done = assert_refused(tmp_path, "the program", STGRUN, "t.stg", "+RTS", flag, status=1)
    assert done.stdout == ""


def test_a_run_that_fails_or_is_killed_leaves_the_old_files(tmp_path):
    names = "old.json", "old.core", "absent.hp", "absent.prof", "stats", "t.eventlog", "t.hp"
    for name in names:
        (tmp_path / name).write_text("precious")
    flags = "--json=old.json", "--html=new.html"
    failed = run(RTSCOPE, "run", *flags, "--save=old.core", "-hr", "./absent", cwd=tmp_path)
    assert failed.returncode == 125
    assert stgrun(tmp_path, "main = (", *flags, "-sstats", "-l", "-hT").returncode == 1
    flags += ("--report-every=0",)
    with running(tmp_path, SERVER, *flags, "-sstats", "-l-s", "-i0"):
        pass
    assert {name: text for name, text in contents(tmp_path).items() if name != "t.stg"} == {
        name: b"precious" for name in names}
    with started(RTSCOPE, "run", *flags, "-hT", "-i0.01", subject(), "idle", 1000, cwd=tmp_path,
                 ready=True) as process:
        until((tmp_path / "Subject.hp").exists, "there has been a sample")
        assert children(process.pid)
    assert (tmp_path / "old.json").read_text() == "precious"
    assert not (tmp_path / "new.html").exists()


def test_a_write_that_fails_leaves_the_old_file(tmp_path):
    page = tmp_path / "page"
    page.write_text("precious")
    with open(page, "r+") as file:
        for name in "page", f"/dev/fd/{file.fileno()}":
            done = run(RTSCOPE, "report", f"--html={name}", STORED, cwd=tmp_path,
                       pass_fds=[file.fileno()],
                       preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000)))
            assert done.returncode == 125 and "File too large" in done.stderr
            assert contents(tmp_path) == {"page": b"precious"}


def test_links_permissions_pipes_and_descriptors_survive(tmp_path):
    (tmp_path / "real").mkdir()
    old = tmp_path / "real" / "old"
    old.write_text("old")
    old.chmod(0o640)
    (tmp_path / "link").symlink_to("real/old")
    (tmp_path / "real" / "dangling").symlink_to("new")
    os.mkfifo(tmp_path / "pipe")
    with open(old) as reader, open(tmp_path / "held", "w+") as held, \
            started("cat", "pipe", cwd=tmp_path) as cat:
        held.write("x" * 100_000)
        held.seek(0)
        done = run(RTSCOPE, "report", "--json=link", "--html=real/dangling", "--leak-report=pipe",
                   f"--folded=/dev/fd/{held.fileno()}", STORED, cwd=tmp_path, umask=0o022,
                   pass_fds=[held.fileno()])
        assert done.returncode == 0, done.stderr
        assert "finding" in finish(cat)[0] and reader.read() == "old"
        assert held.read() == run(RTSCOPE, "report", "--folded=-", STORED).stdout != ""
    assert json.loads(old.read_text())["findings"] and (tmp_path / "link").is_symlink()
    modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in old.parent.iterdir()}
    assert modes == {"old": 0o640, "new": 0o644, "dangling": 0o644}


def test_a_file_in_a_folder_that_is_not_ours_is_still_written(tmp_path):
    (tmp_path / "report").write_text("old")
    tmp_path.chmod(0o555)
    as_user = ["setpriv", "--bounding-set=-dac_override"] * (os.getuid() == 0)
    kept, new = (run(*as_user, RTSCOPE, "report", f"--json={name}", STORED, cwd=tmp_path)
                 for name in ("report", "new"))
    tmp_path.chmod(0o755)
    assert kept.returncode == 0 and json.loads((tmp_path / "report").read_text())["findings"]
    assert new.returncode == 125 and "Permission denied" in new.stderr


def test_a_dash_is_standard_output(tmp_path):
    for flag in FLAGS[:3] + FLAGS[4:]:
        run(RTSCOPE, "report", f"{flag}=file", STORED, cwd=tmp_path)
        done = run(RTSCOPE, "report", f"{flag}=-", STORED, cwd=tmp_path)
        assert done.stdout == (tmp_path / "file").read_text()
    quiet = "sh", "-c", f"exec {subject()} majors 3 >/dev/null"
    assert json.loads(run(RTSCOPE, "run", "--json=-", *quiet, cwd=tmp_path).stdout)["samples"]
    assert json.loads(stgrun(tmp_path, "main = 1", "--json=-").stdout)["samples"]
    assert "bytes" in stgrun(tmp_path, "main = 1", "-s-").stdout
    core = subprocess.run([RTSCOPE, "run", "--save=-", "-i0", *quiet], capture_output=True,
                          cwd=tmp_path, check=True).stdout
    assert core.count(b"RTSCOPE\0") == 1
    (tmp_path / "core").write_bytes(core)
    assert report_of(tmp_path, "core", command="core")[1]["samples"]
    assert not (tmp_path / "-").exists()


def holders_of_secret(folder):
    return {name for name, data in contents(folder).items() if SECRET[-24:].encode() in data}


@pytest.mark.parametrize("verb", ["run", "attach"])
def test_rtscope_gives_the_arguments_only_with_values(tmp_path, verb):
    command = [subject(), "idle", 1000, "+RTS", "-A2m", "-RTS", SECRET, "--RTS", "+RTS", SECRET]
    flags = "--html=page", "--leak-report=text", "--folded=stacks", "--save=core", "-hr"
    for values in (), ("--values",):
        if verb == "run":
            _, report = report_of(tmp_path, *flags, *values, *command, input="")
        else:
            with started(*command, ready=True) as process:
                _, report = report_of(tmp_path, *flags, *values, process.pid, command=verb)
        shown = command if values else [subject(), "+RTS", "-A2m"]
        assert report["target"]["command"] == list(map(str, shown))
        holders = holders_of_secret(tmp_path)
        assert holders >= {"report.json", "page", "Subject.hp", "core"} if values else not holders
        assert run(RTSCOPE, "core", "core", cwd=tmp_path).returncode == 0


@pytest.mark.parametrize("threaded", [True, False])
def test_a_saved_core_has_no_environment(tmp_path, threaded):
    """The program sets one more variable itself, which goes into the C heap."""
    environment = {**os.environ, "PASSWORD": SECRET, "PIN": "8406"}
    with started(subject(threaded), "setenv", "TOKEN", env=environment) as process:
        process.stdin.write(f"{SECRET[::-1]}\n".encode())
        assert process.stdout.readline() == b"ready\n"
        _, live = report_of(tmp_path, "--save=core", process.pid, command="attach")
    core = (tmp_path / "core").read_bytes()
    pieces = [f"PASSWORD={SECRET[:4]}", "PIN=8406", "PATH=/"]
    assert not [piece for piece in pieces if piece.encode() in core]
    # Haskell's own copy may still lie in its heap, as garbage.
    outside = b"".join(core[offset:offset + size]
                       for offset, address, size in segments(tmp_path / "core")
                       if address >> 38 != 1)
    assert b"TOKEN=" not in outside and SECRET[-12:].encode() not in outside
    _, saved = report_of(tmp_path, "core", command="core")
    assert saved["peak"]["census"] == live["peak"]["census"]


def segments(core):
    rows = [line.split() for line in run("readelf", "-lW", core).stdout.splitlines()]
    return [[int(row[i], 16) for i in (1, 2, 4)] for row in rows if row[:1] == ["LOAD"]]


def test_stgrun_gives_the_arguments_only_with_values(tmp_path):
    flags = "--json=json", "--html=page", "-hr", "-l"
    stgrun(tmp_path, "main = 1", *flags, arguments=[SECRET])
    assert holders_of_secret(tmp_path) == set()
    stgrun(tmp_path, "main = 1", *flags, "--values", arguments=[SECRET])
    assert holders_of_secret(tmp_path) == {"json", "page", "t.hp", "t.prof", "t.eventlog"}


def test_a_flag_after_the_program_draws_a_hint(tmp_path):
    hint = "--html goes to the program"
    done = run(RTSCOPE, "run", "echo", "--html=x", cwd=tmp_path)
    assert hint in done.stderr and done.stdout == "--html=x\n"
    for words in ["--", "echo", "--html=x"], ["echo", "--", "--html=x"], ["echo", "-L2", "--json"]:
        assert "goes to the program" not in run(RTSCOPE, "run", *words, cwd=tmp_path).stderr
    assert hint in stgrun(tmp_path, "main = 1", arguments=["--html=x"]).stderr
    assert stgrun(tmp_path, "main = 1", arguments=["--port=1"]).stderr == ""


def test_the_base_runtime_keeps_its_statistics_until_there_are_new_ones(tmp_path):
    base, old = STGRUN.with_name("stgrun-base"), "old\n" * 1000
    program, stats = tmp_path / "p.stg", tmp_path / "stats"
    program.write_text("main = do { print 1; delay 999999999999 }")
    stats.write_text(old)
    with subprocess.Popen([base, program, "+RTS", f"-s{stats}"], stdout=subprocess.PIPE) as child:
        child.stdout.readline()
        meanwhile = stats.read_text()
        child.send_signal(signal.SIGINT)
    assert meanwhile == old
    assert "old" not in stats.read_text().split() and "maximum residency" in stats.read_text()
    done = run(base, program, "+RTS", f"-s{program}")
    assert done.returncode == 1 and program.read_text().startswith("main =")


def test_every_output_that_fails_is_named(tmp_path):
    outputs = {f"{flag}=out{flag}" for flag in FLAGS + ["--metrics", "--eventlog"]
               if flag != "--folded"}  # which is empty for an empty heap
    for command, more, name in (
            ([RTSCOPE, "run", "-hT", "--save=core", *outputs, subject()], ["core"], "Subject.hp"),
            ([STGRUN, program(tmp_path, "main = ()"), "+RTS", "-hT", "-sstats", *outputs],
             ["stats"], "t.hp")):
        names = [output.partition("=")[2] for output in outputs] + more + [name]
        for each in names:
            (tmp_path / each).unlink(missing_ok=True)
            (tmp_path / each).symlink_to("/dev/full")
        done = run(*command, cwd=tmp_path)
        assert done.returncode != 0
        for each in names:
            assert done.stderr.count(f"cannot write {each}: No space left") == 1, done.stderr


@pytest.mark.parametrize("values, mode", [([], 0o644), (["--values"], 0o600)])
def test_new_outputs_with_the_program_s_data_are_private(tmp_path, values, mode):
    source = program(tmp_path, "main = ()")
    outputs = [f"{flag}=out{flag}" for flag in FLAGS + ["--metrics", "--eventlog"]]
    for name, command in (("run", [RTSCOPE, "run", *values, "-hr", *outputs, subject()]),
                          ("stg", [STGRUN, source, "+RTS", *values, "-hr", "-l", *outputs])):
        folder = tmp_path / name
        folder.mkdir()
        run(*command, cwd=folder, umask=0o022)
        run(RTSCOPE, "report", "--html=again", "out--json", cwd=folder, umask=0o022)
        run(RTSCOPE, "diff", "--json=diff", "out--json", "out--json", cwd=folder, umask=0o022)
        assert len(contents(folder)) >= len(outputs) + 4
        assert {stat.S_IMODE(path.stat().st_mode) for path in folder.iterdir()} == {mode}
        (folder / "out--metrics").chmod(0o640)
        run(*command, cwd=folder, umask=0o022)
        assert stat.S_IMODE((folder / "out--metrics").stat().st_mode) == 0o640
