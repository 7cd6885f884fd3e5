// The stacked chart, the sparkline, the flame graph and the megablock map.

// Round values from 0 to `most`, about `wanted` of them, in multiples of `unit`.
function ticks(most, unit, wanted) {
  const rough = most / unit / wanted;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = [1, 2, 5, 10].find((factor) => factor * power >= rough) * power * unit;
  return Array.from({ length: Math.floor(most / step) + 1 }, (_, i) => i * step);
}

function drawAxes(chart, x, y, end, top) {
  for (const value of ticks(top, 1024 ** Math.floor(Math.log2(top) / 10), 5)) {
    chart.append(
      svg("line", { class: "grid", x1: x(0), x2: x(end), y1: y(value), y2: y(value) }),
      svg("text", { x: x(0) - 8, y: y(value) + 4, "text-anchor": "end" },
        bytes(value).replace(".0 ", " ")));
  }
  const unit = timeUnit(end);
  for (const time of ticks(end, unit[0], 8)) {
    chart.append(
      svg("text", { x: x(time), y: y(0) + 18, "text-anchor": "middle" }, seconds(time, unit)));
  }
}

// A band is {name, colour, values}, with a value for each sample; so is the optional dashed trace.
function stackedChart(title, samples, bands, trace) {
  const [width, height, left, right, below] = [1070, 250, 66, 24, 24];
  const times = samples.map((sample) => sample.seconds || 0);
  const totals = samples.map((_, i) => sum(bands.map((band) => band.values[i])));
  const top = 1.06 * Math.max(8, ...totals, ...(trace ? trace.values : []));
  const end = Math.max(...times) || 1;
  const x = (time) => left + (time / end) * (width - left - right);
  const y = (value) => (height - below) * (1 - value / top);
  // A single sample has no width, so it is drawn across the whole chart.
  const line = (values) => samples.length === 1
    ? [`${x(0)},${y(values[0])}`, `${x(end)},${y(values[0])}`]
    : values.map((value, i) => `${x(times[i]).toFixed(1)},${y(value).toFixed(1)}`);

  const chart = svg("svg",
    { class: "chart", viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": title });
  drawAxes(chart, x, y, end, top);
  let floor = samples.map(() => 0);
  for (const band of bands) {
    const roof = floor.map((value, i) => value + band.values[i]);
    const points = [...line(roof), ...line(floor).reverse()].join(" ");
    chart.append(svg("polygon", { points, style: `fill:${band.colour}` }));
    floor = roof;
  }
  if (trace) chart.append(svg("polyline", { class: "trace", points: line(trace.values).join(" ") }));

  const cursor = chart.appendChild(svg("line", { class: "cursor" }));
  chart.onpointermove = (event) => {
    const box = chart.getBoundingClientRect();
    const at = ((event.clientX - box.left) / box.width) * width;
    const distances = times.map((time) => Math.abs(x(time) - at));
    const i = distances.indexOf(Math.min(...distances));
    fill(cursor, { x1: x(times[i]), x2: x(times[i]), y1: 0, y2: y(0) }, []);
    const rows = [...bands, ...(trace ? [trace] : [])].filter((band) => band.values[i] > 0);
    const doubt = samples[i].approximate ? ", approximate" : "";
    showTip(event, el("b", {}, `${seconds(times[i])}: ${bytes(totals[i])}${doubt}`),
      ...rows.reverse().map((band) => tipRow(keyOf(band), bytes(band.values[i]))),
      tipRow("the program was held for", seconds(samples[i].pause_ms / 1000)));
  };
  chart.onpointerleave = () => {
    cursor.setAttribute("y2", 0);
    hideTip();
  };
  const shown = bands.filter((band) => band.values.some((value) => value > 0));
  return el("div", {}, chart, legend(trace ? [...shown, trace] : shown));
}

function sparkline(history) {
  const end = Math.max(...history.map((point) => point.seconds)) || 1;
  const top = Math.max(1, ...history.map((point) => point.bytes));
  const points = history.map((p) => `${(110 * p.seconds) / end},${22 - (20 * p.bytes) / top}`);
  return svg("svg", { class: "spark", width: 110, height: 24 },
    svg("polyline", { points: points.join(" ") }));
}

function linkTree(nodes) {
  for (const node of nodes) Object.assign(node, { name: node.name || "?", children: [] });
  for (const node of nodes.slice(1)) {
    node.up = nodes[node.parent];
    node.up.children.push(node);
  }
  for (const node of nodes) node.children.sort((a, b) => b.retained_bytes - a.retained_bytes);
  return nodes[0];
}

// Thunks are warm and everything else is cool; the name varies the hue a little.
function hueOf(name) {
  const noise = sum([...name].map((character) => character.codePointAt(0))) * 37;
  return /THUNK|\bAP(_STACK)?\b|BLACKHOLE/.test(name) ? 14 + (noise % 20) : 170 + (noise % 60);
}

// What the matching nodes retain. A match below another is counted once.
function matchedBytes(root, matches) {
  let total = 0;
  for (const work = [root]; work.length > 0; ) {
    const node = work.pop();
    if (matches(node)) total += node.retained_bytes;
    else work.push(...node.children);
  }
  return total;
}

function flameGraph(bar, nodes) {
  const [rowHeight, deepest, narrowest] = [22, 40, 0.001];
  const root = linkTree(nodes);
  const graph = el("div", { class: "flame", onpointerleave: hideTip });
  const status = el("span", { id: "matched", "aria-live": "polite" });
  const search = el("input",
    { type: "search", placeholder: "Search", "aria-label": "Search", oninput: () => draw(focus) });
  const reset = el("button", { onclick: () => draw(root) }, "Reset zoom");
  const matches = (node) =>
    search.value !== "" && node.name.toLowerCase().includes(search.value.toLowerCase());
  let focus = root;

  function frame(node, row, left, width, kind) {
    const share = percent(node.retained_bytes, root.retained_bytes);
    graph.append(el("button", {
      class: `frame ${kind} ${matches(node) ? "match" : ""}`,
      style: `top:${row * rowHeight}px;left:${100 * left}%;width:${100 * width}%;` +
        `--hue:${hueOf(node.name)}`,
      "aria-label": node.name,
      onclick: () => draw(node),
      onpointermove: (event) => showTip(event, el("b", {}, named(node.name)),
        tipRow("retains", `${bytes(node.retained_bytes)} (${share})`),
        tipRow("itself", `${bytes(node.self_bytes)} in ${plural(node.objects, "object")}`)),
    }, width > 0.025 && `${node.name} \u00b7 ${bytes(node.retained_bytes)}`));
  }

  function draw(chosen) {
    focus = chosen;
    hideTip();
    graph.replaceChildren();
    const above = [];
    for (let node = focus.up; node; node = node.up) above.unshift(node);
    above.forEach((node, row) => frame(node, row, 0, 1, "above"));
    let rows = 0;
    for (const work = [[focus, above.length, 0, 1]]; work.length > 0; ) {
      const [node, row, left, width] = work.shift();
      frame(node, row, left, width, "");
      rows = row + 1;
      const whole = Math.max(1, node.retained_bytes, sum(node.children.map((c) => c.retained_bytes)));
      let at = left;
      for (const child of row < above.length + deepest ? node.children : []) {
        const share = (width * child.retained_bytes) / whole;
        if (share >= narrowest) work.push([child, row + 1, at, share]);
        at += share;
      }
    }
    graph.style.height = `${rows * rowHeight}px`;
    reset.disabled = focus === root;
    const matched = matchedBytes(root, matches);
    status.textContent =
      search.value && `Matches retain ${bytes(matched)} (${percent(matched, root.retained_bytes)})`;
  }

  bar.append(status, search, reset);
  draw(root);
  return graph;
}

// `slices` gives a cell's parts from the bottom up, each {name, colour, bytes}.
function megablockMap(cells, slices) {
  const side = Math.max(12, Math.min(40, Math.floor(Math.sqrt(260000 / cells.length))));
  const boxes = cells.map((cell) => {
    const parts = slices(cell).filter((part) => part.bytes > 0);
    const whole = sum(parts.map((part) => part.bytes));
    let at = 0;
    const stops = parts.map((part) =>
      `${part.colour} ${percent(at, whole)} ${percent((at += part.bytes), whole)}`);
    return el("div", {
      style: `background:linear-gradient(to top,${stops.join()})`,
      onpointermove: (event) => showTip(event,
        el("b", {}, `${plural(cell.megablocks, "megablock")} at ${cell.address}`),
        ...parts.map((part) => tipRow(keyOf(part), bytes(part.bytes)))),
    });
  });
  return el("div", { class: "map", style: `--cell:${side}px`, onpointerleave: hideTip }, boxes);
}
