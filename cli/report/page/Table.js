// The table of layers, which sorts by any column and filters by any text.

const excessOf = (layer) => Math.max(layer.median_ms - layer.limit_ms, 0);
const kernelOf = (layer) => (backends.length > 1 ? `${layer.backend} ${layer.kernel}` : layer.kernel);
const shapesOf = (layer) => layer.outputs.map(({ shape }) => `[${shape}]`).join(" ");
const giga = (rate) => (rate > 0 ? number(rate / 1e9) : "");

const minNameWidth = 200;

// A column sorts by `key`, and shows it through `format` if it has one. Such a column holds numbers.
const columns = [
  { title: "#", width: 54, key: (layer) => layer.index, format: String, ascends: true },
  { title: "Layer", key: (layer) => layer.name, ascends: true, isName: true },
  { title: "Time", width: 76, key: (layer) => layer.median_ms, format: duration },
  { title: "Share", width: 110, key: (layer) => layer.share, format: percent, hasBar: true },
  { title: "Type", width: 160, key: (layer) => layer.type, ascends: true, hasSwatch: true },
  { title: "Kernel", width: 150, key: kernelOf, ascends: true },
  { title: "Gives", width: 120, key: shapesOf, ascends: true },
  { title: "Calls", width: 64, key: (layer) => layer.calls, format: number, isOptional: true },
  { title: "GMAC/s", width: 84, key: (layer) => layer.multiply_adds_per_second, format: giga },
  { title: "GB/s", width: 66, key: (layer) => layer.bytes_per_second, format: giga },
  { title: "Of limit", width: 82, key: (layer) => layer.efficiency, format: (share) => `${Math.round(share * 100)}%` },
  { title: "Bound", width: 80, key: (layer) => layer.bound, ascends: true },
  { title: "To gain", width: 82, key: excessOf, format: (ms) => (ms > 0 ? duration(ms) : "") },
].filter((column) => !column.isOptional || layers.some((layer) => column.key(layer) !== 1));

function makeRow(layer, topShare) {
  const cells = columns.map((column) => {
    const cell = html("td", {}, (column.format ?? String)(column.key(layer)));
    cell.classList.toggle("number", "format" in column);
    if (column.isName) fill(cell, { class: "name" }, [html("bdi", { dir: "ltr" }, cell.firstChild)]);
    if (column.hasSwatch) cell.prepend(html("span", { class: "swatch" }));
    if (column.hasBar) {
      cell.classList.add("bar");
      cell.style.setProperty("--length", `${(42 * layer.share) / topShare}%`);
    }
    // Words may be cut short. Over numbers, a tooltip would only cover others.
    if (!column.format) addTip(cell, () => describeLayer(layer));
    return cell;
  });
  return tie(html("tr", {}, ...cells), layer);
}

function sortBy(column) {
  const order = column.header.getAttribute("aria-sort");
  const ascends = order ? order === "descending" : column.ascends;
  for (const other of columns) other.header.removeAttribute("aria-sort");
  column.header.setAttribute("aria-sort", ascends ? "ascending" : "descending");
  const compare = column.format ? (a, b) => a - b : new Intl.Collator("en", { numeric: true }).compare;
  const sorted = [...layers].sort((a, b) => compare(column.key(a), column.key(b)) * (ascends ? 1 : -1));
  const body = byId("layers").tBodies[0];
  for (const layer of sorted) body.append(layer.row);
  byId("scroller").scrollTop = 0;
}

function applyFilter() {
  const words = byId("filter").value.toLowerCase().split(/\s+/);
  for (const layer of layers) {
    const text = [layer.name, layer.type, layer.backend, layer.kernel, layer.origins].join(" ").toLowerCase();
    layer.row.hidden = !words.every((word) => text.includes(word));
  }
  const shown = layers.filter((layer) => !layer.row.hidden);
  byId("layers-caption").textContent =
    `${shown.length.toLocaleString("en")} of ${count(layers.length, "layer")}, with ` +
    `${percent(sum(shown, (layer) => layer.share))} of the time. Times are medians, and "to gain" is the time above ` +
    "the limit. Click a heading to sort, and a row or a mark to find that layer in every view.";
}

// Only the table scrolls, so that the chart stays under the pointer.
function revealChosenRow() {
  if (chosen) byId("scroller").scrollTop = chosen.row.offsetTop - byId("layers").tHead.offsetHeight;
}

function drawTable() {
  const topShare = most(layers, (layer) => layer.share) || 1;
  for (const layer of layers) layer.row = makeRow(layer, topShare);
  for (const column of columns) {
    column.header = html("th", { scope: "col" }, html("button", { type: "button" }, column.title));
    column.header.classList.toggle("number", "format" in column);
    if (column.width) column.header.style.width = `${column.width}px`;
    column.header.onclick = () => sortBy(column);
  }
  byId("layers").tHead.append(html("tr", {}, ...columns.map((column) => column.header)));
  byId("layers").style.minWidth = `${sum(columns, (column) => column.width ?? minNameWidth)}px`;
  byId("filter").oninput = applyFilter;
  sortBy(columns.find((column) => column.title === "Time"));
  applyFilter();
}
