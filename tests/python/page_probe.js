// Uses the profile's page as a reader would, and leaves what it saw in an <output> for test_cli_page.py.

const seen = { errors: [] };
window.addEventListener("error", (event) => seen.errors.push(event.message));
window.addEventListener("securitypolicyviolation", (event) => seen.errors.push(event.blockedURI));

function probe() {
  const one = (selector) => document.querySelector(selector);
  const all = (selector) => [...document.querySelectorAll(selector)];
  const rows = () => all("tbody tr:not([hidden])").map((row) => Number(row.cells[0].textContent));
  const point = (target, type, clientX = 0) => target.dispatchEvent(new PointerEvent(type, { bubbles: true, clientX }));
  const firstBar = () => one('#timeline [data-layer="0"]').getBoundingClientRect();

  seen.heading = one("h1").textContent;
  seen.slowestFirst = rows();
  one("th button").click();
  seen.inOrder = rows();
  seen.names = all("tbody tr").map((row) => row.cells[1].textContent);
  one("th button").click();
  seen.reversed = rows();

  point(one('#roofline [data-layer="0"]'), "pointermove");
  seen.tip = one("#tip strong").textContent;
  point(one('#roofline [data-layer="0"]'), "click");
  seen.chosenIn = [...new Set(all(".chosen").map((node) => node.closest("[id]").id))];
  seen.circles = all("#roofline circle").length;

  seen.whole = firstBar();
  point(one("#timeline svg"), "pointerdown", seen.whole.left);
  point(one("#timeline svg"), "pointerup", seen.whole.right + 10);
  seen.zoomed = firstBar();
  point(one("#timeline svg"), "dblclick");
  seen.restored = firstBar();

  seen.blocks = JSON.parse(one("#profile").textContent).blocks.length;
  seen.boxes = all("#arena .mark").length;
  one("#arena-by-time").click();
  seen.boxesByTime = all("#arena .mark").length;

  one("#filter").value = "<SCRIPT> matmul";
  one("#filter").dispatchEvent(new Event("input"));
  seen.filtered = rows();
  seen.markup = all("section, dl").map((node) => node.outerHTML).join("");
  seen.hacked = "hacked" in window || all("img").length > 0;
}

window.addEventListener("load", () => {
  try {
    probe();
  } catch (error) {
    seen.errors.push(error.stack);
  }
  document.body.appendChild(document.createElement("output")).textContent = JSON.stringify(seen);
});
