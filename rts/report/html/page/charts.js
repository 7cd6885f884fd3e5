// The stacked chart and the sparkline. Their shapes stretch to any width; their labels are HTML, and
// so keep their size.

// Round values from 0 to `most`, about `wanted` of them, in multiples of `unit`.
function ticks(most, unit, wanted) {
  const rough = most / unit / wanted;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = [1, 2, 5, 10].find((factor) => factor * power >= rough) * power * unit;
  return Array.from({ length: Math.floor(most / step) + 1 }, (_, i) => i * step);
}

const stretched = (...shapes) =>
  svg("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none", "aria-hidden": true }, shapes);

// `x` and `y` give percentages from the left and from the top.
function axes(x, y, end, top) {
  const power = Math.floor(Math.log2(top) / 10);
  const sizes = ticks(top, 1024 ** power, 6).map((value) =>
    el("span", { class: "size", style: `top:${y(value)}%` },
      el("span", {}, `${Number((value / 1024 ** power).toFixed(1))} ${SIZE_UNITS[power]}`)));
  const unit = timeUnit(end);
  const times = end === 0 ? [] : ticks(end, unit[0], 5).map((time) =>
    el("span", { class: "time", style: `left:${x(time)}%` }, seconds(time, unit)));
  return [sizes, times];
}

// Draws `bands` over `times`, and below them the figures of the chosen sample, which is at first
// number `first`.
//   A band is {name, colour, values, figure}; `figure`, if it is there, words a sample's value.
//   A line is the same, but is drawn dashed and is no part of the stack.
//   `caption` words a sample as a whole. With no `keys`, that is all that is said of it.
// Samples fall unevenly, so each has a dot on the axis. If they have no span of time, the first
// chosen is drawn across the chart, which then has no axis of time.
function stackedChart({ title, times, bands, lines = [], first, caption, keys = true }) {
  const totals = times.map((_, i) => sum(bands.map((band) => band.values[i])));
  const top = 1.06 * Math.max(8, ...totals, ...lines.flatMap((line) => line.values));
  const end = Math.max(...times) > Math.min(...times) ? Math.max(...times) : 0;
  const x = (time) => (end ? (100 * time) / end : 50);
  const y = (value) => 100 * (1 - value / top);
  const path = (values) => (end ? values.map((value, i) => [x(times[i]), y(value)])
    : [[0, y(values[first])], [100, y(values[first])]]).map((p) => p.map((n) => n.toFixed(2)));

  let floor = times.map(() => 0);
  const shapes = bands.map((band) => {
    const below = path(floor).reverse();
    floor = floor.map((value, i) => value + (band.values[i] || 0));
    const points = [...path(floor), ...below].join(" ");
    return svg("polygon", { points, style: `fill:${band.colour}` });
  });
  const traces = lines.map((line) =>
    svg("polyline", { points: path(line.values).join(" "), style: `stroke:${line.colour}` }));
  const marks = end > 0 && svg("path", { d: times.map((time) => `M${x(time)},100v0`).join("") });
  const cursor = el("span", { class: "cursor" });
  const plot = el("div", { class: end ? "plot" : "plot flat" },
    axes(x, y, end, top), stretched(shapes, traces, marks), end > 0 && cursor);

  const readout = el("figcaption");
  const listed = [...bands.filter((band) => band.values.some(Boolean)), ...lines];
  slider(plot, {
    label: title, items: times.length, first,
    itemAt(event) {
      const box = plot.getBoundingClientRect();
      const at = (100 * (event.clientX - box.left)) / box.width;
      return end ? indexOfMost(times.map((time) => -Math.abs(x(time) - at))) : first;
    },
    show(i) {
      const rows = listed.map((band) =>
        ({ ...band, figure: band.figure?.(i) ?? bytes(band.values[i]) }));
      cursor.style.left = `${x(times[i])}%`;
      refill(readout, el("p", {}, caption(i)), keys && legend(rows));
      return [caption(i), ...(keys ? rows : []).map((row) => `${row.name} ${row.figure}`)].join("; ");
    },
  });
  return el("figure", { class: "chart" }, plot, readout);
}

// `points` are [seconds, bytes].
function sparkline(points) {
  const end = Math.max(...points.map(([time]) => time)) || 1;
  const top = Math.max(1, ...points.map(([, size]) => size));
  const line = points.map(([time, size]) => [(100 * time) / end, 95 - (90 * size) / top]);
  return el("span", { class: "spark" }, stretched(svg("polyline", { points: line.join(" ") })));
}
