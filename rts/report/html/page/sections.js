// The sections below the findings, drawn from the data that PageData.c cuts from the report.

const BLOCK = 4096;
const band = (key, name, colour) => ({ key, name, colour: `var(--${colour})` });
const PARTS = [
  band("live", "live", "c0"),
  band("garbage", "garbage", "c6"),
  band("slop", "slop", "c5"),
  band("pinned_dead", "dead space in pinned blocks", "c3"),
  band("free_blocks", "free blocks in used megablocks", "c1"),
  band("nursery", "nursery", "c2"),
  band("overhead", "overhead", "c4"),
  band("free_megablocks", "free megablocks", "rest"),
];
const OWNERS = [
  band("generations", "small objects", "c0"),
  band("large_objects", "large objects", "c6"),
  band("pinned", "pinned", "c1"),
  band("compact_regions", "compact regions", "c7"),
  band("nursery", "nursery", "c2"),
  band("remembered_sets", "remembered sets", "c5"),
  band("runtime", "runtime", "c4"),
  band("lost", "lost", "bad"),
  band("unchecked", "not checked", "rest"),
  band("free", "free", "empty"),
];

// A band for each of the ten names that matter most, and one for the rest of the live bytes.
function bandsOf(samples, rowsOf, nameOf) {
  const series = new Map();
  samples.forEach((sample, i) => {
    for (const row of rowsOf(sample)) {
      if (!series.has(nameOf(row))) series.set(nameOf(row), samples.map(() => 0));
      series.get(nameOf(row))[i] += row.bytes;
    }
  });
  const least = Math.max(...samples.map((sample) => sample.live_bytes)) / 500;
  const bands = [...series]
    .filter(([, values]) => Math.max(...values) >= least)
    .sort((a, b) => sum(b[1]) - sum(a[1]))
    .slice(0, 10)
    .map(([name, values], i) => ({ name, values, colour: `var(--c${i})` }));
  const values = samples.map((sample, i) =>
    Math.max(0, sample.live_bytes - sum(bands.map((each) => each.values[i]))));
  return [...bands, { name: bands.length ? "other" : "live", colour: "var(--rest)", values }];
}

function heapOverTime({ samples, sample_count: all, peak }) {
  const { bar, body } = section("heap", "Heap over time");
  const thinned = samples.length < all ? ` ${samples.length} of ${count(all)} samples are drawn.` : "";
  const setName = (row) => row.set.join(", ");
  const size = [
    ["Bytes", "number", (row) => bytes(row.bytes)],
    ["Share", "number", (row) => percent(row.bytes, peak.live_bytes)],
  ];
  const byType = () => [
    hint(`Live bytes by constructor or closure type.${thinned}`),
    stackedChart("Heap by type", samples, bandsOf(samples, (s) => s.census, (row) => row.name)),
    folded("The largest types at the peak", table([
      ...size,
      ["Objects", "number", (row) => count(row.objects)],
      ["Type", "name", (row) => row.name],
    ], peak.census)),
  ];
  const byRetainer = () => peak.retainers.length === 0 ? [hint("Not measured: run with -hr.")] : [
    hint(`Live bytes by retainer set. At the peak the work stack reached ` +
      `${count(peak.work_stack_peak)}, with ${plural(peak.work_stack_spills, "spill")}.${thinned}`),
    stackedChart("Heap by retainer", samples, bandsOf(samples, (s) => s.retainers, setName)),
    folded("The largest sets at the peak",
      table([...size, ["Retainer set", "name", setName]], peak.retainers)),
  ];
  if (samples.length === 0) body.append(hint("No sample was taken."));
  else views(bar, body, [["By type", byType], ["By retainer", byRetainer]]);
}

function dominatorTree({ dominators, dominator_count: all, peak }) {
  const { bar, body } = section("dominators", "Dominator tree");
  if (dominators.length === 0) return body.append(hint("Not measured."));
  const cut = dominators.length < all
    ? ` The largest ${count(dominators.length)} of ${count(all)} nodes are kept.` : "";
  body.append(
    hint(`The objects of one sample; the peak was ${bytes(peak.live_bytes)} live. ` +
      `Each box keeps alive all that is below it; thunks are orange. Click to zoom.${cut}`),
    flameGraph(bar, dominators));
}

