"""rtscope query, against what the programs themselves and GHC's runtime say."""

import json
import re

import pytest

from compilers import compilers
from heaps import CUSTOMERS, PROGRAMS, ask, customers, customers_core, save
from subjects import is_free, members, read_line, started
from support import RTSCOPE, run

EACH_COMPILER = pytest.mark.parametrize("compiler", compilers(), ids=str)


@pytest.fixture(scope="module", params=compilers(), ids=str)
def exhibits(request):
    """The compiler, a core of Values.hs, and the lines that it printed."""
    with started(request.param.build(PROGRAMS / "Values.hs", "-O", "-g1")) as process:
        lines = list(iter(lambda: read_line(process.stdout), "ready"))
        return request.param, save(process.pid, f"values-{process.pid}"), lines


def test_values_look_as_show_makes_them(exhibits):
    _, core, lines = exhibits
    found = ask(core, "instances", "Exhibit")
    assert found["count"] == len(lines) > 30
    for exhibit in found["instances"]:
        value, number = ask(core, "show", exhibit["address"])["fields"]
        shown, line = ask(core, "show", value["address"])["value"], lines[int(number["value"])]
        assert shown == line[1:] if line[0] == "=" else re.fullmatch(line[1:], shown), (shown, line)


@EACH_COMPILER
def test_without_the_declaration_a_word_is_shown_as_a_word(compiler):
    with started(compiler.build(PROGRAMS / "Values.hs", "-O")) as process:
        list(iter(lambda: read_line(process.stdout), "ready"))
        [vector] = ask(process.pid, "instances", "V3")["instances"]
    assert vector["value"] == "V3 0x400000003f800000 0xc0400000"


def test_like_threads_are_grouped(exhibits):
    compiler, core, _ = exhibits
    waiting = [one for one in ask(core, "threads")["threads"] if one["state"] == "waits on an MVar"]
    assert len(waiting) == 5 and len({one["group"] for one in waiting}) == 1
    assert any("Values.hs:" in frame for frame in waiting[0]["frames"])
    if compiler.numbers >= (9, 6):
        assert {one["label"] for one in waiting} == {f"waiter {i}" for i in range(1, 6)}
    table = run(RTSCOPE, "query", core, "threads").stdout
    assert "5 threads: waits on an MVar" in table and table.count("threads: ") == 1
    assert "STOP_FRAME" in waiting[0]["frames"] and "of the runtime)" in table
    assert "_FRAME" not in table and "stg_" not in table


def test_a_place_names_its_thunks_and_text_is_found(exhibits):
    _, core, _ = exhibits
    site = next(row for row in ask(core, "sites")["census"]
                if re.match(r"THUNK.*Values\.hs:\d+$", row["name"]))
    assert ask(core, "instances", site["name"])["count"] == site["objects"]
    line = re.search(r"Values\.hs:\d+", site["name"])[0]
    assert ask(core, "instances", line)["count"] >= site["objects"]
    assert ask(core, "instances", line + "0000")["count"] == 0
    for text, value in ("語 🎉", '"日本語 🎉 é"'), ("slash", '"quote '), ("bytes \x7f", None):
        values = [match["value"] for match in ask(core, "find", text)["matches"]]
        assert any(one.startswith(value) for one in values) if value else values == []


def test_the_census_is_that_of_the_report():
    core = customers_core()
    assert ask(core, "census")["census"] == json.loads(
        core.with_suffix(".json").read_text())["peak"]["census"]


def test_the_largest_holders_are_told_apart():
    archived, active = ask(customers_core(), "largest")["largest"][:2]
    assert archived["holder"].endswith("IORef -> Db.archived -> Map")
    assert active["holder"].endswith("IORef -> Db.active -> Map")
    assert archived["retained_bytes"] == pytest.approx(4 * active["retained_bytes"], rel=0.02)
    below = ask(customers_core(), "retained", active["address"])
    own = ask(customers_core(), "show", active["address"])["bytes"]
    assert sum(row["retained_bytes"] for row in below["retained"]) + own == active["retained_bytes"]


def test_holders_add_up_to_the_census(exhibits):
    _, core, _ = exhibits
    for kind in ask(core, "census")["census"][:12]:
        rows = ask(core, "holders", kind["name"])["holders"]
        if kind["name"] != "THUNK":  # which stands for THUNK_1_0 too
            assert [sum(row[key] for row in rows) for key in ("objects", "bytes")] == [
                kind["objects"], kind["bytes"]], kind


