// The profile, and what all its views share. Names reach the page only as text nodes, never as markup.

const byId = (id) => document.getElementById(id);
const profile = JSON.parse(byId("profile").textContent);
const layers = profile.layers;
const backends = [...new Set(layers.map((layer) => layer.backend))];

const sum = (items, amount) => items.reduce((total, item) => total + amount(item), 0);
const most = (items, amount) => items.reduce((best, item) => Math.max(best, amount(item)), -Infinity);
const least = (items, amount) => -most(items, (item) => -amount(item));

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const numberFormat = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const number = (value) => numberFormat.format(value);
const percent = (share) => `${(share * 100).toFixed(share < 0.01 ? 2 : 1)}%`;
const count = (amount, noun) => `${amount.toLocaleString("en")} ${noun}${amount === 1 ? "" : "s"}`;

function inUnits(value, step, units) {
  const power = Math.min(Math.floor(Math.log(Math.max(value, 1)) / Math.log(step) + 1e-9), units.length - 1);
  return `${number(value / step ** power)} ${units[power]}`.trim();
}

const duration = (ms) => inUnits(ms * 1e6, 1000, ["ns", "µs", "ms", "s"]);
const size = (bytes) => inUnits(bytes, 1024, ["B", "KiB", "MiB", "GiB"]);
const many = (amount) => inUnits(amount, 1000, ["", "k", "M", "G", "T"]);

// A fused group, such as "Convolution+Unary", is of the kind of its first layer.
const kindOf = (layer) => layer.type.split("+")[0];

// Gives each layer its index and its colour's class, and lists the colours, the slowest kind first.
function assignColours() {
  const colours = 7;
  const shares = new Map();
  for (const layer of layers) shares.set(kindOf(layer), (shares.get(kindOf(layer)) ?? 0) + layer.share);
  const ranked = [...shares].sort((a, b) => b[1] - a[1]);
  const kinds = ranked.slice(0, colours).map(([name, share], k) => ({ name, share, colour: `kind-${k}` }));
  if (ranked.length > colours)
    kinds.push({ name: "other", share: sum(ranked.slice(colours), ([, share]) => share), colour: "kind-other" });
  layers.forEach((layer, index) => {
    layer.index = index;
    layer.colour = kinds.find((kind) => kind.name === kindOf(layer))?.colour ?? "kind-other";
  });
  return kinds;
}

function listTensors(tensors) {
  return tensors.map((tensor) => `${tensor.type} [${tensor.shape}]`).join(", ");
}

function describeLayer(layer) {
  const shownOrigins = 6;
  const more = layer.origins.length - shownOrigins;
  return {
    title: `${layer.index}. ${layer.name}`,
    facts: {
      type: layer.type,
      kernel: `${layer.backend} ${layer.kernel}`,
      time: `${duration(layer.median_ms)} in ${count(layer.calls, "call")}, ${percent(layer.share)} of all layers`,
      limit: `${duration(layer.limit_ms)}, set by ${layer.bound}`,
      work: `${many(layer.multiply_adds)} multiply-adds, ${size(layer.bytes)} moved`,
      takes: listTensors(layer.inputs),
      gives: listTensors(layer.outputs),
      "stands for": layer.origins.slice(0, shownOrigins).join(", ") + (more > 0 ? ` and ${more} more` : ""),
    },
  };
}

function showTip(event, { title, facts }) {
  const tip = byId("tip");
  const rows = Object.entries(facts).flatMap(([name, value]) => [html("dt", {}, name), html("dd", {}, value)]);
  tip.replaceChildren(html("strong", {}, title), html("dl", {}, ...rows));
  tip.hidden = false;
  tip.style.left = "0"; // So that its last place does not squeeze it.
  const place = (at, extent, room) => `${Math.max(0, at + 14 + extent < room ? at + 14 : at - 14 - extent)}px`;
  tip.style.top = place(event.clientY, tip.offsetHeight, document.documentElement.clientHeight);
  tip.style.left = place(event.clientX, tip.offsetWidth, document.documentElement.clientWidth);
}

function hideTip() {
  byId("tip").hidden = true;
}

// `describe` gives a title and facts, as describeLayer does.
function addTip(node, describe) {
  node.onpointermove = (event) => showTip(event, describe());
  node.onpointerleave = hideTip;
}

// The layer that was clicked last stands out in every view. A second click lets it go.
let chosen = null;

function choose(layer) {
  chosen = layer === chosen ? null : layer;
  for (const node of document.querySelectorAll(".chosen")) node.classList.remove("chosen");
  for (const node of document.querySelectorAll(`[data-layer="${chosen?.index}"]`)) node.classList.add("chosen");
}

// Makes a row or a mark stand for a layer.
function tie(node, layer) {
  node.dataset.layer = layer.index;
  node.classList.add(layer.colour);
  node.classList.toggle("chosen", layer === chosen);
  node.onclick = () => choose(layer);
  return node;
}
