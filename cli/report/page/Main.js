// The heading, the main figures and the legend, and then every view.

function drawHeading() {
  document.title = `${profile.model} – Ulna profile`;
  byId("model").textContent = profile.model;
  byId("setting").textContent =
    `Profiled by Ulna: ${count(profile.iterations, "run")} on ${count(profile.threads, "thread")}, ${profile.isa}.`;
}

function drawFigures() {
  const multiplyAdds = sum(layers, (layer) => layer.multiply_adds);
  const limitMs = sum(layers, (layer) => layer.limit_ms);
  const part = profile.cut ? " before the cut" : "";
  const resizes = profile.resizes ? `${count(profile.resizes, "resize")}, ${duration(profile.resize_ms)}` : "no resizes";
  const figures = [
    ["Median run", duration(profile.median_ms), `fastest ${duration(profile.min_ms)}`],
    ["At the limits", duration(limitMs), `layers take ${duration(sum(layers, (layer) => layer.median_ms))}`],
    ["Layers", layers.length.toLocaleString("en"), `on ${backends.join(", ") || "no backend"}`],
    ["Multiply-adds", many(multiplyAdds), `${number(multiplyAdds / profile.median_ms / 1e6)} G a second`],
    [`Weights${part}`, size(profile.weight_bytes), "before packing"],
    [`Arena${part}`, size(profile.arena_bytes), `peak live ${size(profile.peak_live_bytes)}`],
    [count(profile.compiles, "compile"), duration(profile.compile_ms), resizes],
  ];
  for (const [name, value, remark] of figures)
    byId("figures").append(html("div", {}, html("dt", {}, name), html("dd", {}, value), html("dd", {}, remark)));
}

function drawLegend(kinds) {
  for (const { name, share, colour } of kinds) {
    const parts = [html("span", { class: "swatch" }), `${name} `, html("span", { class: "faint" }, percent(share))];
    byId("legend").append(html("li", { class: colour }, ...parts));
  }
}

function drawCharts() {
  drawTimeline();
  drawRoofline();
  drawArena();
}

drawHeading();
drawFigures();
drawLegend(assignColours());
drawTable();
drawCharts();
byId("arena-by-time").onchange = () => zoomArena(null);
window.addEventListener("resize", drawCharts);
