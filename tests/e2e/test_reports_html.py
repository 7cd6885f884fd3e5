"""The web page, in headless Chromium with no network."""

import re

import pytest
from selenium.webdriver.common.keys import Keys

from browser import NARROW, WIDE, Browser
from server import HOSTILE, SOURCE, full_run, renamed, saved, stored
from subjects import until
from support import CASES, RTSCOPE, compile_haskell, report_of, run

MIB = 1 << 20
UNITS = {"B": 1, "KiB": 1 << 10, "MiB": MIB, "GiB": 1 << 30}
SIZE = r"([\d.]+) (B|[KMG]iB)"
DEAD = "dead space in pinned blocks"
BIN = "containers-0.6.4.1:Data.Map.Internal.Bin"


@pytest.fixture(name="chromium", scope="module")
def one_browser():
    browser = Browser()
    yield browser
    browser.driver.quit()


@pytest.fixture(name="show")
def opener(chromium, tmp_path):
    """Opens the page of a report. Whatever the test then does, the page must stay sound."""
    def show(report, **options):
        done = run(RTSCOPE, "report", "--html=page.html", saved(tmp_path, report), cwd=tmp_path)
        assert done.returncode == 0, done.stderr
        chromium.open(tmp_path / "page.html", **options)
        return chromium

    yield show
    assert chromium.complaints() == []
    assert chromium.script("""
        return [/NaN|undefined|Infinity|\\bnull\\b/.exec(document.querySelector('main').innerHTML),
                document.querySelectorAll('img, link, iframe, [src], [onerror]').length,
                'hacked' in window, performance.getEntriesByType('resource').length,
                document.documentElement.scrollWidth > innerWidth]""") == [None, 0, False, 0, False]


def size_in(text):
    number, unit = re.search(SIZE, text).groups()
    return float(number) * UNITS[unit]


def about(size):
    """The page rounds to a tenth of a unit."""
    return pytest.approx(size, rel=0.05)


def legend(page, section):
    return dict(zip(page.texts(f"#{section} .legend .name"), page.texts(f"#{section} .legend b")))


def sample(seconds, census):
    rows = [{"name": name, "bytes": size, "objects": 1} for name, size in census.items()]
    return {"seconds": seconds, "live_bytes": sum(census.values()),
            "census": sorted(rows, key=lambda row: -row["bytes"])}


def report_with(samples=None, **fields):
    samples = samples or [sample(1, {"A": 8})]
    return {"format": 1, "target": {"runtime": "ghc", "command": ["prog"], "pid": 7},
            "findings": [], "samples": samples,
            "peak": max(samples, key=lambda each: each["live_bytes"]),
            "blocks": {"megablocks": 1, "owned": 252, "free": 0, "lost": 0}, **fields}


