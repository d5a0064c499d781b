// Shows one step at a time, and keeps the address, the picture and the focus in line with it.

const inNotebook = location.href === "about:srcdoc"; // where the address is the notebook's own
const solved = new Set(history.state?.solved); // the steps that were answered rightly
const revealed = new Set(history.state?.revealed); // and those whose result was asked for
const chosen = history.state?.chosen ?? {}; // by step, the part whose cell in its table is worked out
let practising = history.state?.practising ?? document.body.classList.contains("practising");
let current = 0;
let printing = false;

// Whether a step's result may be seen.
function isOpen(index) {
  if (!practising || !sections[index].matches(".task")) return true;
  if (printing) return !sections[index].matches(".asks, .sums-up");
  if (solved.has(index) || revealed.has(index)) return true;
  return sections[index].matches(".sums-up") && lesson.steps[index].uses.every(isOpen);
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
  const [section, entry] = [sections[current], chosen[current]];
  const { questions, uses, lit } = lesson.steps[current].entries[entry] ?? lesson.steps[current];
  const focused = document.activeElement;
  document.body.classList.toggle("practising", practising);
  byId("practise").checked = practising;
  document.querySelector(".step.current")?.classList.remove("current");
  section.classList.add("current");
  section.classList.toggle("open", isOpen(current));
  section.classList.toggle("solved", solved.has(current));
  section.classList.toggle("revealed", revealed.has(current));
  practice.moveTo(section, address(), questions);
  byId("slider").value = current + 1;
  byId("slider").setAttribute("aria-valuetext", `${current + 1}: ${section.querySelector("h2").textContent}`);
  byId("count").textContent = `${current + 1} / ${sections.length}`;
  // A button that is truly disabled would drop the focus.
  byId("back").setAttribute("aria-disabled", current === 0);
  byId("next").setAttribute("aria-disabled", current === sections.length - 1);
  section.classList.toggle("by-entry", entry !== undefined);
  for (const x of section.querySelectorAll("[data-part]")) x.classList.toggle("chosen", x.dataset.part === entry);
  stepPane.fit(section);
  paint(current, section.matches(".sums-up") ? [] : uses);
  picture.light(lit);
  const lost = document.activeElement !== focused || !focused.getClientRects().length;
  if (lost && focused !== document.body) focusStep();
}

function focusStep() {
  sections[current].querySelector("h2").focus({ preventScroll: true });
}

// Puts the focus where Enter does what comes next: on a field, or else on the heading.
function focusTask() {
  const field = practising && !isOpen(current) && practice.pending();
  if (field) field.focus();
  else focusStep();
}

// Without a `part`, a step is shown with the cell that the reader chose when they were last there.
function show(index, part) {
  current = Math.min(Math.max(index, 0), sections.length - 1);
  if (part !== undefined) choose(part);
  render();
  stepPane.toTop();
}

function choose(part) {
  if (Object.hasOwn(lesson.steps[current].entries, part)) chosen[current] = part;
  else delete chosen[current];
}

// Such as #step-7, or #step-40-weight-5-4 with a cell chosen.
function address() {
  const entry = lesson.steps[current].entries[chosen[current]];
  return `#step-${current + 1}${entry ? `-${entry.name}` : ""}`;
}

// The step that an address names, and the part of its cell or else "".
function placeOf(hash) {
  const [, number = 1, name] = /^#step-(\d+)(?:-(.*))?$/.exec(hash) ?? [];
  const index = Math.min(Math.max(number, 1), sections.length) - 1;
  const cells = Object.entries(lesson.steps[index].entries);
  return [index, cells.find(([, entry]) => entry.name === name)?.[0] ?? ""];
}

function hasMoved() {
  const [index, part] = placeOf(location.hash);
  return index !== current || part !== (chosen[current] ?? "");
}

