// Judges what a learner types. The answers, and those that slips give, were worked out beforehand.

const practice = (() => {
  const digits = lesson.digits;
  const NEAR = Math.max(0.005, 2 * 10 ** (1 - digits)); // what rounding on the way can account for
  const form = byId("form");
  let questions; // of the step that has the form

  function number(word) {
    const [above, below = "1", ...more] = word.split("/");
    const read = (text) => {
      if (/^[+-]?(inf|infinity|∞)$/.test(text)) return text[0] === "-" ? -Infinity : Infinity;
      if (text === "nan") return NaN;
      return /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/.test(text) ? Number(text) : undefined;
    };
    const [x, y] = [read(above), read(below)];
    return x === undefined || y === undefined || more.length ? undefined : x / y;
  }

  // Takes −0.25, -1/4, -2.5e-1 and −2.5 × 10⁻¹, and −0,25 where one number is asked for.
  function numbers(typed, count) {
    const text = typed
      .replace(/[⁻⁰¹²³⁴-⁹]+/g, (power) => `^${power}`)
      .normalize("NFKC")
      .toLowerCase()
      .replace(/[−–]\s*|-\s+/g, "-")
      .replace(/\s*[×x*·]\s*10\s*(\^|\*\*)\s*\(?([+-]?\d+)\)?/g, "e$2")
      .replace(/\s*\/\s*/g, "/")
      .replace(/^\s*([+-]?\d*),(\d+(e.*)?)\s*$/, count === 1 ? "$1.$2" : "$&");
    return text.split(/[\s,;[\]()]+/).filter(Boolean).map(number);
  }

  const same = (x, y) => x === y || (Number.isNaN(x) && Number.isNaN(y));
  // How far x is from y, as a share of y.
  const gap = (x, y) => (same(x, y) ? 0 : Math.abs(x / y - 1) || (x / y === 1 ? 0 : Infinity));
  const distance = (xs, ys) => Math.max(...xs.map((x, i) => gap(x, ys[i])));

  function agrees(x, y, places = digits) {
    if (same(x, y) || !Number.isFinite(y) || y === 0) return same(x, y);
    const unit = 10 ** (Math.floor(Math.log10(Math.abs(y))) - places + 1);
    return x.toPrecision(places) === y.toPrecision(places) || Math.abs(x - y) <= unit * 0.500001;
  }

  // Whether an answer is right, and what to say of it.
  function judge(typed, question) {
    const count = question.right[0].split(" ").length;
    const right = question.right.map((text) => numbers(text, count));
    const given = numbers(typed, count);
    if (given.includes(undefined)) return [false, "Type a number, such as −0.25 or 3.1e−4."];
    if (given.length !== count) {
      return [false, count > 1 ? `Type ${count} numbers, row by row.` : "Type one number."];
    }
    const matches = (test) => given.every((x, i) => right.some((ys) => test(x, ys[i])));
    if (matches(agrees)) return [true, "Right."];
    const slips = question.slips.map(([text, why]) => [numbers(text, count), lesson.slips[why]]);
    const short = `Right so far, but give ${digits} significant digits.`;
    const reasons = [
      [right[0], `Close. Keep more digits on the way, and round to ${digits} at the end.`],
      ...slips,
      [right[0].map((y) => -y), "The size is right, but the sign is not."],
    ].map(([ys, why]) => [distance(given, ys), why]);
    const [least, why] = reasons.reduce((best, next) => (next[0] < best[0] - 1e-12 ? next : best));
    const typedDigits = (x) => x.toExponential().replace(/e.*|\D/g, "").length;
    const cutShort = (x, y) => agrees(x, y) || (x !== 0 && agrees(x, y, Math.min(typedDigits(x), digits)));
    const slipped = least <= NEAR && why !== reasons[0][1];
    if (!slipped && matches(cutShort)) return [false, short];
    if (least <= NEAR) return [false, slipped ? `Not quite. ${why}` : why];
    return [false, "Not yet. Put the numbers above into the rule, one at a time."];
  }

  // There is one form, which moves from step to step: thousands would take a minute to load.
  function moveTo(section, asked) {
    const blanks = section.querySelector(".blanks");
    form.hidden = !blanks;
    if (!blanks || form.parentNode === section) return;
    blanks.after(form);
    questions = asked;
    byId("check").hidden = !questions.length;
    byId("fields").replaceChildren();
    questions.forEach((question, i) => {
      const count = question.right[0].split(" ").length;
      byId("fields").insertAdjacentHTML(
        "beforeend",
        `<label><span>${blanks.children[i].innerHTML}</span>
         <input autocomplete="off" autocapitalize="off" spellcheck="false"
           placeholder="${count > 1 ? `${count} numbers, row by row` : ""}"></label>
         <p class="verdict" role="status"></p>`,
      );
    });
  }

  // Marks each field that is filled in, and returns the first that is not yet right.
  function mark() {
    const wrong = [...form.querySelectorAll("input")].filter((field, i) => {
      const [right, words] = field.value.trim() ? judge(field.value, questions[i]) : [false, ""];
      const verdict = field.parentNode.nextElementSibling;
      verdict.textContent = words;
      verdict.classList.toggle("right", right);
      field.setAttribute("aria-invalid", Boolean(words) && !right);
      return !right;
    });
    return wrong[0];
  }

  return { moveTo, mark };
})();