function structures({ holdings, holding_count: all, leftovers }) {
  if (holdings.length === 0) return;
  const columns = [
    ["Size", "number", (row) => bytes(row.bytes)],
    ["Objects", "number", (row) => count(row.objects)],
    ["Thunks", "number", (row) =>
      [count(row.thunks), row.depth > 1 && el("div", { class: "aside" }, `${count(row.depth)} deep`)]],
    ["History", "short", (row) =>
      el("div", { class: row.reported ? "reported" : "" }, sparkline(row.history))],
    ["Trend", "short", (row) => row.trend + (row.reported ? " (a finding)" : "")],
    ["Held by", "", (row) => [pathOf(row.path), el("div", { class: "aside" }, row.place)]],
  ];
  const { body } = section("structures", "Where the memory goes");
  const cut = holdings.length < all ? ` The largest ${holdings.length} of ${count(all)}.` : "";
  body.append(hint(`The findings, and the other structures of the largest sample.${cut}`), table(columns, holdings.slice(0, 6)));
  if (holdings.length > 6)
    body.append(folded(`${holdings.length - 6} smaller`, table(columns, holdings.slice(6))));
  if (leftovers) body.append(el("p", {}, `${leftovers}.`));
}

function wasteTable({ waste }) {
  if (waste.length === 0) return;
  section("waste", "Waste").body.append(
    hint("What could be saved with no loss of data. `rtscope query` shows the values."),
    table([
      ["To save", "number", (row) => bytes(row.bytes)],
      ["What", "", (row) => row.what],
      ["Held by", "name", (row) => row.holder],
    ], waste));
}

function changeTables({ diff }) {
  if (diff.changes.length === 0) return;
  const { body } = section("changes", "Changes");
  const change = ({ bytes_before: before, bytes_after: after }) =>
    (after > before ? "+" : "-") + bytes(Math.abs(after - before));
  body.append(hint("From the first core to the last."));
  for (const [title, rows] of [["Holder", diff.holders], ["Type", diff.changes]]) {
    body.append(table([
      ["Change", "number", change],
      ["Before", "number", (row) => bytes(row.bytes_before)],
      ["After", "number", (row) => bytes(row.bytes_after)],
      [title, "name", (row) => row.name],
    ], rows));
  }
}

function fragmentation({ samples, megablock_use: use }) {
  const measured = samples.filter((sample) => sample.fragmentation.mapped > 0);
  if (measured.length === 0) return;
  const bands = PARTS.map((part) =>
    ({ ...part, values: measured.map((sample) => sample.fragmentation[part.key] || 0) }));
  const rss = measured.map((sample) => sample.rss_bytes);
  const trace = rss.every(Boolean) && { name: "RSS (dashed)", colour: "var(--ink)", values: rss };
  const peak = use.peak_megablocks
    ? ` The run peaked at ${plural(use.peak_megablocks, "megablock")}, ` +
      `${bytes(use.peak_unused_bytes)} above its peak of allocated blocks ` +
      `(${use.peak_is_exact ? "+RTS -s calls this fragmentation" : "estimated"}).` : "";
  section("fragmentation", "Fragmentation", report.blocks_matter).body.append(
    hint("The parts add up to the mapped heap. Free megablocks are unused, not fragmented; " +
      `RSS above the top is code, the C heap, or megablocks that the kernel has yet to reclaim.${peak}`),
    stackedChart("Mapped memory", measured, bands, trace));
}