// A new step is a new place in the history. The learner's work goes along, to outlast a reload.
function remember() {
  if (inNotebook) return;
  const state = { practising, solved: [...solved], revealed: [...revealed], chosen, work: practice.work };
  if (hasMoved()) history.pushState(state, "", address());
  else history.replaceState(state, "");
}

function go(index, part) {
  show(index, part);
  remember();
}

function update() {
  render();
  remember();
}

function reveal() {
  revealed.add(current);
  go(current);
  focusStep();
}

function tryAgain() {
  if (solved.delete(current) || !practice.pending()) practice.clear();
  revealed.delete(current);
  go(current);
  focusTask();
}

// What Enter does in practice: it leaves a step only once its result has been seen.
function proceed() {
  if (isOpen(current)) go(current + 1);
  else if (!practice.pending()) return reveal();
  focusTask();
}

function check() {
  if (solved.has(current) && !practice.pending()) return proceed();
  const wrong = practice.mark();
  const field = wrong ?? byId("form").querySelector("label:last-of-type input");
  field.focus(); // Check may be about to go
  if (!wrong) solved.add(current);
  update();
  field.parentNode.nextElementSibling.scrollIntoView({ block: "nearest" });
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

for (const [button, by] of [["back", -1], ["next", 1]]) {
  byId(button).addEventListener("click", (event) => {
    go(current + by);
    const byKey = event.detail === 0;
    if (!isOpen(current)) (byKey ? focusTask : focusStep)(); // or Enter would pass over the task
  });
}
byId("reveal").addEventListener("click", reveal);
byId("again").addEventListener("click", tryAgain);
byId("form").addEventListener("input", remember);
byId("skip").addEventListener("click", focusStep);
// A drag or a held key passes many steps, of which the history wants only the last.
byId("slider").addEventListener("input", (event) => show(event.target.value - 1));
byId("slider").addEventListener("change", remember);
document.addEventListener("keyup", () => hasMoved() && remember());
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
    choose(cell.dataset.part === chosen[current] ? "" : cell.dataset.part);
    return update();
  }
  const link = event.target.closest("a") ?? nearestLink(event);
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  byId("contents").open = false;
  go(placeOf(link.getAttribute("href"))[0], link.dataset.part);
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
  check();
});

document.addEventListener("keydown", (event) => {
  if (event.key === "Escape" && byId("contents").open) {
    byId("contents").open = false;
    byId("contents").querySelector("summary").focus();
  }
  if (event.altKey || event.ctrlKey || event.metaKey) return;
  if (event.key === "Enter" && practising) {
    if (event.repeat) return event.preventDefault();
    if (event.target.closest("a, button, summary, form")) return;
    event.preventDefault(); // or the field that gets the focus would be checked at once
    return proceed();
  }
  // A presenter's remote sends one of these pairs. They show the rest of a step before the next.
  const typing = event.target.closest("form input");
  const down = { PageDown: true, PageUp: false, ...(!typing && { ArrowDown: true, ArrowUp: false }) }[event.key];
  if (down !== undefined && byId("contents").open) return;
  if (down !== undefined && stepPane.turn(down)) return event.preventDefault();
  const others = { ArrowLeft: current - 1, ArrowRight: current + 1, Home: 0, End: sections.length - 1 };
  const target = down !== undefined ? current + (down ? 1 : -1) : typing ? undefined : others[event.key];
  if (target === undefined) return;
  event.preventDefault(); // or the slider, when it has the focus, would step a second time
  byId("contents").open = false;
  (event.repeat ? show : go)(target);
  if (!isOpen(current) && event.target.closest("nav button")) focusStep();
});

addEventListener("popstate", () => go(...placeOf(location.hash)));
addEventListener("beforeprint", () => setPrinting(true));
addEventListener("afterprint", () => setPrinting(false));
matchMedia("print").addEventListener("change", (event) => setPrinting(event.matches));
addEventListener("resize", () => printing || lay());

[current] = placeOf(location.hash);
choose(placeOf(location.hash)[1]);
lay();
document.body.classList.remove("loading");
