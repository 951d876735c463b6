// One run from left to right. Each call is as high as its layer is near to its limit.

let timelineRange = null;

function zoomTimeline(range) {
  timelineRange = widen(range, 100);
  drawTimeline();
}

// A long loop has more calls than a browser can draw, so those that would share a part of a pixel are drawn as one.
function* visibleCalls(x, chart) {
  let covered = -Infinity;
  for (const [index, start, length] of profile.run.calls) {
    const span = [x.at(start), x.at(start + length)];
    if (span[1] < chart.left || span[0] > chart.right || span[1] < covered + 0.25) continue;
    covered = span[1];
    yield { layer: layers[index], span, length };
  }
}

function labelBox(chart, box, text) {
  const [x, width, height] = ["x", "width", "height"].map((name) => Number(box.getAttribute(name)));
  const room = Math.floor((width - 8) / 7);
  if (room >= 5 && height >= 16) {
    const shown = text.length > room ? `…${text.slice(1 - room)}` : text;
    chart.addText(shown, x + 4, chart.bottom - 5, "start", { class: "label" });
  }
}

function drawTimeline() {
  const run = profile.run;
  const between = 1 - sum(run.calls, ([, , length]) => length) / Math.max(run.ns, 1);
  byId("timeline-caption").textContent =
    `One run of ${duration(run.ns / 1e6)}, of which ${percent(between)} passed between layers. A full bar is a layer ` +
    "at this machine's limit, so wide and low ones have the most to gain. Drag to zoom in, double-click to zoom out.";

  byId("timeline").replaceChildren();
  const chart = new Chart(byId("timeline"), 200, "The layers of one run over time");
  const x = linearScale(timelineRange ?? [0, Math.max(run.ns, 1)], chart.across);
  const y = { ...linearScale([0, 1], chart.upward), ticks: [0, 0.25, 0.5, 0.75, 1] };
  chart.addXAxis(x, timeFormat(x), "time since the run began");
  chart.addYAxis(y, (share) => (share === 1 ? "limit" : `${share * 100}%`));
  for (const { layer, span, length } of visibleCalls(x, chart)) {
    const describe = () => {
      const { title, facts } = describeLayer(layer);
      return { title, facts: { "this call": duration(length / 1e6), ...facts } };
    };
    const top = Math.min(y.at(Math.min(layer.efficiency, 1)), chart.bottom - 6);
    labelBox(chart, chart.addBox(span, [top, chart.bottom], layer, describe), layer.name);
  }
  chart.allowZoom(x, zoomTimeline);
}