function megablocks({ megablock_use: use }) {
  const { bar, body } = section("megablocks", "Megablocks", report.blocks_matter);
  if (use.map.length === 0) return body.append(hint("Not measured: run with --fragmentation."));
  const [live, rest] = [band("", "live", "c0"), band("", "not live", "empty")];
  const byOwner = (cell) =>
    OWNERS.map((owner) => ({ ...owner, bytes: (cell.blocks[owner.key] || 0) * BLOCK }));
  const byLiveness = (cell) => [
    { ...live, bytes: cell.live_bytes },
    { ...rest, bytes: cell.megablocks * 252 * BLOCK - cell.live_bytes },
  ];
  const view = (slices, key) => () => [
    hint("When the most mapped memory was not live. A square is " +
      `${plural(use.map[0].megablocks, "megablock")}. ${count(use.returnable)} could go back to ` +
      `the OS; ${count(use.sparse)} are kept by a little data that cannot move.`),
    megablockMap(use.map, slices),
    legend(key),
    use.keepers.length === 0 ? "" : table([
      ["Megablocks kept", "number", (row) => count(row.megablocks)],
      ["Objects", "number", (row) => count(row.objects)],
      ["Bytes", "number", (row) => bytes(row.bytes)],
      ["Type", "name", (row) => row.name],
    ], use.keepers),
    use.size_classes.length === 0 ? "" : table([
      ["Nonmoving slot size", "number", (row) => count(row.slot_bytes)],
      ["Segments", "number", (row) => count(row.segments)],
      ["Live slots", "number", (row) => count(row.live_slots)],
      ["Dead slots", "number", (row) => count(row.dead_slots)],
      ["Unused slots", "number", (row) => count(row.unused_slots)],
    ], use.size_classes),
  ];
  const present = OWNERS.filter((owner) => use.map.some((cell) => cell.blocks[owner.key]));
  views(bar, body,
    [["By owner", view(byOwner, present)], ["Live data", view(byLiveness, [live, rest])]]);
}

function blockTotals({ blocks }) {
  if (!blocks.megablocks) return;
  const { body } = section("blocks", "Blocks", report.blocks_matter);
  const unchecked = blocks.unchecked ? ` + ${count(blocks.unchecked)} not checked` : "";
  body.append(
    hint(`In the last sample: ${count(blocks.owned)} owned + ${count(blocks.free)} free + ` +
      `${count(blocks.lost)} lost${unchecked}, in ${plural(blocks.megablocks, "megablock")}.`),
    legend(OWNERS.filter((owner) => blocks.by_owner[owner.key]).map((owner) =>
      ({ ...owner, name: `${owner.name} ${count(blocks.by_owner[owner.key])}` }))));
  if (blocks.lost_groups.length === 0) return;
  const listed = sum(blocks.lost_groups.map((group) => group.blocks));
  const title = listed < blocks.lost ? `Lost groups (${count(listed)} of the blocks)` : "Lost groups";
  body.append(el("h3", {}, title), table([
    ["Descriptor", "short", (row) => named(row.descriptor)],
    ["Address", "short", (row) => named(row.address)],
    ["Blocks", "number", (row) => count(row.blocks)],
    ["Size", "number", (row) => bytes(row.blocks * BLOCK)],
    ["Allocated by", "name", (row) => row.allocated_by || "unknown"],
  ], blocks.lost_groups));
}

function blackholeTables({ blackholes }) {
  const { body } = section("blackholes", "BLACKHOLEs", blackholes.measured);
  if (!blackholes.measured) return body.append(hint("Not measured: run with --blackholes."));
  body.append(hint("Counts are summed over the samples."));
  if (blackholes.contention.length > 0) {
    body.append(el("h3", {}, "Thunks that threads blocked on"), table([
      ["Waited, about", "number", (row) => seconds(row.waited_seconds)],
      ["Threads", "number", (row) => count(row.threads)],
      ["At once", "number", (row) => count(row.most_at_once)],
      ["Thunk", "name", (row) => row.place || "no name was found"],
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
      ["Indirectee", "name", (row) => row.indirectee],
    ], rows));
  }
}

const report = JSON.parse(document.getElementById("data").textContent);
document.getElementById("nav").append(el("a", { href: "#findings" }, "Findings"));
for (const draw of [changeTables, structures, wasteTable, heapOverTime, dominatorTree,
  fragmentation, megablocks, blockTotals, blackholeTables]) draw(report);
// The charts are of one process, so the others follow them.
const others = document.getElementById("processes");
if (others) {
  document.getElementById("main").append(others);
  document.getElementById("nav").append(el("a", { href: "#processes" }, "Other processes"));
}
