"use strict";
// Shows one step at a time. Every number was worked out beforehand: nothing is computed here.

const byId = (id) => document.getElementById(id);
const changes = JSON.parse(byId("changes").textContent);
const picture = byId("picture");
const svg = picture.querySelector("svg");
// The picture fits its pane where it can. Where its text would get too small, it scrolls.
const SMALLEST_ZOOM = 0.68;
const LARGEST_ZOOM = 1.6;
let current = 0;

function show(index) {
  current = Math.min(Math.max(index, 0), changes.length - 1);
  document.querySelector(".step.current")?.classList.remove("current");
  byId(`step-${current + 1}`).classList.add("current");
  byId("steps").scrollTop = 0;
  byId("slider").value = current + 1;
  byId("count").textContent = `${current + 1} / ${changes.length}`;
  byId("back").disabled = current === 0;
  byId("next").disabled = current === changes.length - 1;
  paint(current);
  followTheLight();
}

// Replays the changes from the start, so a step looks the same from whichever side it is reached.
function paint(index) {
  const writes = {};
  const fills = {};
  for (const change of changes.slice(0, index + 1)) {
    Object.assign(writes, change.writes);
    Object.assign(fills, change.fills);
  }
  for (const [id, text] of Object.entries(writes)) {
    if (byId(id).textContent !== text) byId(id).textContent = text;
  }
  for (const [id, fill] of Object.entries(fills)) {
    byId(id).style.setProperty("--fill", fill);
    byId(id).classList.toggle("alarmed", fill === picture.dataset.alarm);
  }
  for (const element of picture.querySelectorAll(".lit")) element.classList.remove("lit");
  // Without Graphviz the picture is a table, which has no edges to light.
  for (const id of changes[index].lit) byId(id)?.classList.add("lit");
}

// The first element that a step lights is its subject.
function followTheLight() {
  const [subject] = changes[current].lit;
  if (!subject) return;
  const pane = picture.getBoundingClientRect();
  const box = byId(subject).getBoundingClientRect();
  picture.scrollBy(
    (box.left + box.right - pane.left - pane.right) / 2,
    (box.top + box.bottom - pane.top - pane.bottom) / 2,
  );
}

function fit() {
  if (!svg) return;
  const { width, height } = svg.viewBox.baseVal;
  const margin = 2 * parseFloat(getComputedStyle(picture).paddingLeft) + 2;
  const zoom = Math.min(
    (picture.offsetWidth - margin) / width,
    (picture.offsetHeight - margin) / height,
    LARGEST_ZOOM,
  );
  svg.style.setProperty("--fitted", `${Math.max(zoom, SMALLEST_ZOOM) * width}px`);
  followTheLight();
}

byId("back").addEventListener("click", () => show(current - 1));
byId("next").addEventListener("click", () => show(current + 1));
byId("slider").addEventListener("input", (event) => show(event.target.value - 1));
document.addEventListener("keydown", (event) => {
  const target = {
    ArrowLeft: current - 1,
    ArrowRight: current + 1,
    PageUp: current - 1, // what a presenter's remote sends
    PageDown: current + 1,
    Home: 0,
    End: changes.length - 1,
  }[event.key];
  if (target === undefined || event.altKey || event.ctrlKey || event.metaKey) return;
  event.preventDefault(); // or the slider, when it has the focus, would step a second time
  show(target);
});
addEventListener("beforeprint", () => paint(changes.length - 1));
addEventListener("afterprint", () => paint(current));
addEventListener("resize", fit);

document.body.classList.add("stepping");
fit();
show(0);