def test_a_holder_leads_to_its_instances():
    core = customers_core()
    archived, active = ask(core, "holders", "Customer")["holders"]
    assert archived["holder"].endswith("IORef -> Db.archived -> Map -> Customer")
    assert (archived["objects"], active["objects"]) == (CUSTOMERS * 4 // 5, CUSTOMERS // 5)
    for text in active["holder"], "Db.active":
        found = ask(core, "instances", "Customer", f"--held-by={text}")
        numbers = {int(re.search(r'"(\d+)x', one["value"])[1]) for one in found["instances"]}
        assert numbers == set(range(1, CUSTOMERS // 5 + 1))
    assert ask(core, "instances", "Customer", "--held-by=nobody")["count"] == 0


def test_children_by_type_add_up_however_few_rows_are_asked_for():
    top = ask(customers_core(), "--limit=2", "retained")
    assert len(top["retained"]) == 2
    assert sum(row["objects"] for row in top["groups"]) == top["count"]
    assert sum(row["retained_bytes"] for row in top["groups"]) == top["retained_bytes"]


def test_fields_come_as_declared(exhibits):
    _, core, _ = exhibits
    [tagged] = ask(core, "instances", "Tagged")["instances"]
    assert [one["value"] for one in ask(core, "show", tagged["address"])["fields"]] == [
        "-2", "[0]", "'x'", "60000", "0.1", "Just 0", "-70000"]


def test_the_buffers_of_open_handles_are_no_waste(exhibits):
    _, core, _ = exhibits
    assert ask(core, "instances", "FileHandle")["count"] > 20
    assert not [row for row in ask(core, "waste")["waste"]
                if row["kind"] == "duplicate" and row["bytes"] > 4000]


def test_fields_referrers_and_paths_agree():
    core = customers_core()
    found = ask(core, "instances", "Customer")
    assert found["count"] == CUSTOMERS and len(found["instances"]) == 1000
    customer = found["instances"][0]
    assert re.fullmatch(r'Customer ".*" "\d+x+" \(AsString "customer.*\)', customer["value"])
    fields = ask(core, "show", customer["address"])["fields"]
    assert [(one["slot"], one["name"]) for one in fields] == [
        (1, "country"), (2, "key"), (3, "note")]
    [referrer] = ask(core, "referrers", fields[1]["address"])["referrers"]
    assert (referrer["address"], referrer["slot"]) == (customer["address"], 2)
    path = ask(core, "path", fields[1]["address"])
    assert path["path"][0] == "thread 1" and path["steps"][-2]["address"] == customer["address"]
    assert path["holder"].endswith("Map -> Customer.key -> ByteString")


@EACH_COMPILER
@pytest.mark.parametrize("kind", ["slice", "duplicate", "string"])
def test_waste_is_what_the_cure_saves(compiler, kind):
    def waste_of(process):
        return [row for row in ask(process.pid, "waste")["waste"] if row["kind"] == kind]
    with customers(kind, compiler) as (wasteful, before), \
            customers("none", compiler) as (cured, after):
        rows = waste_of(wasteful)
        # Before text-2.0, a Text takes two bytes where the estimate has one.
        margin = 0.06 if kind == "string" else 0.03
        assert sum(row["bytes"] for row in rows) == pytest.approx(before - after, rel=margin)
        assert "Db.archived -> Map -> Customer." in rows[0]["holder"]
        assert kind != "slice" or sum(row["used_bytes"] for row in rows[:2]) == 8 * CUSTOMERS
        assert sum(row["bytes"] for row in waste_of(cured)) < (before - after) / 20


def test_the_report_names_large_waste_without_values(tmp_path):
    done = run(RTSCOPE, "core", f"--json={tmp_path}/r.json", f"--html={tmp_path}/r.html",
               customers_core())
    outputs = [done.stderr, (tmp_path / "r.json").read_text(), (tmp_path / "r.html").read_text()]
    assert all("Customer.key" in text and "United Kingdom" not in text and "xxxx" not in text
               for text in outputs)
    assert re.search(r"Waste: .*\n.*4,000 buffers kept only by slices", done.stderr)
    with customers("none", count=60000) as (process, _):
        assert "Waste" not in run(RTSCOPE, "attach", process.pid).stderr


def test_the_report_says_what_a_mixed_structure_is_made_of(tmp_path):
    count = 60000
    with customers("none", count=count) as (process, _):
        done = run(RTSCOPE, "attach", "--record", f"--json={tmp_path}/r.json", process.pid)
    replayed = run(RTSCOPE, "report", "--replay", "--json=-", tmp_path / "r.json").stdout
    for report in (tmp_path / "r.json").read_text(), replayed:
        archived = json.loads(report)["holdings"][0]
        made_of = {row["name"].rpartition(".")[2]: row for row in archived["made_of"]}
        assert "Db.archived" in archived["holder"] and len(made_of) == 5
        assert (made_of["Bin"]["objects"], made_of["Bin"]["bytes"]) == (
            count * 4 // 5, 48 * count * 4 // 5)
    share = round(100 * made_of["Bin"]["bytes"] / archived["bytes"])
    assert re.search(rf"Db.archived -> Map\n +made of \d+% ARR_WORDS, {share}% Bin", done.stderr)


def test_a_process_is_let_go():
    with customers("all") as (process, _):
        assert ask(process.pid, "instances", "Customer")["count"] == CUSTOMERS
        assert is_free(process.pid) and members(process.pid) == [process.pid]
        process.stdin.write(b"\n")
        assert int(read_line(process.stdout)) > 0


def test_tables_are_bounded_and_hold_no_control_character():
    table = run(RTSCOPE, "query", customers_core(), "find", "Japan").stdout
    assert r'"日本国 Japan \ESC[31m"' in table and "\x1b" not in table
    assert len(table.splitlines()) < 25 and "--limit" in table
    assert len(ask(customers_core(), "--limit=3", "instances", "Text")["instances"]) == 3


@pytest.mark.parametrize("words, cause", [
    (["show", "0x10"], "there is no object at 0x10"), (["show", "12"], "takes an address"),
    (["largest", "x"], "takes no argument"), (["instances"], "takes a constructor"),
    (["biggest"], "the queries are census, "), ([], "query needs a core or a process"),
    (["census", "--html=x"], "--html is no flag of this command"),
    (["census", "--held-by=x"], "only for the query `instances`"), (["holders"], "takes a const"),
    (["census", "--limit=0"], "--limit needs"), (["census", "--json=CORE"], "a core being read"),
])
def test_bad_questions_are_refused(words, cause):
    core = customers_core()
    done = run(RTSCOPE, "query", core, *(word.replace("CORE", str(core)) for word in words))
    assert (done.returncode, done.stdout) == (125, "") and cause in done.stderr
