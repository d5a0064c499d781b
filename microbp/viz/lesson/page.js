// Shows one step at a time, and keeps the address, the picture and the focus in line with it.

const inNotebook = location.href === "about:srcdoc"; // where the address is the notebook's own
const solved = new Set(history.state?.solved);
let practising = history.state?.practising ?? document.body.classList.contains("practising");
let current = 0;
let entry; // the part whose cell in the step's table is worked out, if the reader chose one
let printing = false;

// Whether a step's result may be seen.
function isOpen(index) {
  if (!practising || !sections[index].matches(".task")) return true;
  if (printing) return !sections[index].matches(".asks, .sums-up");
  return solved.has(index) || (sections[index].matches(".sums-up") && lesson.steps[index].uses.every(isOpen));
}

// Replays the steps from the start, so that each looks the same from whichever side it is reached.
function paint(upTo, needed) {
  const [texts, fills] = [new Map(), new Map()];
  lesson.steps.slice(0, upTo + 1).forEach((step, index) => {
    if (!isOpen(index) && !needed.includes(index)) return;
    for (const [part, text] of Object.entries(step.writes)) texts.set(part, [text, index]);
    for (const [part, fill] of Object.entries(step.fills)) fills.set(part, fill);
  });
  picture.paint(texts, fills);
}

function render() {
  const [step, section] = [lesson.steps[current], sections[current]];
  const focused = document.activeElement;
  document.body.classList.toggle("practising", practising);
  byId("practise").checked = practising;
  document.querySelector(".step.current")?.classList.remove("current");
  section.classList.add("current");
  section.classList.toggle("open", isOpen(current));
  practice.moveTo(section, step.questions);
  byId("slider").value = current + 1;
  byId("slider").setAttribute("aria-valuetext", `${current + 1}: ${section.querySelector("h2").textContent}`);
  byId("count").textContent = `${current + 1} / ${sections.length}`;
  // A button that is truly disabled would drop the focus.
  byId("back").setAttribute("aria-disabled", current === 0);
  byId("next").setAttribute("aria-disabled", current === sections.length - 1);
  if (!isOpen(current) || !step.entries[entry]) entry = undefined;
  section.classList.toggle("by-entry", entry !== undefined);
  for (const x of section.querySelectorAll("[data-part]")) x.classList.toggle("chosen", x.dataset.part === entry);
  for (const table of section.querySelectorAll(".table")) {
    table.classList.remove("stacked");
    table.classList.toggle("stacked", table.scrollWidth > table.clientWidth);
  }
  paint(current, section.matches(".sums-up") ? [] : step.uses);
  picture.light(step.entries[entry] ?? step.lit);
  const lost = document.activeElement !== focused || !focused.getClientRects().length;
  if (lost && focused !== document.body) focusStep();
}

function focusStep() {
  sections[current].querySelector("h2").focus({ preventScroll: true });
}

function show(index, part) {
  [current, entry] = [Math.min(Math.max(index, 0), sections.length - 1), part];
  render();
  byId("steps").scrollTop = 0;
}

// A new step is a new place in the history. What has been solved goes along, to outlast a reload.
function remember() {
  if (inNotebook) return;
  const moved = current !== stepIn(location.hash);
  const state = { practising, solved: [...solved] };
  if (moved) history.pushState(state, "", `#step-${current + 1}`);
  else history.replaceState(state, "");
}

function go(index, part) {
  show(index, part);
  remember();
}

