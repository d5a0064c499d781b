// The pane of the step: fits the step into it, and says so when there is more below its edge.

const stepPane = (() => {
  const element = byId("steps");
  const overflows = () => element.scrollHeight > element.clientHeight + 1;
  const left = (down) => (down ? element.scrollHeight - element.clientHeight - element.scrollTop : element.scrollTop);

  // The end of a step's working or, while that is withheld, the place for the answer.
  function endIsHidden(section) {
    const shown = (selector) => [...section.querySelectorAll(selector)].filter((x) => x.getClientRects().length);
    const end = shown(".result dd").pop() ?? shown("input, #reveal")[0] ?? shown("tbody tr")[0];
    const edge = element.getBoundingClientRect().bottom - element.scrollTop - byId("more").offsetHeight;
    return Boolean(end) && overflows() && end.getBoundingClientRect().bottom > edge;
  }

  // Each measure is taken only if those before it were not enough.
  function fit(section) {
    const top = element.scrollTop;
    const measures = { tight: overflows, tighter: overflows, "working-first": endIsHidden, headed: endIsHidden };
    element.classList.remove(...Object.keys(measures));
    byId("more").hidden = false;
    stackTables(section);
    for (const [name, isNeeded] of Object.entries(measures)) {
      if (!isNeeded(section)) continue;
      element.classList.add(name);
      stackTables(section);
    }
    element.scrollTop = top;
    showSign();
  }

  function stackTables(section) {
    for (const table of section.querySelectorAll(".table")) {
      table.classList.remove("stacked");
      table.classList.toggle("stacked", table.scrollWidth > table.clientWidth);
    }
  }

  function showSign() {
    byId("more").hidden = left(true) <= 2;
  }

  // Scrolls by most of the pane's height, and returns whether there was anything more to see.
  function turn(down) {
    if (left(down) <= 2) return false;
    element.scrollBy(0, (down ? 1 : -1) * 0.75 * element.clientHeight);
    showSign();
    return true;
  }

  function toTop() {
    element.scrollTop = 0;
    showSign();
  }

  element.addEventListener("scroll", showSign);
  byId("more").addEventListener("click", () => turn(true));
  return { fit, turn, toTop };
})();