def growth(mib, **fields):
    history = [{"seconds": time, "bytes": mib * MIB * time // 10} for time in (1, 2, 10)]
    return {"kind": "growth", "bytes": mib * MIB, "count": 1000, "history": history,
            "holder": "thread 1 -> IORef -> Map", "location": "src/Shop/Session.hs:31", **fields}


def losing_blocks(descriptor):
    group = {"descriptor": descriptor, "address": "0x4200100000", "blocks": 7}
    return {"findings": [{"kind": "lost-blocks", "bytes": 7 * 4096, "count": 7}],
            "blocks": {"megablocks": 1, "owned": 245, "free": 0, "lost": 7, "lost_groups": [group]}}


def tree():
    """Two maps, a list in one of them, a variable, and a row of 100 small boxes."""
    rows = [("heap", None, 0), ("thread 1", 0, 0), ("Bin", 1, 4 * MIB), ("(:)", 2, 2 * MIB),
            ("MUT_VAR", 1, 16), ("Bin", 4, MIB)] + [(f"Small{i}", 1, 30000) for i in range(100)]
    nodes = [{"name": name, "parent": parent, "objects": 1, "self_bytes": size,
              "retained_bytes": size} for name, parent, size in rows]
    for node in reversed(nodes[1:]):
        nodes[node["parent"]]["retained_bytes"] += node["retained_bytes"]
    census = {BIN: 5 * MIB, "ghc-prim:GHC.Types.:": 2 * MIB}
    return report_with([sample(1, census)], dominators=nodes, dominators_seconds=1)


def luminance(colour):
    """As WCAG 2 defines it."""
    channels = [int(part) / 255 for part in re.findall(r"\d+", colour)]
    linear = [c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in channels]
    return sum(weight * c for weight, c in zip((0.2126, 0.7152, 0.0722), linear))


@pytest.mark.parametrize("dark", [False, True], ids=["light", "dark"])
def test_the_page_works_offline_and_is_readable(show, dark):
    folder, _, report = full_run()
    assert not re.search(r"https?:|url\(", (folder / "report.html").read_text())
    page = show(report, dark=dark)
    assert page.script("return [...document.querySelectorAll('section')].map((s) => s.id)") == [
        "findings", "structures", "heap", "dominators", "fragmentation", "megablocks", "blocks",
        "blackholes"]
    assert page.texts(".finding .kind") == [finding["kind"] for finding in report["findings"]]
    assert len(page.texts(".map div")) == len(report["megablock_use"]["map"]) > 0
    assert report["blocks"]["lost_groups"][0]["descriptor"] in page.text("#blocks")
    paper = luminance(page.one(".card").value_of_css_property("background-color"))
    assert (paper < 0.1) == dark
    for selector in "body", ".hint", "h1", "nav a", ".kind", ".time":
        ink = luminance(page.one(selector).value_of_css_property("color"))
        assert (max(ink, paper) + 0.05) / (min(ink, paper) + 0.05) >= 4.5


# Figures


def drawn_top(page, section):
    """The highest point of a stack, read off the chart's own scale."""
    top = min(page.script("return [...document.querySelectorAll(arguments[0])]"
                          ".map((shape) => shape.getBoundingClientRect().top)",
                          f"#{section} polygon"))
    line = f"#{section} .size:nth-child(2)"
    floor = page.box(f"#{section} .size")["top"]
    return size_in(page.text(line)) * (floor - top) / (floor - page.box(line)["top"])


def assert_every_sample_adds_up(page, section, totals):
    page.one(f"#{section} .plot").send_keys(Keys.HOME)
    for total in totals:
        parts = [size_in(figure) for name, figure in legend(page, section).items()
                 if "at most" not in figure and "(dashed)" not in name]
        assert size_in(page.text(f"#{section} figcaption p")) == about(total)
        # Finalizers allocate a little between the runtime's count and the sample.
        assert sum(parts) == pytest.approx(total, rel=0.05, abs=1 << 16)
        page.press(Keys.RIGHT)


def assert_totals_agree(page, report):
    page.unfold()
    header = page.text("header")
    sampled = re.search(rf"\(({SIZE}) sampled\)", header) or re.search(rf"peak ({SIZE})", header)
    assert f": {sampled[1]} live" in page.text("#heap figcaption")
    assert drawn_top(page, "heap") == pytest.approx(report["peak"]["live_bytes"], rel=0.02)
    shares = [float(share[:-1]) for share in page.texts("#heap td[data-title='Of live']")]
    assert sum(shares) == pytest.approx(100, abs=0.5)
    assert_every_sample_adds_up(page, "heap", [each["live_bytes"] for each in report["samples"]])
    assert_every_sample_adds_up(page, "fragmentation",
                                [each["fragmentation"]["mapped"] for each in report["samples"]])


def test_dead_space_in_pinned_blocks_is_no_array(show, tmp_path):
    _, report = report_of(tmp_path, compile_haskell(CASES / "PinnedHoles.hs"))
    page = show(report)
    parts = legend(page, "heap")
    keys = next(row["objects"] for row in report["peak"]["census"] if row["name"].endswith(".PS"))
    # Each key is an array of 32 bytes, and was made beside eight of 500 that died.
    assert 32 * keys * 0.95 < size_in(parts["ARR_WORDS"]) < 32 * keys + 64 * 1024
    assert size_in(parts[DEAD]) > 3000 * keys
    assert DEAD in page.text("#structures .hint")
    assert_totals_agree(page, report)
    assert size_in(page.text("#fragmentation p")) > size_in(parts[DEAD]) / 2


@pytest.fixture(name="slices", scope="module")
def run_of_slices(tmp_path_factory):
    program = compile_haskell(SOURCE.with_name("Slices.hs"))
    return report_of(tmp_path_factory.mktemp("slices"), "-i0.03", "--html=own.html", program)[1]


@pytest.mark.parametrize("stored_earlier", [False, True])
def test_the_unused_ends_of_pinned_blocks_are_not_live(show, slices, stored_earlier):
    def bare(each):
        return {key: value for key, value in each.items() if key != "pinned_padding"}

    report = slices
    if stored_earlier:
        report = {**slices, "peak": bare(slices["peak"]),
                  "samples": [bare(each) for each in slices["samples"]]}
    page = show(report)
    assert size_in(legend(page, "heap")["ARR_WORDS"]) == pytest.approx(4000 * 3520, rel=0.01)
    assert_totals_agree(page, report)


def test_a_heap_of_waste_is_no_all_clear(show, slices):
    page = show({**slices, "growth_judged": True, "findings": []})
    total = slices["waste_totals"]["bytes"]
    assert total > 5e6 and page.one("h1").get_attribute("class") != "good"
    assert size_in(page.text("h1")) == size_in(page.text("#summary")) == about(total)
    assert size_in(page.text("#waste p")) == about(total)
    assert sum(map(size_in, page.texts("#waste td.number"))) == about(total)
    assert "`" not in page.text("main") and "rtscope query" in page.texts("#waste code")


def test_retainer_sets_add_up_to_the_live_bytes(show):
    report = full_run()[2]
    page = show(report)
    assert "THUNK_1_0" in legend(page, "heap")
    page.press_button("By retainer")
    assert any("MUT_VAR" in name for name in legend(page, "heap"))
    assert_every_sample_adds_up(
        page, "heap", [each["live_bytes"] for each in report["samples"] if each["retainers"]])


def test_the_largest_types_of_the_peak_have_bands_however_brief(show):
    steady = {f"Steady{i}": MIB for i in range(12)}
    brief = {f"Brief{i}": (9 - i) * MIB for i in range(7)}
    samples = [sample(time, {**steady, **(brief if time == 50 else {})}) for time in range(100)]
    assert brief.keys() <= legend(show(report_with(samples)), "heap").keys()


def test_the_crumbs_of_a_peak_do_not_crowd_out_an_earlier_phase(show):
    earlier = {f"Earlier{i}": MIB for i in range(8)}
    peak = {"STACK": 20 * MIB, **{f"Crumb{i}": 100 for i in range(8)}}
    page = show(report_with([sample(1, earlier), sample(2, peak)]))
    assert {"STACK", *earlier} <= legend(page, "heap").keys()


def test_a_type_that_a_sample_does_not_list_is_not_called_nothing(show):
    later = sample(2, {f"Later{i}": MIB for i in range(12)})
    later["live_bytes"] += MIB // 2
    page = show(report_with([sample(1, {"First": 20 * MIB}), later]))
    page.one("#heap .plot").send_keys(Keys.END)
    assert legend(page, "heap")["First"] == "at most 1.0 MiB"


def test_each_section_gives_the_time_of_its_sample(show):
    report = full_run()[2]
    page = show(report)
    other = next(row for row in report["holdings"] if not row["reported"])
    times = {"structures": other["seconds"], "dominators": report["dominators_seconds"],
             "fragmentation": report["megablock_use"]["seconds"],
             "megablocks": report["megablock_use"]["seconds"],
             "blocks": report["samples"][-1]["seconds"]}
    for section, time in times.items():
        number, unit = re.search(r"sample at ([\d.]+) (m?s)", page.text(f"#{section}")).groups()
        assert float(number) / (1000 if unit == "ms" else 1) == pytest.approx(time, rel=0.006)
    then = next(each for each in report["samples"] if each["seconds"] == times["dominators"])
    assert size_in(page.text("#dominators .hint")) == about(then["fragmentation"]["live"])


def test_structures_of_an_earlier_sample_are_not_called_the_peak(show):
    holdings = [{"holder": "CAF -> Map", "bytes": MIB, "seconds": 1, "location": "A.hs:3"}]
    page = show(report_with([sample(1, {"A": MIB}), sample(9, {"A": 5 * MIB})], holdings=holdings))
    assert "sample at 1 s. The peak was 5.0 MiB live, at 9 s" in page.text("#structures")
    assert "the holder's code: A.hs:3" in page.text("#structures")


def test_a_structure_says_what_it_is_made_of(show):
    types = [{"name": BIN, "bytes": 3 * MIB}, {"name": "main:Main.Session", "bytes": MIB}]
    page = show(report_with(holdings=[{"holder": "Map", "bytes": 4 * MIB, "made_of": types}]))
    assert "made of 75.0% Bin, 25.0% Session" in page.text("#structures")


def test_a_peak_that_no_sample_caught_is_drawn_and_not_confused_with_a_sample(show):
    samples = [sample(1, {"A": MIB}), sample(2, {"A": 3 * MIB})]
    assert "(the peak): 3.0 MiB live" in show(report_with(samples)).text("#heap figcaption")
    page = show(report_with(samples, max_residency_bytes=9 * MIB))
    assert "peak 9.0 MiB live" in page.text("header")
    assert "(the largest sample): 3.0 MiB live" in page.text("#heap figcaption")
    assert [size for name, size in legend(page, "heap").items() if "peak" in name] == ["9.0 MiB"]
    assert page.box("#heap .plot")["top"] < page.box("#heap polyline")["top"]


def test_few_uneven_samples_and_no_tree(show):
    page = show(report_with([sample(time, {"A": time * MIB}) for time in (1, 2, 100)]))
    page.touch("#heap .plot", 0.4)
    until(lambda: page.text("#heap figcaption p") == "At 2 s: 2.0 MiB live", "it is chosen")
    plot, cursor = page.box("#heap .plot"), page.box("#heap .cursor")
    assert (cursor["x"] - plot["x"]) / plot["width"] == pytest.approx(0.02, abs=0.002)
    assert "Not measured" in page.text("#dominators")


def test_a_diff_gives_its_totals_and_its_rows(show):
    change = {"bytes_before": 2 * MIB, "bytes_after": 5 * MIB}
    diff = {"live_bytes_before": 3 * MIB, "live_bytes_after": 6 * MIB,
            "changes": [{"name": BIN, **change}], "holders": [{"name": "CAF -> Map", **change}]}
    page = show(report_with(diff=diff, growth_judged=False))
    assert "3.0 MiB live, to the last, with 6.0 MiB" in page.text("#changes")
    assert page.texts("#changes td") == ["+3.0 MiB", "2.0 MiB", "5.0 MiB", "CAF -> Map",
                                         "+3.0 MiB", "2.0 MiB", "5.0 MiB", BIN]


# The answer first


def several():
    worker = report_with(**losing_blocks("0x42beef"))
    worker["target"] = {"runtime": "ghc", "command": ["worker"], "pid": 8}
    worker["findings"].append(growth(5))
    return report_with(
        findings=[growth(40), growth(30), growth(20), growth(10, doubt="it may be a cache")],
        ignored_findings=[growth(50, ignored_by="growth:Session")], other_processes=[worker])


def test_the_first_screen_has_every_finding_and_its_growth(show):
    page = show(several())
    assert page.box("#summary")["bottom"] < WIDE[1]
    rows = page.texts("#summary li")
    assert [re.findall(r"unsure|ignored|worker", row) for row in rows] == [
        [], [], [], ["unsure"], ["worker"], ["worker"], ["ignored"]]
    assert "4.0 MiB to 40.0 MiB in 9 s" in rows[0] and "512 KiB to 5.0 MiB" in rows[5]
    assert "it may be a cache" in page.text("#finding-4")
    assert "--ignore=growth:Session" in page.text("#ignored-1")


def test_a_card_has_each_place_with_its_role(show):
    places = [{"role": "adds", "location": "A.hs:1", "file": "core/A.hs", "source": "insert k v"},
              {"role": "holds", "location": "B.hs:2"},
              {"role": "builds", "location": "C.hs:3", "inferred": True}]
    page = show(report_with(findings=[growth(9, **places[0], places=places)]))
    rows = dict(zip(page.texts(".finding dt"), page.texts(".finding dd")))
    assert rows["Added at"] == "core/A.hs:1" + "1 | insert k v" and rows["Held at"] == "B.hs:2"
    assert rows["Built at"].startswith("C.hs:3 (inferred")
    assert page.text("#summary .facts") == "core/A.hs:1"


def test_a_real_finding_has_a_chart_with_a_scale(show):
    report = full_run()[2]
    page = show(report)
    for number, finding in enumerate(report["findings"], 1):
        if finding["kind"] != "lost-blocks":
            most = max(point["bytes"] for point in finding["history"])
            assert drawn_top(page, f"finding-{number}") == about(most)
            assert size_in(page.text(f"#finding-{number} figcaption")) == about(finding["bytes"])


def test_growth_ends_at_the_findings_own_figure(show):
    finding = growth(10)
    finding["history"].append({"seconds": 11, "bytes": 12 * MIB})
    assert "1.0 MiB to 10.0 MiB in 9 s" in show(report_with(findings=[finding])).text("#summary")


def test_links_lead_to_the_right_process(show):
    page = show({**several(), **losing_blocks("0x42cafe")})
    page.one("#summary li:nth-child(2) a").click()
    card = page.one(":target")
    assert "0x42beef" in card.text and "#blocks" not in card.get_attribute("innerHTML")
    assert 0 < page.box(":target")["top"] < WIDE[1]
    page.script("scrollTo(0, 0)")
    page.one("#finding-1 a").click()
    assert "0x42cafe" in page.one("#blocks").text


def test_a_link_opens_a_folded_section(show):
    page = show(report_with())
    for _ in range(2):
        assert "owned" not in page.one("#blocks").text
        page.one("nav a[href='#blocks']").click()
        assert "252 owned" in page.one("#blocks").text
        page.one("#blocks summary").click()
    assert "252 owned" in show(report_with(), fragment="#blocks").one("#blocks").text


def test_commands_are_code_and_haskell_keeps_its_backticks(show):
    page = show(report_with(notes=["try `rtscope explore` on step `catch` handler"]))
    assert page.texts(".notes code") == ["rtscope explore", "`catch`"]


# Search


@pytest.mark.parametrize("text, status", [
    (BIN, "2 matches retain 7.0 MiB"), ("data.map", "2 matches retain 7.0 MiB"),
    ("ghc-prim:GHC.Types.:", "1 match retains 2.0 MiB"), ("MUT_VAR_CLEAN", "1 match retains 1.0"),
    (" bin ", "2 matches"), ("Session", "No match.")])
def test_search_knows_a_type_as_the_legend_spells_it(show, text, status):
    page = show(tree())
    page.one("input").send_keys(text)
    assert page.text("#matched").startswith(status)


def test_search_tells_two_constructors_of_one_name_apart(show, tmp_path):
    program = compile_haskell(SOURCE.with_name("Bins.hs"))
    _, report = report_of(tmp_path, "-i0.03", "--html=own.html", program)
    page = show(report)
    # A node of a Map has 48 bytes and one of a Set 40, and each has a boxed number of 16.
    for module, size in ("Data.Map.", 64 * 50000), ("Data.Set.", 56 * 20000):
        page.one("input").clear()
        page.one("input").send_keys(next(name for name in legend(page, "heap") if module in name))
        assert size_in(page.text("#matched")) == about(size)


def test_search_leads_to_each_match(show):
    page = show(tree())
    page.one("input").send_keys(BIN)
    page.one(".matches li:nth-child(2) button").click()
    assert page.texts(".frame.above")[-1].startswith("MUT_VAR")
    assert page.focused().get_attribute("aria-label").startswith("Bin retains 1.0 MiB")
    page.one("input").clear()
    page.one("input").send_keys("small")
    while page.one(".matches + button").is_displayed():
        page.press_button("More matches")
    assert len(page.texts(".matches button")) == 100


# Keyboard, touch and narrow screens


def test_the_flame_graph_is_one_tab_stop_and_keeps_the_focus(show):
    def label():
        return page.focused().get_attribute("aria-label")

    page = show(tree())
    assert len(page.texts(".frame")) > 100
    page.one("input").send_keys(Keys.TAB, Keys.TAB)
    page.press(Keys.DOWN, Keys.DOWN, Keys.RIGHT)
    assert label().startswith("MUT_VAR retains 1.0 MiB") and page.text("p.chosen") == label()
    page.press(Keys.ENTER)
    assert label().startswith("MUT_VAR") and len(page.texts(".frame")) == 4
    page.press(Keys.DOWN, Keys.ESCAPE)
    assert label().startswith("Bin retains 1.0 MiB") and page.texts(".frame.above") == []
    page.press(Keys.TAB)
    assert page.focused().tag_name == "summary"


def test_the_megablock_map_is_read_by_keyboard_and_touch(show):
    report = full_run()[2]
    addresses = [cell["address"] for cell in report["megablock_use"]["map"]]
    page = show(report, size=NARROW)
    page.one(".map").send_keys(Keys.END, Keys.LEFT)
    assert addresses[-2] in page.text("#megablocks figcaption")
    page.touch(".map div:nth-child(2)", 0.5)
    until(lambda: addresses[1] in page.text("#megablocks figcaption"), "a tap chooses a square")


def test_a_finger_reads_a_chart_and_zooms_the_tree(show):
    samples = [sample(time, {"A": time * MIB}) for time in range(11)]
    page = show({**tree(), "samples": samples, "peak": samples[-1]}, size=NARROW)
    page.touch(".frame[aria-label^='(:)']", 0.5)
    until(lambda: page.texts(".frame.above"), "a tap zooms")
    assert page.text("p.chosen").startswith("(:) retains 2.0 MiB")
    page.touch("#heap .plot", 0.3)
    until(lambda: legend(page, "heap") == {"A": "3.0 MiB"}, "a tap chooses a sample")
    # The drag comes last, since a tap that follows one may only stop its fling.
    page.touch("#heap .plot", 0.2, 0.4, 0.6, 0.7)
    until(lambda: legend(page, "heap") == {"A": "7.0 MiB"}, "a drag chooses another")


def test_a_phone_shows_whole_words_and_full_sized_labels(show):
    page = show(full_run()[2], size=NARROW)
    page.unfold()
    assert page.script("return innerWidth") == NARROW[0]
    assert page.box("#heap .time")["height"] >= 12 <= page.box("#heap .size span")["height"]
    assert page.script("""
        const faults = [];
        const texts = document.createTreeWalker(main, NodeFilter.SHOW_TEXT);
        for (let node; (node = texts.nextNode()); ) {
          if (node.parentElement.closest('.frame')) continue;
          for (const word of node.data.matchAll(/\\w+/g)) {
            const range = new Range();
            range.setStart(node, word.index);
            range.setEnd(node, word.index + word[0].length);
            const boxes = [...range.getClientRects()].filter((box) => box.width > 0);
            if (boxes.length > 1 || boxes.some((box) => box.left < 0 || box.right > innerWidth))
              faults.push(word[0]);
          }
        }
        return faults""") == []


# Odd reports


def test_hostile_names_stay_text(show):
    page = show(renamed(stored(), HOSTILE))
    assert page.text("main").count(HOSTILE[:HOSTILE.index("\x1b")]) > 20


def test_a_report_with_only_the_required_fields_draws(show):
    page = show(report_with([{"live_bytes": 8}]))
    assert "8 B live" in page.text("#heap figcaption") and "Not measured" in page.text("main")


def test_the_page_of_a_huge_heap_stays_under_5_mb(show, tmp_path):
    report = renamed(stored(), "<" * 150)
    for key, count in ("samples", 600), ("findings", 500), ("holdings", 300):
        report[key] = (report[key] * count)[:count]
    report["megablock_use"]["map"] = report["megablock_use"]["map"][:1] * 65536
    report["dominators"] += [{**report["dominators"][1], "parent": i // 2} for i in range(20000)]
    page = show(report)
    assert (tmp_path / "saved.json").stat().st_size > 15e6
    assert (tmp_path / "page.html").stat().st_size < 5e6 and page.texts(".map div")
