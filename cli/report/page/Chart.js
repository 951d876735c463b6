// Axes, marks and zooming. A scale maps values to pixels with at(), and lists its ticks.

function linearScale([low, high], [from, to], { isBinary = false, minStep = 0 } = {}) {
  const wanted = Math.max(((high - low) * (from < to ? 100 : 45)) / Math.abs(to - from), minStep);
  const decade = 10 ** Math.floor(Math.log10(wanted));
  const step = isBinary
    ? 2 ** Math.ceil(Math.log2(wanted))
    : decade * [1, 2, 5, 10].find((factor) => factor * decade >= wanted);
  const ticks = [];
  for (let k = Math.ceil(low / step); k * step <= high; k++) ticks.push(k * step);
  return {
    ticks,
    at: (value) => from + ((value - low) / (high - low)) * (to - from),
    valueAt: (pixel) => low + ((pixel - from) / (to - from)) * (high - low),
  };
}

function logScale([low, high], pixels) {
  const linear = linearScale([Math.log10(low), Math.log10(high)], pixels, { minStep: 1 });
  const factors = Math.abs(linear.at(1) - linear.at(0)) > 100 ? [1, 2, 5] : [1];
  const all = [];
  for (let power = Math.floor(Math.log10(low)); 10 ** power <= high; power++)
    all.push(...factors.map((factor) => factor * 10 ** power));
  const ticks = all.filter((tick) => tick >= low && tick <= high);
  return { ticks, at: (value) => linear.at(Math.log10(value)) };
}

class Chart {
  // It takes the width of `parent`, and is added to it.
  constructor(parent, height, label) {
    const width = Math.max(parent.clientWidth, 240);
    [this.left, this.right, this.top, this.bottom] = [64, width - 20, 16, height - 36];
    this.across = [this.left, this.right];
    this.upward = [this.bottom, this.top];
    this.root = svg("svg", { width, height, role: "img", "aria-label": label });
    parent.append(this.root);
  }

  add(tag, attributes, ...children) {
    return this.root.appendChild(svg(tag, attributes, ...children));
  }

  addText(text, x, y, anchor, more = {}) {
    return this.add("text", { x, y, "text-anchor": anchor, ...more }, text);
  }

  addXAxis(scale, format, title) {
    for (const tick of scale.ticks) {
      const x = scale.at(tick);
      this.add("line", { class: "grid", x1: x, x2: x, y1: this.top, y2: this.bottom + 4 });
      this.addText(format(tick), x, this.bottom + 16, "middle");
    }
    this.addText(title, (this.left + this.right) / 2, this.bottom + 32, "middle");
  }

  addYAxis(scale, format) {
    for (const tick of scale.ticks) {
      const y = scale.at(tick);
      this.add("line", { class: "grid", x1: this.left - 4, x2: this.right, y1: y, y2: y });
      this.addText(format(tick), this.left - 8, y + 4, "end");
    }
  }

  // `describe` gives its tooltip. A click chooses `layer`, if there is one, and finds it in the table.
  addMark(tag, attributes, layer, describe) {
    const mark = this.add(tag, attributes);
    mark.classList.add("mark");
    if (layer) tie(mark, layer).addEventListener("click", revealChosenRow);
    else mark.classList.add("kind-other");
    addTip(mark, describe);
    return mark;
  }

  // Cut to the plot's width. It gives null if nothing is left.
  addBox([from, to], [top, bottom], layer, describe) {
    const x = Math.max(from, this.left);
    const width = Math.min(to, this.right) - x;
    if (width < 0) return null;
    const height = bottom - top;
    const box = { x, y: top, width: Math.max(width, 0.5), height: Math.max(height, 1) };
    return this.addMark("rect", { ...box, class: width > 4 && height > 3 ? "outlined" : "" }, layer, describe);
  }

  // A drag calls `zoom` with its range on `scale`, and a double click calls it with null.
  allowZoom(scale, zoom) {
    const pixelOf = (event) =>
      Math.min(Math.max(event.clientX - this.root.getBoundingClientRect().left, this.left), this.right);
    this.root.classList.add("zoomable");
    this.root.ondblclick = () => zoom(null);
    this.root.onpointerdown = (down) => {
      if (down.button !== 0) return;
      const band = this.add("rect", { class: "band", y: this.top, height: this.bottom - this.top });
      const span = (event) => [pixelOf(down), pixelOf(event)].sort((a, b) => a - b);
      const dragging = new AbortController();
      const listen = (type, action) => window.addEventListener(type, action, { signal: dragging.signal });
      const finish = () => {
        dragging.abort();
        band.remove();
      };
      listen("pointermove", (event) => {
        const [from, to] = span(event);
        fill(band, { x: from, width: to - from }, []);
      });
      listen("pointercancel", finish);
      listen("pointerup", (event) => {
        finish();
        const [from, to] = span(event);
        if (to - from < 5) return; // A click.
        hideTip();
        zoom([from, to].map(scale.valueAt));
      });
    };
  }
}

// Keeps a zoomed range from shrinking below `width`.
const widen = (range, width) => range && [range[0], Math.max(range[1], range[0] + width)];

// Labels for ticks in nanoseconds, with enough digits to tell them apart at any zoom.
function timeFormat(scale) {
  const [unit, name] = scale.ticks.at(-1) >= 1e6 ? [1e6, "ms"] : [1e3, "µs"];
  return (ns) => `${Number((ns / unit).toPrecision(10))} ${name}`;
}
