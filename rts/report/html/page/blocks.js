// The sections on the memory that the runtime has mapped: fragmentation, megablocks and blocks.

const BLOCK = 4096;
const USABLE_BLOCKS = 252;
const band = (key, name, colour) => ({ key, name, colour: `var(--${colour})` });
const REACHABLE = band("live", "reachable objects", "c0");
const PARTS = [
  REACHABLE,
  { ...DEAD, key: "pinned_dead" },
  band("free_blocks", "free blocks in used megablocks", "c1"),
  band("slop", "unused ends of blocks", "c5"),
  band("garbage", "garbage, until the next major GC", "c6"),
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

// An exit turns nearly everything into garbage, so its samples count only if there is no other.
function emptiest(samples) {
  const running = samples.some((sample) => sample.moment === "running");
  return indexOfMost(samples.map(({ moment, fragmentation: { mapped, live } }) =>
    (running && moment !== "running" ? -1 : mapped - live)));
}

function runtimeFigure(use) {
  if (!use.peak_megablocks) return "";
  return hint(code("+RTS -s"), ` ${use.peak_is_exact ? "gives" : "would give about"} ` +
    `${bytes(use.peak_unused_bytes)} for the whole run. That is only the peak of ` +
    `${plural(use.peak_megablocks, "megablock")} less the peak of blocks in use, and has none of ` +
    "the dead space in pinned blocks.");
}

function fragmentation({ samples, peak, megablock_use: use, blocks_matter: open }) {
  const measured = withPeak(samples, peak).filter((sample) => sample.fragmentation.mapped > 0);
  if (measured.length === 0) return;
  const bands = PARTS.map((part) =>
    ({ ...part, values: measured.map((sample) => sample.fragmentation[part.key] || 0) }));
  const rss = measured.map((sample) => sample.rss_bytes);
  const lines = rss.every(Boolean) ? [{ name: "RSS (dashed)", colour: "var(--ink)", values: rss }] : [];
  const first = emptiest(measured);
  const { mapped, pinned_dead: dead, free_blocks: free } = measured[first].fragmentation;
  const caption = (i) => captionOf(measured[i], `${bytes(measured[i].fragmentation.mapped)} mapped`);
  section("fragmentation", "Fragmentation", open).append(
    el("p", {}, el("b", {}, `${bytes(dead + free)} of ${bytes(mapped)} mapped is fragmentation`),
      ` in ${sampleAt(measured[first].seconds)}, which had the most mapped beyond its reachable ` +
      `objects: ${bytes(dead)} of dead space in pinned blocks, and ${bytes(free)} of free blocks ` +
      "in used megablocks. Neither can go back to the OS."),
    stackedChart({ title: "Mapped memory", times: timesOf(measured), bands, lines, first, caption }),
    hint("RSS above the top is code, the C heap, or megablocks that the kernel has yet to reclaim."),
    runtimeFigure(use));
}

// `slices` gives a cell's parts from the bottom up, each {name, colour, bytes}.
function megablockMap(cells, slices) {
  const side = clamp(Math.floor(Math.sqrt(260000 / cells.length)), 12, 40);
  const boxes = cells.map((cell) => {
    const parts = slices(cell).filter((part) => part.bytes > 0);
    const whole = sum(parts.map((part) => part.bytes));
    let at = 0;
    const stops = parts.map((part) =>
      `${part.colour} ${percent(at, whole)} ${percent((at += part.bytes), whole)}`);
    return el("div", { style: `background:linear-gradient(to top,${stops.join()})` });
  });
  const map = el("div", { class: "map", style: `--cell:${side}px` }, boxes);
  const present = slices(cells[0]).map((_, i) => cells.some((cell) => slices(cell)[i].bytes > 0));
  const readout = el("figcaption");
  slider(map, {
    label: "Megablocks", items: cells.length, first: 0,
    stride: () => boxes.filter((box) => box.offsetTop === boxes[0].offsetTop).length,
    itemAt: ({ target }) => (target === map ? undefined : boxes.indexOf(target)),
    show(i) {
      const title = `${plural(cells[i].megablocks, "megablock")} at ${cells[i].address}`;
      const keys = slices(cells[i]).filter((_, n) => present[n])
        .map((part) => ({ ...part, figure: bytes(part.bytes) }));
      map.querySelector(".chosen")?.classList.remove("chosen");
      boxes[i].classList.add("chosen");
      refill(readout, el("p", {}, title), legend(keys));
      return [title, ...keys.map((key) => `${key.name} ${key.figure}`)].join("; ");
    },
  });
  return el("figure", {}, readout, map);
}

function megablocks({ megablock_use: use, blocks_matter: open }) {
  const body = section("megablocks", "Megablocks", open);
  if (use.map.length === 0)
    return body.append(hint("Not measured: that takes ", code("--fragmentation"), "."));
  const byOwner = (cell) =>
    OWNERS.map((owner) => ({ ...owner, bytes: (cell.blocks[owner.key] || 0) * BLOCK }));
  const byReach = (cell) => [
    { ...REACHABLE, bytes: cell.live_bytes },
    { ...band("", "the rest", "empty"),
      bytes: Math.max(0, cell.megablocks * USABLE_BLOCKS * BLOCK - cell.live_bytes) },
  ];
  fill(body, {}, [
    hint(`In ${sampleAt(use.seconds)}, ${plural(use.returnable, "megablock")} could go back to the ` +
      `OS, and ${count(use.sparse)} had only a little data that cannot move. A square is ` +
      `${plural(use.map[0].megablocks, "megablock")}.`),
    views([["By owner", () => megablockMap(use.map, byOwner)],
      ["Reachable", () => megablockMap(use.map, byReach)]]),
    use.keepers.length > 0 && table([
      ["Megablocks kept", "number", (row) => count(row.megablocks)],
      ["Objects", "number", (row) => count(row.objects)],
      ["Size", "number", (row) => bytes(row.bytes)],
      ["Type", "subject", (row) => named(row.name)],
    ], use.keepers),
    use.size_classes.length > 0 && table([
      ["Nonmoving slot size", "number", (row) => count(row.slot_bytes)],
      ["Segments", "number", (row) => count(row.segments)],
      ["Reachable slots", "number", (row) => count(row.live_slots)],
      ["Dead slots", "number", (row) => count(row.dead_slots)],
      ["Unused slots", "number", (row) => count(row.unused_slots)],
    ], use.size_classes),
  ]);
}

function blockTotals({ blocks, blocks_matter: open }) {
  if (!blocks.megablocks) return;
  const body = section("blocks", "Blocks", open);
  const unchecked = blocks.unchecked ? ` + ${count(blocks.unchecked)} not checked` : "";
  body.append(
    hint(`In ${sampleAt(blocks.seconds)}: ${count(blocks.owned)} owned + ${count(blocks.free)} free ` +
      `+ ${count(blocks.lost)} lost${unchecked}, in ${plural(blocks.megablocks, "megablock")}.`),
    legend(OWNERS.filter((owner) => blocks.by_owner[owner.key]).map((owner) =>
      ({ ...owner, figure: count(blocks.by_owner[owner.key]) }))));
  if (blocks.lost_groups.length === 0) return;
  const listed = sum(blocks.lost_groups.map((group) => group.blocks));
  const title = listed < blocks.lost ? `Lost groups (${count(listed)} of the blocks)` : "Lost groups";
  body.append(el("h3", {}, title), table([
    ["Descriptor", "short", (row) => named(row.descriptor)],
    ["Address", "short", (row) => named(row.address)],
    ["Blocks", "number", (row) => count(row.blocks)],
    ["Size", "number", (row) => bytes(row.blocks * BLOCK)],
    ["Allocated by", "", (row) => named(row.allocated_by || "unknown")],
  ], blocks.lost_groups));
}
