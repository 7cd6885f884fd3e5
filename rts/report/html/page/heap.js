// The live heap over time, by type and by retainer.
//
// Note [Live and reachable]
// The page has two words for the size of a heap, and each has one source.
//   live       A sample's live_bytes, which is GHC's own count. The collector cannot see inside a
//              pinned block, so this takes in the dead objects that share one with a survivor.
//   reachable  The objects that some root leads to: fragmentation.live, the dominator tree and the
//              structures.
// So live = reachable + dead space in pinned blocks. The census follows -hT, and counts pinned blocks
// whole as ARR_WORDS: with their dead space and their unused ends. That is pinned_padding. The page
// takes it out, and gives the dead space a band of its own, so that a stack adds up to live.

const DEAD = { name: "dead space in pinned blocks", colour: "var(--dead)" };
const BANDS = 10;
const BANDS_OF_PEAK = 7;
const ALWAYS_LISTED = 12; // a sample with fewer rows than this has left none out

// Divides a sample's live bytes into `rows`, `dead` and `other`. A row that is not listed has at
// most `bound`, and is a part of `other`.
function divide(sample, listed) {
  const live = sample.live_bytes;
  const rows = listed.map((row) => ({ ...row }));
  const total = () => sum(rows.map((row) => row.bytes));
  const pinnedDead = sample.fragmentation.pinned_dead || 0;
  const arrays = rows.find((row) => /^ARR_WORDS$|\)PINNED$/.test(row.name) && !row.set);
  // Where a report does not give the padding, it is whatever the live bytes have no room for.
  const padding = sample.pinned_padding ?? Math.max(pinnedDead, total() + pinnedDead - live);
  if (arrays) arrays.bytes = Math.max(0, arrays.bytes - padding);
  // A major GC does not count the pinned blocks that are still being filled.
  const dead = clamp(live - total(), 0, pinnedDead);
  return {
    rows: rows.sort((a, b) => b.bytes - a.bytes),
    dead,
    other: Math.max(0, live - total() - dead),
    bound: sample.whole || listed.length < ALWAYS_LISTED ? 0 : listed.at(-1).bytes,
  };
}

// The largest rows of the peak each get a band. The remaining bands go to the rows that were largest
// at any time, so that an earlier phase shows too. A row that is too thin to see comes last.
function bandsOf(parts, peak) {
  const most = new Map();
  for (const { name, bytes: size } of parts.flatMap((part) => part.rows))
    most.set(name, Math.max(size, most.get(name) || 0));
  const visible = Math.max(0, ...most.values()) / 200;
  const ofPeak = parts[peak].rows.slice(0, BANDS_OF_PEAK).map((row) => row.name);
  const ofRun = [...most.keys()].sort((a, b) => most.get(b) - most.get(a));
  const names = new Set([...ofPeak, ...ofRun].filter((name) => most.get(name) >= visible));
  for (const name of ofPeak) names.add(name);
  const bands = [...names].slice(0, BANDS).map((name, n) => {
    const values = parts.map(({ rows }) => {
      const own = rows.filter((row) => row.name === name);
      return own.length > 0 ? sum(own.map((row) => row.bytes)) : null;
    });
    const figure = (i) =>
      (values[i] === null && parts[i].bound ? `at most ${bytes(parts[i].bound)}` : null);
    return { name, colour: `var(--c${n})`, values, figure };
  });
  const other = parts.map((part, i) => part.other + sum(part.rows.map((row) => row.bytes)) -
    sum(bands.map((band) => band.values[i])));
  return [...bands, { name: "other", colour: "var(--rest)", values: other },
    { ...DEAD, values: parts.map((part) => part.dead) }];
}

// Thinning may have dropped the peak, and only the report's own copy of it has all its rows.
function withPeak(samples, peak) {
  const isPeak = (sample) => sample.seconds === peak.seconds && sample.live_bytes === peak.live_bytes;
  return [...samples.filter((sample) => !isPeak(sample)), peak]
    .sort((a, b) => a.seconds - b.seconds);
}