function stepIn(address) {
  const number = Number(/^#step-(\d+)$/.exec(address)?.[1] ?? 1);
  return Math.min(Math.max(number, 1), sections.length) - 1;
}

function solve() {
  solved.add(current);
  render();
  remember();
}

function lay() {
  const part = document.activeElement.closest("#picture a")?.dataset.part;
  picture.choose(printing);
  if (printing) return paint(sections.length - 1, []);
  render();
  if (part) (document.querySelector(`#picture [data-part="${part}"]`) ?? byId("view")).focus();
}

function setPrinting(now) {
  printing = now;
  lay();
}

byId("back").addEventListener("click", () => go(current - 1));
byId("next").addEventListener("click", () => go(current + 1));
byId("reveal").addEventListener("click", solve);
byId("skip").addEventListener("click", focusStep);
// A drag or a held key passes many steps, of which the history wants only the last.
byId("slider").addEventListener("input", (event) => show(event.target.value - 1));
byId("slider").addEventListener("change", remember);
document.addEventListener("keyup", () => current !== stepIn(location.hash) && remember());
byId("practise").addEventListener("change", (event) => {
  practising = event.target.checked;
  go(current);
});
byId("view").addEventListener("click", (event) => {
  picture.want(event.target.textContent);
  lay();
});
for (const pager of ["earlier", "later"].map(byId)) {
  const other = byId(pager.id === "later" ? "earlier" : "later");
  pager.addEventListener("click", () => pager.hidden && other.focus());
}
byId("contents").addEventListener("toggle", () => {
  byId("contents").querySelectorAll("a").forEach((link, index) => {
    link.setAttribute("aria-current", index === current && "step");
    link.classList.toggle("solved", practising && solved.has(index));
    if (index === current && byId("contents").open) link.scrollIntoView({ block: "nearest" });
  });
});

document.addEventListener("click", (event) => {
  if (!event.target.closest("#contents")) byId("contents").open = false;
  const cell = event.target.closest("td button");
  if (cell) {
    entry = cell.dataset.part === entry ? undefined : cell.dataset.part;
    return render();
  }
  const link = event.target.closest("a") ?? nearestLink(event);
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  byId("contents").open = false;
  go(stepIn(link.getAttribute("href")), link.dataset.part);
  focusStep();
});

// A finger is wider than a number, so all of a box leads to the step of its nearest one.
function nearestLink({ target, clientX, clientY }) {
  const links = target.closest("#picture :is(.node, .edge, td)")?.querySelectorAll("a") ?? [];
  const away = (link) => {
    const { x, y, width, height } = link.getBoundingClientRect();
    return Math.hypot(x + width / 2 - clientX, y + height / 2 - clientY);
  };
  return [...links].sort((a, b) => away(a) - away(b))[0];
}

document.addEventListener("submit", (event) => {
  event.preventDefault();
  if (solved.has(current)) { // Enter once more moves on
    go(current + 1);
    return ((!isOpen(current) && sections[current].querySelector("input")) || byId("next")).focus();
  }
  const wrong = practice.mark();
  if (wrong) wrong.focus();
  else {
    event.target.querySelector("label:last-of-type input").focus(); // Check is about to go
    solve();
  }
  const verdict = wrong?.parentNode.nextElementSibling ?? [...event.target.querySelectorAll(".verdict")].pop();
  verdict.scrollIntoView({ block: "nearest" });
});

document.addEventListener("keydown", (event) => {
  if (event.key === "Escape" && byId("contents").open) {
    byId("contents").open = false;
    byId("contents").querySelector("summary").focus();
  }
  const paging = { PageUp: current - 1, PageDown: current + 1 }; // what a presenter's remote sends
  const others = { ArrowLeft: current - 1, ArrowRight: current + 1, Home: 0, End: sections.length - 1 };
  const target = paging[event.key] ?? (event.target.closest("form input") ? undefined : others[event.key]);
  if (target === undefined || event.altKey || event.ctrlKey || event.metaKey) return;
  event.preventDefault(); // or the slider, when it has the focus, would step a second time
  byId("contents").open = false;
  (event.repeat ? show : go)(target);
});

addEventListener("popstate", () => go(stepIn(location.hash)));
addEventListener("beforeprint", () => setPrinting(true));
addEventListener("afterprint", () => setPrinting(false));
matchMedia("print").addEventListener("change", (event) => setPrinting(event.matches));
addEventListener("resize", () => printing || lay());

current = stepIn(location.hash);
lay();
document.body.classList.remove("loading");
