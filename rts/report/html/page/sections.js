// The rest of the sections, and the page as a whole, from the data that PageData.c cuts from the
// report.

// Gives each finding's card a chart, and its row of the summary a sketch of that.
function findingGrowth() {
  for (const card of document.querySelectorAll(".finding")) {
    const points = JSON.parse(card.dataset.growth);
    const row = document.querySelector(`#summary a[href="#${card.id}"]`).closest("li");
    if (points.length < 2) {
      row.append(el("div", { class: "growth" }, "growth not measured"));
      continue;
    }
    const [times, values] = [points.map(([time]) => time), points.map(([, size]) => size)];
    // The finding's own figure is of one sample, which need not be that with the most.
    const own = values.lastIndexOf(Number(card.dataset.bytes));
    const first = own < 0 ? indexOfMost(values) : own;
    const start = values.lastIndexOf(Math.min(...values.slice(0, first + 1)), first);
    row.append(el("div", { class: "growth" }, sparkline(points), el("span", {},
      values[start] === values[first] ? "did not grow"
        : `${bytes(values[start])} to ${bytes(values[first])} in ` +
          seconds(times[first] - times[start]))));
    card.append(stackedChart({
      title: "Its size over time", times, first, keys: false,
      bands: [{ colour: "var(--standing)", values }],
      caption: (i) => `At ${seconds(times[i])}: ${bytes(values[i])}`,
    }));
  }
}

// Says how a section's sample stands to the peak of the page's header.
const besidePeak = (time, peak) => (time === peak.seconds ? `, which is ${largestSample()}.`
  : `. The ${peakWasSampled() ? "peak was" : "largest sample had"} ${bytes(peak.live_bytes)} live` +
    (peak.seconds == null ? "." : `, at ${seconds(peak.seconds)}.`));

const madeOf = ({ made_of: types, bytes: whole }) => types.length > 1 &&
  aside("made of ", types.map((type) => `${percent(type.bytes, whole)} ${type.name}`).join(", "));

function structures({ holdings, holding_count: all, leftovers, samples, peak }) {
  if (holdings.length === 0) return;
  const shown = 6;
  const { seconds: time } = holdings.find((row) => !row.reported) ?? holdings[0];
  const sample = [peak, ...samples].find((each) => each.seconds === time);
  const dead = sample?.fragmentation.pinned_dead;
  const columns = [
    ["Size", "number", (row) =>
      [bytes(row.bytes), row.seconds !== time && aside(`at ${seconds(row.seconds)}`)]],
    ["Objects", "number", (row) => count(row.objects)],
    ["Thunks", "number", (row) =>
      [count(row.thunks), row.depth > 1 && aside(`${count(row.depth)} deep`)]],
    ["Trend", "short", (row) => el("div", { class: row.reported ? "trend sure" : "trend" },
      row.history.length > 1 && sparkline(row.history.map((p) => [p.seconds, p.bytes])),
      row.trend + (row.reported ? " (a finding)" : ""))],
    ["Held by", "subject", (row) => [pathOf(row.path),
      row.place && aside("the holder's code: ", breakable(row.place)), madeOf(row)]],
  ];
  fill(section("structures", "Where the memory goes"), {}, [
    hint(`The reachable objects of ${sampleAt(time)}${besidePeak(time, peak)}`,
      dead > sample?.live_bytes / 100 &&
        ` The other ${bytes(dead)} of that sample's live bytes is ${DEAD.name}.`,
      holdings.some((row) => row.seconds !== time) && " A finding is shown at its own largest.",
      holdings.length < all && ` These are the largest ${holdings.length} of ${count(all)}.`),
    table(columns, holdings.slice(0, shown)),
    holdings.length > shown &&
      folded(`${holdings.length - shown} smaller`, table(columns, holdings.slice(shown))),
    leftovers && hint(`${leftovers}.`),
  ]);
}

function wasteTable({ waste: rows, waste_totals: totals, times }) {
  if (rows.length === 0) return;
  const waste = rows.filter((row) => row.bytes >= totals.bytes / 1000);
  const listed = sum(waste.map((row) => row.bytes));
  const total = Math.max(listed, totals.bytes);
  const rest = total > listed ? [{ bytes: total - listed, what: "in smaller places" }] : [];
  section("waste", "Waste").append(
    el("p", {}, el("b", {}, bytes(total), totals.live_bytes && ` of ${bytes(totals.live_bytes)} live ` +
      `(${percent(total, totals.live_bytes)})`),
    ` could be saved in ${sampleAt(times.waste_seconds)}, with no loss of data. `,
    code("rtscope query"), " shows the values."),
    table([
      ["To save", "number", (row) => bytes(row.bytes)],
      ["What", "subject", (row) => [row.what, row.holder && pathOf(row.holder.split(" -> "))]],
    ], [...waste, ...rest]));
}

