// The picture: which of its views is shown, how large, and what it says at a step.

const picture = (() => {
  const pane = byId("picture");
  const views = [...document.querySelectorAll("template")];
  const SMALLEST_TEXT = 12.05; // px
  const LARGEST_ZOOM = 1.5;
  const MARGIN = 6; // round the columns that are shown
  const PAPER = { width: 900, height: 1100 }; // a page, at the smallest zoom that prints well
  const MOST_PINNED = 4;
  let view, svg, columns, boxes, leastZoom; // of the view that is shown
  let wanted; // the name of a view that the reader asked for
  let first = 0; // the leftmost column that is shown
  let lit = [];

  // Where each part leads until a step has written it: to the last step that does.
  const homes = new Map();
  lesson.steps.forEach((step, index) => {
    const parts = [...Object.keys(step.writes), ...step.owns, ...Object.keys(step.entries)];
    for (const part of parts) homes.set(part, index);
  });

  function install(chosen) {
    if (chosen === view) return;
    view = chosen;
    pane.replaceChildren(view.content.cloneNode(true));
    pane.dataset.view = view.dataset.name;
    columns = JSON.parse(view.dataset.columns);
    svg = pane.querySelector("svg");
    if (svg) {
      svg.setAttribute("role", "group"); // an image would hide its links from a screen reader
      boxes = [svg, ...svg.children].map((x) => [x, x === svg ? sizeOf(svg) : x.getBBox()]);
      const texts = [...svg.querySelectorAll("text")];
      leastZoom = SMALLEST_TEXT / Math.min(...texts.map((x) => x.getAttribute("font-size")));
    }
    homes.forEach((_, part) => makeLink(part));
  }

  function sizeOf(whole) {
    const { x, y, width, height } = whole.viewBox.baseVal;
    return { x, y, width, height };
  }

  function makeLink(part) {
    const element = byId(part);
    const text = element?.matches("g") ? element.querySelector("text") : element;
    if (!text || text.parentNode.matches("a")) return;
    const link = document.createElementNS(text.namespaceURI, "a");
    link.dataset.part = part;
    lead(link, homes.get(part));
    text.replaceWith(link);
    link.append(text);
  }

  function lead(link, index) {
    const entry = lesson.steps[index].entries[link.dataset.part];
    const address = `#step-${index + 1}${entry ? `-${entry.name}` : ""}`;
    if (link.getAttribute("href") === address) return;
    link.setAttribute("href", address);
    link.setAttribute("aria-description", sections[index].querySelector("h2").textContent);
  }

  function room() {
    const padding = 2 * parseFloat(getComputedStyle(pane).paddingLeft) + 1;
    return { width: pane.clientWidth - padding, height: pane.clientHeight - padding };
  }

  // The parts' box on the screen. Of a straight line, the width or the height is 0.
  function around(parts) {
    const found = parts.map(byId).filter((element) => pane.contains(element));
    const sides = found.map((element) => element.getBoundingClientRect());
    const [left, top] = ["left", "top"].map((side) => Math.min(...sides.map((box) => box[side])));
    const [right, bottom] = ["right", "bottom"].map((x) => Math.max(...sides.map((box) => box[x])));
    return { left, top, right, bottom };
  }

  // A view fits if nothing is cut off sideways, and each task's parts can be seen together.
  function fits(space, whole) {
    if (!svg) return true;
    const { width, height } = boxes[0][1];
    if (width * leastZoom > space.width) return false;
    if (whole || height * leastZoom <= space.height) return height * leastZoom <= space.height;
    const scale = leastZoom / svg.getScreenCTM().a;
    return lesson.steps.every((step, index) => {
      const { top, bottom } = around(step.lit);
      const isTask = sections[index].matches(".task:not(.sums-up)");
      return !isTask || (bottom - top) * scale <= space.height;
    });
  }

  function choose(onPaper) {
    const offered = views.filter((x) => onPaper || !wanted || x.dataset.name === wanted);
    view = undefined; // so that each is measured whole
    for (const candidate of offered) {
      install(candidate);
      if (fits(onPaper ? PAPER : room(), onPaper)) break;
    }
    const other = views.find((x) => x.dataset.name !== view.dataset.name);
    offer("view", other, other?.dataset.name);
  }

  // `texts` and `fills` are by part. A text comes with the step that its number leads to.
  function paint(texts, fills) {
    for (const [part, [text, index]] of texts) {
      const element = byId(part); // a table has no edges
      if (!element) continue;
      if (element.textContent !== text) element.textContent = text;
      lead(element.parentNode, index || homes.get(part)); // the first step only writes blanks
    }
    for (const [part, fill] of fills) {
      byId(part)?.style.setProperty("--fill", fill);
      byId(part)?.classList.toggle("alarmed", fill === lesson.alarm);
    }
  }

  function light(parts) {
    lit = parts;
    for (const x of document.querySelectorAll(".lit")) x.classList.remove("lit", "subject", "pinned");
    for (const part of parts) byId(part)?.classList.add("lit");
    byId(parts[0])?.classList.add("subject");
    if (svg) zoom();
    bringIntoView();
  }

  // Shows as many whole columns as fit: from `start` on, or else round those that are lit.
  function zoom(start) {
    const space = room();
    const whole = boxes[0][1];
    let [left, right, last] = [whole.x, whole.x + whole.width, columns.length - 1];
    first = 0;
    if (columns.length && whole.width * leastZoom > space.width) {
      const holds = (from, to) =>
        from >= 0 && to < columns.length &&
        (columns[to][1] - columns[from][0] + 2 * MARGIN) * leastZoom <= space.width;
      const layers = lit.filter((x) => x.startsWith("unit-")).map((x) => x.split("-")[1] - 1);
      first = last = start ?? layers[0];
      if (start === undefined && holds(Math.min(...layers), Math.max(...layers))) {
        [first, last] = [Math.min(...layers), Math.max(...layers)];
      }
      while (holds(first, last + 1) || holds(first - 1, last)) {
        if (holds(first, last + 1)) last += 1;
        if (holds(first - 1, last) && (start === undefined || !holds(first, last + 1))) first -= 1;
      }
      [left, right] = [columns[first][0] - MARGIN, columns[last][1] + MARGIN];
    }
    for (const [element, box] of boxes.slice(1)) {
      const inside = box.x >= left - MARGIN && box.x + box.width <= right + MARGIN;
      element.classList.toggle("aside", columns.length > 0 && !inside);
    }
    svg.setAttribute("viewBox", [left, whole.y, right - left, whole.height].join(" "));
    offer("earlier", first > 0, `‹ Layer ${first}`);
    offer("later", last < columns.length - 1, `Layer ${last + 2} ›`);
    const most = Math.min(space.width / (right - left), room().height / whole.height, LARGEST_ZOOM);
    svg.setAttribute("width", Math.max(most, leastZoom) * (right - left));
    svg.setAttribute("height", Math.max(most, leastZoom) * whole.height);
  }

  function offer(button, needed, words) {
    byId(button).hidden = !needed;
    byId(button).textContent = words;
  }

  function bringIntoView() {
    const frame = pane.getBoundingClientRect();
    const rows = svg || lit.length > 4 * MOST_PINNED ? [] : [...pane.querySelectorAll("tr.lit")];
    const scroll = (box) => {
      const toCentre = (from, to) => (box[from] + box[to] - frame[from] - frame[to]) / 2;
      const hidden = (from, to) => box[from] < frame[from] + MARGIN || box[to] > frame[to] - MARGIN;
      pane.scrollBy(
        hidden("left", "right") ? toCentre("left", "right") : 0,
        hidden("top", "bottom") ? toCentre("top", "bottom") : 0,
      );
    };
    const all = around(lit.slice(0, 200));
    const together = all.bottom - all.top <= frame.height && all.right - all.left <= frame.width;
    scroll(together ? all : around(lit.slice(0, 1)));
    if (together || rows.length > MOST_PINNED) return;
    // Rows that lie too far apart to be seen together stick to the edges of the pane.
    const heights = rows.map((row) => row.offsetHeight);
    const sum = (some) => `${some.reduce((a, b) => a + b, 0)}px`;
    rows.forEach((row, i) => {
      row.classList.add("pinned");
      row.style.top = sum(heights.slice(0, i));
      row.style.bottom = sum(heights.slice(i + 1));
    });
  }

  makeLink("cost");
  byId("earlier").addEventListener("click", () => zoom(first - 1));
  byId("later").addEventListener("click", () => zoom(first + 1));
  return { choose, paint, light, want: (name) => (wanted = name) };
})();
