// Elements, figures, tables and sections. Names from the target only ever become text nodes.

function fill(node, attributes, children) {
  for (const [key, value] of Object.entries(attributes)) {
    if (typeof value === "function") node[key] = value;
    else node.setAttribute(key, value);
  }
  for (const child of children.flat(Infinity)) if (child) node.append(child);
  return node;
}

function el(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

function refill(node, ...children) {
  node.replaceChildren();
  return fill(node, {}, children);
}

// The parser knows SVG's namespace, so the page need not hold a URL.
const SVG = Object.assign(el("div"), { innerHTML: "<svg></svg>" }).firstChild.namespaceURI;

function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS(SVG, tag), attributes, children);
}

const byId = (id) => document.getElementById(id);
const sum = (values) => values.reduce((total, value) => total + (value || 0), 0);
const clamp = (value, least, most) => Math.max(least, Math.min(value, most));
const indexOfMost = (values) => values.lastIndexOf(Math.max(...values));
const count = (value) => Math.round(value || 0).toLocaleString("en-US");
const plural = (value, noun) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;
const percent = (part, whole) => `${(whole ? (100 * part) / whole : 0).toFixed(1)}%`;

const SIZE_UNITS = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];

function bytes(value) {
  let unit = 0;
  for (value = value || 0; value >= 1023.5 && unit < 6; unit++) value /= 1024;
  return `${value.toFixed(unit > 0 && value < 99.95 ? 1 : 0)} ${SIZE_UNITS[unit]}`;
}

const timeUnit = (time) =>
  time > 0 && time < 1 ? [0.001, "ms"]
    : time < 600 ? [1, "s"] : time < 7200 ? [60, "min"] : [3600, "h"];

function seconds(time, [size, name] = timeUnit(time)) {
  return `${Number((time / size).toPrecision(3))} ${name}`;
}

// How a section names its sample. A report need not have the time.
const sampleAt = (time) => (time == null ? "one sample" : `the sample at ${seconds(time)}`);

// A long name may wrap after its package, its modules and its folders, and not inside a word.
const breakable = (text) =>
  String(text ?? "").split(/(?<=[^\s\d]{2}[./@]|\w:)(?=[A-Za-z$])/)
    .flatMap((part, i) => (i ? [el("wbr"), part] : [part]));

const hint = (...words) => el("p", { class: "hint" }, words);
const code = (text) => el("code", {}, breakable(text));
const named = (text) => el("span", { class: "name" }, breakable(text));
const aside = (...words) => el("div", { class: "aside" }, words);
const pathOf = (steps) => el("ol", { class: "path" }, steps.map((step) => el("li", {}, code(step))));
const folded = (title, ...content) => el("details", {}, el("summary", {}, title), content);

// A key is {name, colour, figure}.
const legend = (keys) => el("ul", { class: "legend" }, keys.map(({ name, colour, figure }) =>
  el("li", {}, el("i", { style: `background:${colour}` }), named(name), el("b", {}, figure))));

// A column is [heading, class, a function from a row to its cell]. On a narrow screen a row becomes
// a paragraph, in which each cell shows its heading.
function table(columns, rows) {
  const head = el("tr", {}, columns.map(([title, kind]) => el("th", { class: kind }, title)));
  const body = rows.map((row) => el("tr", {}, columns.map(([title, kind, cell]) =>
    el("td", { class: kind, "data-title": title }, cell(row)))));
  return el("table", {}, el("thead", {}, head), el("tbody", {}, body));
}

// Adds a section and its link, and returns its body. One that is not `open` shows only its title.
function section(id, title, open = true) {
  const body = el("div");
  const details = folded(el("h2", {}, title), body);
  details.open = open;
  byId("main").append(el("section", { id, class: "card" }, details));
  byId("nav").append(el("a", { href: `#${id}` }, title));
  return body;
}

// Buttons that choose what is shown below them. A view is [title, a function to draw it].
function views(choices) {
  const shown = el("div");
  const buttons = choices.map(([title, draw]) => el("button", {
    onclick(event) {
      buttons.forEach((button) => button.setAttribute("aria-pressed", button === event.target));
      refill(shown, draw());
    },
  }, title));
  buttons[0].click();
  return el("div", {}, el("div", { class: "bar" }, buttons), shown);
}

// Makes a picture of several items one tab stop, in which the arrow keys, a pointer or a finger
// choose an item. `show` displays an item and returns it in words; `itemAt` finds the item under a
// pointer, if any; `stride` is the number of items that Up and Down pass.
function slider(node, { label, items, first, show, itemAt, stride = () => 1 }) {
  let chosen;
  const choose = (index) => {
    if (index === undefined || clamp(index, 0, items - 1) === chosen) return;
    chosen = clamp(index, 0, items - 1);
    fill(node, { "aria-valuenow": chosen + 1, "aria-valuetext": show(chosen) }, []);
  };
  const onpointer = (event) => choose(itemAt(event));
  fill(node, {
    role: "slider", tabindex: 0, "aria-label": label, "aria-valuemin": 1, "aria-valuemax": items,
    onpointerdown: onpointer,
    onpointermove: onpointer,
    onkeydown(event) {
      const page = Math.ceil(items / 10);
      const step = {
        ArrowLeft: -1, ArrowRight: 1, ArrowUp: -stride(), ArrowDown: stride(),
        PageUp: -page, PageDown: page, Home: -items, End: items,
      }[event.key];
      if (step === undefined || event.altKey || event.ctrlKey || event.metaKey) return;
      event.preventDefault();
      choose(chosen + step);
    },
  }, []);
  choose(first);
  return node;
}