function changeTables({ diff }) {
  if (diff.changes.length + diff.holders.length === 0) return;
  const change = ({ bytes_before: before, bytes_after: after }) =>
    (after > before ? "+" : "\u2212") + bytes(Math.abs(after - before));
  const tables = [["Holder", diff.holders], ["Type", diff.changes]].map(([title, rows]) =>
    rows.length > 0 && [el("h3", {}, `By ${title.toLowerCase()}`), table([
      ["Change", "number", change],
      ["Before", "number", (row) => bytes(row.bytes_before)],
      ["After", "number", (row) => bytes(row.bytes_after)],
      [title, "subject", (row) => named(row.name)],
    ], rows)]);
  fill(section("changes", "Changes"), {}, [
    hint(`From the first core, with ${bytes(diff.live_bytes_before)} live, to the last, with ` +
      `${bytes(diff.live_bytes_after)}. Here ARR_WORDS has pinned blocks whole, as with `,
    code("-hT"), "."), tables]);
}

function dominatorTree({ dominators, dominator_count: all, samples, peak, times }) {
  const body = section("dominators", "Dominator tree", dominators.length > 0);
  if (dominators.length === 0) {
    return body.append(hint("Not measured. On a large heap, the tree and the search for waste need ",
      code("--html"), " in the run itself, and spare memory. Or save the heap with ",
      code("--save=FILE"), ", and run ", code("rtscope core --html=PAGE FILE"),
      " where there is room."));
  }
  const time = times.dominators_seconds;
  const kept = dominators.length < all && `the largest ${count(dominators.length)} of ${count(all)} boxes`;
  const censusNames = new Set([peak, ...samples].flatMap((s) => s.census.map((row) => row.name)));
  body.append(
    hint(`The ${bytes(dominators[0].retained_bytes)} of reachable objects in ${sampleAt(time)}` +
      `${besidePeak(time, peak)} Each box keeps alive all that is below it; thunks are orange. ` +
      "Click or press Enter to zoom; the arrow keys move, and Escape zooms out.",
    kept && ` The page has ${kept}.`),
    searchableFlame(dominators, [...censusNames], kept ? ` among ${kept}` : ""));
}

function blackholeTables({ blackholes }) {
  const body = section("blackholes", "BLACKHOLEs", blackholes.measured);
  if (!blackholes.measured)
    return body.append(hint("Not measured: that takes ", code("--blackholes"), "."));
  body.append(hint("Counts are summed over the samples."));
  if (blackholes.contention.length > 0) {
    body.append(el("h3", {}, "Thunks that threads blocked on"), table([
      ["Waited, about", "number", (row) => seconds(row.waited_seconds)],
      ["Threads", "number", (row) => count(row.threads)],
      ["At once", "number", (row) => count(row.most_at_once)],
      ["Thunk", "subject", (row) => named(row.place || "no name was found")],
    ], blackholes.contention));
  }
  for (const [{ total, rows }, title] of [
    [blackholes.waiting, "With threads waiting, which is contention"],
    [blackholes.evaluating, "Being evaluated, with no thread waiting"],
    [blackholes.finished, "Finished thunks, which point to their value and are harmless"],
  ]) {
    body.append(el("h3", {}, `${title}: ${total ? count(total) : "none seen"}`));
    if (rows.length === 0) continue;
    body.append(table([
      ["Count", "number", (row) => count(row.count)],
      ["Indirectee", "subject", (row) => named(row.indirectee)],
    ], rows));
  }
}

// Unfolds what a link leads to. The browser cannot do it alone: this script makes the sections.
function follow(hash) {
  const target = byId(hash.slice(1));
  if (!target) return;
  target.querySelector(":scope > details")?.setAttribute("open", "");
  target.scrollIntoView();
}

function breakLongNames(parent) {
  for (const node of [...parent.childNodes]) {
    if (node.nodeType === Node.TEXT_NODE) node.replaceWith(...breakable(node.data));
    else breakLongNames(node);
  }
}

const report = JSON.parse(byId("data").textContent);
const others = byId("processes");
breakLongNames(byId("main"));
for (const draw of [findingGrowth, changeTables, structures, wasteTable, heapOverTime, dominatorTree,
  fragmentation, megablocks, blockTotals, blackholeTables]) draw(report);
// The sections are of one process, so the others follow them.
if (others) {
  byId("main").append(others);
  byId("nav").append(el("a", { href: "#processes" }, "Other processes"));
}
addEventListener("click", (event) => follow(event.target.closest?.("a")?.hash ?? ""));
addEventListener("hashchange", () => follow(location.hash));
follow(location.hash);
