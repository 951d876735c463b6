// Each layer's rate of multiply-adds against how many it does for each byte, under the machine's limits.

const intensityOf = (layer) => layer.multiply_adds / layer.bytes;

// The slopes of the fastest and the slowest memory that the model uses, up to where they meet the compute limit.
function addRoofs(chart, x, y, [lowX, highX], lowY) {
  const peak = profile.peak_multiply_adds_per_second;
  const rates = [...profile.read_rates].sort((a, b) => b[1] - a[1]);
  const [fastest, slowest] = [rates[0], rates.at(-1)];
  // Slopes that are nearly one would only cover each other's labels.
  for (const roof of fastest[1] > 1.5 * slowest[1] ? [fastest, slowest] : [fastest]) {
    const [bytes, rate] = roof;
    const start = Math.max(lowX, lowY / rate);
    const [x1, y1, x2, y2] = [x.at(start), y.at(start * rate), x.at(peak / rate), y.at(peak)];
    const style = roof === fastest ? "guide" : "guide dashed";
    chart.add("polyline", { class: style, points: [x1, y1, x2, y2, x.at(highX), y2].join(" ") });
    const transform = `translate(${x1} ${y1}) rotate(${(Math.atan2(y2 - y1, x2 - x1) * 180) / Math.PI})`;
    const label = `${number(rate / 1e9)} GB/s from ${size(bytes)}`;
    chart.addText(label, 10, roof === fastest ? -5 : 13, "start", { class: "halo", transform });
  }
  chart.addText(`${number(peak / 1e9)} GMAC/s in float32`, x.at(peak / fastest[1]), y.at(peak) - 6, "end");
}

function drawRoofline() {
  const plotted = layers.filter((layer) => layer.multiply_adds_per_second > 0 && layer.bytes > 0);
  byId("roofline").replaceChildren();
  if (plotted.length === 0) {
    byId("roofline-caption").textContent = "No layer has a convolution or a matrix product, so memory limits them all.";
    return;
  }
  byId("roofline-caption").textContent =
    `The ${count(plotted.length, "layer")} with products, ${percent(sum(plotted, (layer) => layer.share))} of the ` +
    "time, sized by their share. Under a slope memory is the limit, and under the flat roof arithmetic. " +
    "Integer and Winograd kernels can rise above it.";

  const peak = profile.peak_multiply_adds_per_second;
  const ridges = profile.read_rates.map(([, rate]) => peak / rate);
  const across = [
    Math.min(least(plotted, intensityOf) / 2, Math.min(...ridges) / 16),
    Math.max(most(plotted, intensityOf) * 2, Math.max(...ridges) * 4),
  ];
  const rateOf = (layer) => layer.multiply_adds_per_second;
  const upward = [Math.min(least(plotted, rateOf) / 2, peak / 30), Math.max(most(plotted, rateOf), peak) * 1.6];

  const chart = new Chart(byId("roofline"), 340, "Each layer's rate against the machine's limits");
  const x = logScale(across, chart.across);
  const y = logScale(upward, chart.upward);
  chart.addXAxis(x, number, "multiply-adds for each byte moved");
  chart.addYAxis(y, (rate) => number(rate / 1e9));
  chart.addText("GMAC/s", chart.left - 8, chart.top - 5, "end");
  addRoofs(chart, x, y, across, upward[0]);
  // Small ones come last, so that large ones do not hide them. A crowd of them would vanish under its own outlines.
  for (const layer of plotted.sort((a, b) => b.share - a.share)) {
    const circle = { cx: x.at(intensityOf(layer)), cy: y.at(rateOf(layer)), r: 2.5 + 16 * Math.sqrt(layer.share) };
    chart.addMark("circle", { ...circle, class: circle.r > 4 ? "outlined" : "" }, layer, () => describeLayer(layer));
  }
}
