// Elements, figures, tables and the tooltip. Names from the target only ever become text nodes.

function fill(node, attributes, children) {
  for (const [key, value] of Object.entries(attributes)) {
    if (typeof value === "function") node[key] = value;
    else node.setAttribute(key, value);
  }
  for (const child of children.flat()) if (child) node.append(child);
  return node;
}

function el(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

// The parser knows SVG's namespace, so the page need not hold a URL.
const SVG = Object.assign(el("div"), { innerHTML: "<svg></svg>" }).firstChild.namespaceURI;

function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS(SVG, tag), attributes, children);
}

const sum = (values) => values.reduce((total, value) => total + value, 0);
const count = (value) => Math.round(value || 0).toLocaleString("en-US");
const plural = (value, noun) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;
const percent = (part, whole) => `${(whole ? (100 * part) / whole : 0).toFixed(1)}%`;

function bytes(value) {
  let unit = 0;
  for (value = value || 0; value >= 1023.5 && unit < 6; unit++) value /= 1024;
  const name = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"][unit];
  return `${value.toFixed(unit > 0 && value < 99.95 ? 1 : 0)} ${name}`;
}

const timeUnit = (time) =>
  time < 1 ? [0.001, "ms"] : time < 600 ? [1, "s"] : time < 7200 ? [60, "min"] : [3600, "h"];

function seconds(time, [size, name] = timeUnit(time)) {
  return `${Number((time / size).toPrecision(3))} ${name}`;
}

const hint = (text) => el("p", { class: "hint" }, text);
const named = (text) => el("span", { class: "name" }, text);
const pathOf = (steps) =>
  el("ol", { class: "path" }, steps.map((step) => el("li", {}, el("code", {}, step))));
const keyOf = ({ name, colour }) =>
  el("span", {}, el("i", { class: "swatch", style: `background:${colour}` }), named(name));
const legend = (bands) => el("div", { class: "legend" }, bands.map(keyOf));
const folded = (title, content) => el("details", {}, el("summary", {}, title), content);

// A column is [heading, class, a function from a row to its cell].
function table(columns, rows) {
  const head = el("tr", {}, columns.map(([title, kind]) => el("th", { class: kind }, title)));
  const body = rows.map((row) =>
    el("tr", {}, columns.map(([, kind, cell]) => el("td", { class: kind }, cell(row)))));
  return el("div", { class: "scroll" }, el("table", {}, head, body));
}

// Adds a section and its link. Returns its title bar and its body. One that is not `open` shows only
// its title, until that is clicked.
function section(id, title, open = true) {
  const bar = el("div", { class: "bar" }, el("h2", {}, title));
  const body = el("div");
  const content = open ? [bar, body] : [el("details", {}, el("summary", {}, title), bar, body)];
  document.getElementById("main").append(el("section", { id, class: "card" }, content));
  document.getElementById("nav").append(el("a", { href: `#${id}` }, title));
  return { bar, body };
}

// Buttons in a title bar that choose what a body shows. A view is [title, a function to draw it].
function views(bar, body, choices) {
  const buttons = choices.map(([title, draw]) => el("button", {
    onclick(event) {
      buttons.forEach((button) => button.setAttribute("aria-pressed", button === event.target));
      body.replaceChildren(...draw());
    },
  }, title));
  bar.append(...buttons);
  buttons[0].click();
}

const tip = document.body.appendChild(el("div", { id: "tip", hidden: "" }));
const tipRow = (key, value) =>
  el("div", { class: "row" }, el("span", {}, key), el("span", {}, value));

function showTip(event, ...children) {
  tip.replaceChildren(...children);
  tip.hidden = false;
  const beside = (at, size, room) => Math.max(0, at + 14 + size < room ? at + 14 : at - 14 - size);
  tip.style.left = "0";
  tip.style.left = `${beside(event.clientX, tip.offsetWidth, innerWidth - 16)}px`;
  tip.style.top = `${beside(event.clientY, tip.offsetHeight, innerHeight)}px`;
}

function hideTip() {
  tip.hidden = true;
}
