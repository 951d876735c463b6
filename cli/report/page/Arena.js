// Which bytes of each arena are in use at which steps of the plan.

let arenaRange = null;

function zoomArena(range) {
  arenaRange = widen(range, byId("arena-by-time").checked ? 100 : 2);
  drawArena();
}

// The steps that do work begin each run, in order. Each gets its layer, and every step gets its start in nanoseconds.
function listSteps() {
  const calls = profile.run.calls;
  let next = 0;
  let now = 0;
  const steps = profile.steps.map((step) => {
    if (step.kernel === "view" || next === calls.length) return { name: step.name, start: now };
    const [index, start, length] = calls[next++];
    now = start + length;
    return { name: step.name, start, layer: layers[index] };
  });
  return [...steps, { start: now }];
}

function describeBlock(block, steps) {
  const name = (step) => `step ${step}, ${steps[step].name}`;
  return {
    title: block.scratch ? `Scratch of ${block.name}` : block.name,
    facts: {
      size: size(block.bytes),
      offset: count(block.offset, "byte"),
      from: name(block.first),
      until: name(block.last),
    },
  };
}

function drawSpace(space, steps, height) {
  const blocks = profile.blocks.filter((block) => block.space === space && block.bytes > 0);
  const isByTime = byId("arena-by-time").checked;
  const startOf = (step) => (isByTime ? steps[step].start : step);
  const chart = new Chart(byId("arena"), height, `The arena in ${space} memory over one run`);
  const x = linearScale(arenaRange ?? [0, Math.max(startOf(steps.length - 1), 1)], chart.across, { minStep: 1 });
  const top = most(blocks, (block) => block.offset + block.bytes);
  const y = linearScale([0, top], chart.upward, { isBinary: true, minStep: 1 });
  if (isByTime) chart.addXAxis(x, timeFormat(x), "time since the run began");
  else chart.addXAxis(x, String, "step of the plan, views included");
  chart.addYAxis(y, size);
  for (const block of blocks) {
    const span = [x.at(startOf(block.first)), x.at(startOf(block.last + 1))];
    const rows = [y.at(block.offset + block.bytes), y.at(block.offset)];
    const box = chart.addBox(span, rows, steps[block.first].layer, () => describeBlock(block, steps));
    box?.classList.toggle("scratch", block.scratch);
  }
  chart.add("line", { class: "guide dashed", x1: chart.left, x2: chart.right, y1: chart.top, y2: chart.top });
  chart.addText(`${size(top)} of ${space} memory`, chart.right, chart.top - 5, "end");
  chart.allowZoom(x, zoomArena);
}

function drawArena() {
  const spaces = new Set(profile.blocks.filter((block) => block.bytes > 0).map((block) => block.space));
  const about =
    spaces.size > 0
      ? "Each box is a tensor, at its offset for as long as it lives, in the colour of the layer that makes it. " +
        "Pale ones are a kernel's scratch. Drag to zoom in, double-click to zoom out."
      : `The layers${profile.cut ? " before the cut" : ""} need no arena: they use only inputs, outputs and weights.`;
  byId("arena-caption").textContent = about + (profile.cut ? ` The plan is cut, since ${profile.cut}.` : "");
  byId("arena-by-time").disabled = spaces.size === 0;
  byId("arena").replaceChildren();
  const steps = listSteps();
  for (const space of spaces) drawSpace(space, steps, spaces.size > 1 ? 220 : 340);
}
