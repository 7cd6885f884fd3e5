"""The program behaves in the guest as it does without us. The 4K kernel still has a call's first
argument at a stop, and the 16K one has not: see Note [Forgotten calls]."""

import pytest
from guest import TOOLS, guarded, in_guest, studied, subject
from subjects import bins
from support import ROOT, run
from test_calls import WHOLE, printed

BOTH_KERNELS = pytest.mark.parametrize("pages", ["4k", "16k"])


@BOTH_KERNELS
def test_calls_that_are_cut_short_are_mended(tmp_path, pages):
    in_guest(tmp_path, """
        (cd /tmp; study "$OLDPWD/blocks" guarded blocks idle) # the shared folder can hold no socket
        study ignored guarded ignored
        program epoll >alone
        study epoll -i0.05 program epoll""",
             pages, guarded=guarded("-threaded"), program=subject())
    assert studied(tmp_path, "blocks")[0].startswith("ready\n" + printed(WHOLE)[:-2] + ",")
    assert studied(tmp_path, "ignored")[0] == "ready\n" + printed(WHOLE)
    assert studied(tmp_path, "epoll")[0] == (tmp_path / "alone").read_text() != ""


@BOTH_KERNELS
def test_handlers_and_filters_are_respected(tmp_path, pages):
    in_guest(tmp_path, """
        study heeded guarded heeded
        study filtered plain filtered""", pages, guarded=guarded("-threaded"), plain=guarded())
    assert studied(tmp_path, "heeded")[0] == "True\n"
    output, report = studied(tmp_path, "filtered")
    assert (output, bins(report)) == ("ready\ndone\n", 100000)


@BOTH_KERNELS
def test_children_are_followed(tmp_path, pages):
    in_guest(tmp_path, "study it sh -c 'program exit 0; echo after'", pages, program=subject())
    output, report = studied(tmp_path, "it")
    assert output.endswith("after\n") and bins(report) >= 10000


@BOTH_KERNELS
def test_our_death_leaves_the_program_whole(tmp_path, pages):
    assert in_guest(tmp_path, """
        mkfifo /tmp/input
        program idle 20000 </tmp/input >out 2>&1 &
        target=$!
        exec 3>/tmp/input
        await out
        for delay in 0 0.02 0.05 0.1 0.2 0.3; do
            rtscope attach --duration=600 -i0.001 $target 3>&- &
            while grep -q 'TracerPid:.0$' /proc/$target/status; do sleep 0.01; done
            sleep $delay; kill -KILL $!; wait $!
        done >/dev/null 2>&1
        exec 3>&-
        wait $target && cat out""", pages, program=subject()) == "ready\ndone\n"


def test_a_set_uid_child_keeps_its_privilege(tmp_path):
    source = ROOT / "tests" / "aarch64" / "whoami.c"
    run(TOOLS / "bin" / "cc", "-o", tmp_path / "whoami", source, check=True)
    output = in_guest(tmp_path, """
        cp rtscope whoami /tmp; cp whoami /tmp/privileged; cd /tmp; chmod 4755 privileged
        WORD=two ./whoami as-nobody ./rtscope run /bin/sh -c './privileged one; echo end' 2>err
        true""")
    assert output == "0 one two\nend\n"
