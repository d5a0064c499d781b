// Judges what a learner types. The answers, and those that slips give, were worked out beforehand.

const marking = (() => {
  const DIGITS = lesson.asked; // that must be right
  const SLIP = 0.006; // how far from a slip's answer one may be, and still be blamed on it
  const CLOSE = 0.02; // how far from the right answer rounding on the way may lead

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

  const numbers = (text) => text.split(" ").map(number);

  // Takes −0.25, -1/4, -2.5e-1 and −2.5 × 10⁻¹. A comma may part two numbers, be a decimal point
  // or group thousands, so there is a list of words for each reading.
  function readings(typed) {
    const text = typed
      .replace(/[⁻⁰¹²³⁴-⁹]+/g, (power) => `^${power}`)
      .normalize("NFKC")
      .toLowerCase()
      .replace(/[−–]\s*|-\s+/g, "-")
      .replace(/\s*[×x*·]\s*10\s*(\^|\*\*)\s*\(?([+-]?\d+)\)?/g, "e$2")
      .replace(/\s*\/\s*/g, "/");
    const grouped = /(?<![\d.,])[1-9]\d{0,2}(,\d{3})+(?![\d,])/g;
    const texts = [text, text.replace(/,(?=\d)/g, "."), text.replace(grouped, (x) => x.replaceAll(",", ""))];
    return texts.map((x) => x.split(/[\s,;[\]()]+/).filter(Boolean));
  }

  const same = (x, y) => x === y || (Number.isNaN(x) && Number.isNaN(y));
  // How far x is from y, as a share of y.
  const gap = (x, y) => (same(x, y) ? 0 : Math.abs(x / y - 1) || (x / y === 1 ? 0 : Infinity));
  const distance = (xs, ys) => Math.max(...xs.map((x, i) => gap(x, ys[i])));

  function agrees(x, y, places) {
    if (same(x, y) || !Number.isFinite(y) || y === 0) return same(x, y);
    const unit = 10 ** (Math.floor(Math.log10(Math.abs(y))) - places + 1);
    return x.toPrecision(places) === y.toPrecision(places) || Math.abs(x - y) <= unit * 0.500001;
  }

  // The significant digits as they were typed: 0.10 has two.
  const digitsOf = (word) => word.replace(/e.*|[^\d/]/g, "").replace(/^0+/, "").length;

  function entries(wrong, shape) {
    const columns = shape.length === 2 && shape[0] > 1 && shape[1] > 1 ? shape[1] : 0;
    const name = (i) => (columns ? `row ${Math.floor(i / columns) + 1}, column ${(i % columns) + 1}` : i + 1);
    const listed = wrong.map(name).join(columns ? "; " : ", ");
    return `Check ${columns ? "" : wrong.length > 1 ? "entries " : "entry "}${listed}. `;
  }

  function judgeWords(words, question) {
    const [given, right] = [words.map(number), question.right.map(numbers)];
    const noise = numbers(question.noise);
    const isRight = (x, i) =>
      (right[0][i] === 0 && Math.abs(x) <= noise[i]) || right.some((ys) => agrees(x, ys[i], DIGITS));
    const wrong = given.flatMap((x, i) => (isRight(x, i) ? [] : [i]));
    if (!wrong.length) return { kind: "right", words: `Right: ${question.shown}` };

    const where = given.length > 1 ? entries(wrong, question.shape) : "";
    const say = (words, kind = "wrong") => ({ kind, words: where + words });
    const [answer] = right;
    const isShort = (i) => digitsOf(words[i]) === DIGITS - 1 && gap(given[i], +answer[i].toPrecision(DIGITS - 1)) === 0;
    const mended = given.map((x, i) => (wrong.includes(i) ? x : answer[i]));
    const slips = question.slips.map(([text, why]) => [distance(given, numbers(text)), lesson.slips[why]]);
    const turned = wrong.every((i) => right.some((ys) => agrees(-given[i], ys[i], DIGITS)));
    const [least, why] = slips.reduce((best, next) => (next[0] < best[0] - 1e-12 ? next : best), [Infinity]);
    if (wrong.every(isShort)) return say(`That is rounded too far: give ${DIGITS} significant digits.`, "unfinished");
    if (least <= SLIP && least < distance(mended, answer) / 2) return say(`Not quite. ${why}`);
    if (turned) return say("The size is right, but the sign is not.");
    if (distance(mended, answer) <= CLOSE) return say("Close, but not right. Keep every digit on the way, and round at the end.");
    return say("Not yet. Put the numbers above into the rule, one at a time.");
  }

  // What to say of an answer, and its kind: right, wrong or unfinished.
  function judge(typed, question) {
    const count = question.shape.reduce((a, b) => a * b, 1);
    const unfinished = (words) => ({ kind: "unfinished", words });
    if (!typed.trim()) return unfinished(count > 1 ? `Type ${count} numbers here.` : "Type a number here.");
    const legible = readings(typed).filter((words) => !words.map(number).includes(undefined));
    if (!legible.length) return unfinished("Type a number, such as −0.25 or 3.1e−4.");
    const verdicts = legible.filter((words) => words.length === count).map((x) => judgeWords(x, question));
    const miscounted = unfinished(count > 1 ? `Type ${count} numbers, row by row.` : "Type one number.");
    return verdicts.find((x) => x.kind === "right") ?? verdicts[0] ?? miscounted;
  }

  return { judge };
})();
