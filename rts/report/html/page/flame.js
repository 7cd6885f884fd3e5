// The dominator tree as a flame graph, and the search in it.

function linkTree(nodes) {
  for (const node of nodes) Object.assign(node, { name: node.name || "?", children: [] });
  for (const node of nodes.slice(1)) {
    node.up = nodes[node.parent];
    node.up.children.push(node);
  }
  for (const node of nodes) node.children.sort((a, b) => b.retained_bytes - a.retained_bytes);
  return nodes[0];
}

// From the root down to the node's parent.
function ancestorsOf(node) {
  const above = [];
  for (node = node.up; node; node = node.up) above.push(node);
  return above.reverse();
}

// Thunks are warm and everything else is cool; the name varies the hue a little.
function hueOf(name) {
  const noise = sum([...name].map((character) => character.codePointAt(0))) * 37;
  return /THUNK|\bAP(_STACK)?\b|BLACKHOLE/.test(name) ? 14 + (noise % 20) : 170 + (noise % 60);
}

// The census has "ghc-prim:GHC.Types.:" and "MVAR_CLEAN" where the tree has "(:)" and "MVAR".
function nameInTree(censusName) {
  const name = censusName.replace(/^([^:]+:)?(\p{Lu}[\p{L}\p{N}_']*\.)+(?=.)/u, "");
  return name.startsWith(":") ? `(${name})` : name.replace(/_(CLEAN|DIRTY)$/, "");
}

// The nodes whose name has the text, or whose type has it as the census spells that. Largest first.
// A node that is given no type goes by its name.
function findNodes(nodes, text, censusNames) {
  const has = (name) => name.toLowerCase().includes(text.toLowerCase());
  const types = new Set([text, ...censusNames.filter(has)].map(nameInTree));
  return nodes
    .filter((node) => has(node.name) || (node.type ? has(node.type) : types.has(node.name)))
    .sort((a, b) => b.retained_bytes - a.retained_bytes);
}

// A match below another is counted once.
function retainedBy(matches, root) {
  let total = 0;
  for (const work = [root]; work.length > 0; ) {
    const node = work.pop();
    if (matches.has(node)) total += node.retained_bytes;
    else work.push(...node.children);
  }
  return total;
}

// The boxes that are wide enough to draw when `zoomed` has the whole width, row by row.
function layOut(zoomed) {
  const [deepest, narrowest] = [48, 0.001];
  const boxes = ancestorsOf(zoomed).map((node, row) => ({ node, row, left: 0, width: 1, above: true }));
  const top = boxes.length;
  boxes.push({ node: zoomed, row: top, left: 0, width: 1 });
  for (let i = top; i < boxes.length && boxes[i].row < top + deepest; i++) {
    const { node, row, width } = boxes[i];
    const whole = Math.max(1, node.retained_bytes, sum(node.children.map((c) => c.retained_bytes)));
    let { left } = boxes[i];
    for (const child of node.children) {
      const share = (width * child.retained_bytes) / whole;
      if (share >= narrowest) boxes.push({ node: child, row: row + 1, left, width: share });
      left += share;
    }
  }
  return boxes;
}

// One tab stop. Arrows move between the boxes, Enter zooms and Escape zooms out.
function flameGraph(root) {
  const graph = el("div", { class: "flame", role: "tree", "aria-label": "Dominator tree" });
  const readout = el("p", { class: "chosen" });
  let [zoomed, chosen, boxes, matches] = [root, root, [], new Set()];
  const boxOf = (node) => boxes.find((box) => box.node === node);
  const figures = (node) =>
    `retains ${bytes(node.retained_bytes)} (${percent(node.retained_bytes, root.retained_bytes)})` +
    (node.objects ? `; itself ${bytes(node.self_bytes)} in ${plural(node.objects, "object")}` : "");
  const describe = (node) =>
    refill(readout, el("b", {}, named(node.type || node.name)), ` ${figures(node)}`);

  function choose(node, focus) {
    boxOf(chosen)?.element.setAttribute("tabindex", -1);
    chosen = node;
    boxOf(chosen).element.setAttribute("tabindex", 0);
    describe(node);
    if (focus) boxOf(chosen).element.focus();
  }

  const frame = ({ node, row, left, width, above }) => el("div", {
    class: `frame${above ? " above" : ""}${matches.has(node) ? " match" : ""}`,
    style: `--row:${row};left:${100 * left}%;width:${100 * width}%;--hue:${hueOf(node.name)}`,
    role: "treeitem", tabindex: -1, "aria-level": row + 1,
    "aria-label": `${node.name} ${figures(node)}`,
    onclick: () => zoom(node, node, true),
    onpointermove: () => describe(node),
  }, width > 0.025 && `${node.name} \u00b7 ${bytes(node.retained_bytes)}`);

  function zoom(node, toChoose, focus) {
    zoomed = node;
    boxes = layOut(node).map((box) => ({ ...box, element: frame(box) }));
    refill(graph, boxes.map((box) => box.element));
    graph.style.setProperty("--rows", boxes.at(-1).row + 1);
    choose(boxOf(toChoose) ? toChoose : node, focus);
  }

  graph.onpointerleave = () => describe(chosen);
  graph.onkeydown = (event) => {
    const row = boxes.filter((box) => box.row === boxOf(chosen).row).map((box) => box.node);
    const move = (node) => () => node && choose(node, true);
    const action = {
      ArrowLeft: move(row[row.indexOf(chosen) - 1]),
      ArrowRight: move(row[row.indexOf(chosen) + 1]),
      ArrowUp: move(chosen.up),
      ArrowDown: move(chosen.children.find(boxOf)),
      Enter: () => zoom(chosen, chosen, true),
      " ": () => zoom(chosen, chosen, true),
      Escape: () => zoom(root, chosen, true),
    }[event.key];
    if (!action || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    action();
  };
  zoom(root, root);
  return {
    element: el("div", {}, readout, graph),
    zoomTo: (node, focus) => zoom(node, node, focus),
    mark(nodes) {
      matches = nodes;
      zoom(zoomed, chosen);
    },
  };
}

function matchList(found, flame) {
  const [step, nearest] = [5, 3];
  const list = el("ol", { class: "matches" });
  const row = (node) => el("li", {},
    el("button", { onclick: () => flame.zoomTo(node, true) },
      el("b", {}, named(node.name)), ` ${bytes(node.retained_bytes)}`,
      el("span", { class: "aside" }, ancestorsOf(node).slice(1).slice(-nearest).reverse()
        .map((above) => [" \u2190 ", named(above.name)]))));
  const more = el("button", { onclick: () => extend()[0].firstChild.focus() }, "More matches");
  function extend() {
    const shown = list.children.length;
    const rows = found.slice(shown, 2 * shown + step).map(row);
    list.append(...rows);
    more.hidden = list.children.length === found.length;
    return rows;
  }
  extend();
  return [list, more];
}

// `among` says how much of the tree was searched.
function searchableFlame(nodes, censusNames, among) {
  const root = linkTree(nodes);
  const flame = flameGraph(root);
  const [status, results] = [el("p", { id: "matched", "aria-live": "polite" }), el("div")];
  let found = [];
  const search = el("input", {
    type: "search", placeholder: "Search for a type", "aria-label": "Search for a type",
    autocapitalize: "off", spellcheck: false,
    oninput() {
      const text = search.value.trim();
      found = text ? findNodes(nodes, text, censusNames) : [];
      const matches = new Set(found);
      const retained = retainedBy(matches, root);
      flame.mark(matches);
      refill(results, found.length > 0 && matchList(found, flame));
      status.textContent = !text ? "" : found.length === 0 ? `No match${among}.`
        : `${count(found.length)} ${found.length === 1 ? "match retains" : "matches retain"} ` +
          `${bytes(retained)} (${percent(retained, root.retained_bytes)}).`;
    },
    onkeydown(event) {
      if (event.key === "Enter" && found.length > 0) flame.zoomTo(found[0], true);
    },
  });
  const reset = el("button", { onclick: () => flame.zoomTo(root) }, "Reset zoom");
  return el("div", {}, el("div", { class: "bar" }, search, reset), status, results, flame.element);
}