const timesOf = (samples) => samples.map((sample) => sample.seconds || 0);

// The runtime may have counted more, between two samples, than any sample has. That is then the
// peak of the header, and the report's `peak` is only the largest sample.
const peakWasSampled = () => bytes(report.peak_bytes) === bytes(report.peak.live_bytes);
const largestSample = () => (peakWasSampled() ? "the peak" : "the largest sample");

function captionOf(sample, words) {
  const moment = { exiting: "as it exited", finished: "after its last collection" }[sample.moment];
  const facts = [sample === report.peak && largestSample(), moment, sample.approximate && "approximate"]
    .filter(Boolean).join(", ");
  return `At ${seconds(sample.seconds || 0)}${facts && ` (${facts})`}: ${words}`;
}

function largestRows(sample, part, heading) {
  const [listed, shown] = [32, part.rows.filter((row) => row.bytes > 0)];
  const rest = [
    { name: "other", bytes: part.other + sum(shown.slice(listed).map((row) => row.bytes)) },
    { name: DEAD.name, bytes: part.dead },
  ];
  const hasObjects = shown.some((row) => row.objects);
  return folded(`The largest in ${sampleAt(sample.seconds)}`, table([
    ["Size", "number", (row) => bytes(row.bytes)],
    ["Of live", "number", (row) => percent(row.bytes, sample.live_bytes)],
    ...(hasObjects ? [["Objects", "number", (row) => row.objects && count(row.objects)]] : []),
    [heading, "subject", (row) => named(row.name)],
  ], [...shown.slice(0, listed), ...rest.filter((row) => row.bytes > 0)]));
}

function liveChart(title, samples, rowsOf, heading) {
  const parts = samples.map((sample) => divide(sample, rowsOf(sample)));
  const first = samples.includes(report.peak) ? samples.indexOf(report.peak)
    : indexOfMost(samples.map((sample) => sample.live_bytes));
  const caption = (i) => captionOf(samples[i], `${bytes(samples[i].live_bytes)} live`) +
    (samples[i].pause_ms ? `; the program was held for ${seconds(samples[i].pause_ms / 1000)}` : "");
  const lines = peakWasSampled() ? [] : [{
    name: "the peak, which no sample caught (dashed)", colour: "var(--ink)",
    values: samples.map(() => report.peak_bytes),
  }];
  const bands = bandsOf(parts, first);
  return [
    stackedChart({ title, times: timesOf(samples), bands, lines, first, caption }),
    largestRows(samples[first], parts[first], heading),
  ];
}

function heapOverTime({ samples, sample_count: all, peak }) {
  const body = section("heap", "Heap over time");
  if (all === 0) return body.append(hint("No sample was taken."));
  const drawn = withPeak(samples, peak);
  const meaning = (by) => hint("The live bytes, as GHC counts them: the reachable objects, here by " +
    `${by}, and the dead space in pinned blocks.`,
  all > 1 && " Each dot on the axis is a sample.",
  drawn.length < all && ` ${count(drawn.length)} of ${count(all)} are drawn.`);
  const byType = () =>
    [meaning("type"), liveChart("Heap by type", drawn, (sample) => sample.census, "Type")];
  const byRetainer = () => {
    const measured = drawn.filter((sample) => sample.retainers.length > 0);
    if (measured.length === 0) return hint("Not measured: that takes ", code("-hr"), ".");
    const sets = (sample) => sample.retainers.map((row) => ({ ...row, name: row.set.join(", ") }));
    return [meaning("retainer set"), liveChart("Heap by retainer", measured, sets, "Retainer set"),
      hint(`At ${largestSample()} the work stack reached ${count(peak.work_stack_peak)}, with ` +
        `${plural(peak.work_stack_spills, "spill")}.`)];
  };
  body.append(views([["By type", byType], ["By retainer", byRetainer]]));
}
