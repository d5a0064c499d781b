// The form in which a learner answers, and all that they have typed into it at any step.

const practice = (() => {
  const form = byId("form");
  const work = history.state?.work ?? {}; // by task, for each field: its text, and whether it was checked
  let task, questions; // that have the form

  const fields = () => [...form.querySelectorAll("input")];

  function showVerdict(field, i) {
    const { text = "", checked = false } = work[task]?.[i] ?? {};
    const { kind = "", words = "" } = checked ? marking.judge(text, questions[i]) : {};
    const verdict = field.parentNode.nextElementSibling;
    verdict.textContent = words;
    verdict.className = `verdict ${kind}`;
    field.setAttribute("aria-invalid", kind === "wrong");
    return kind === "right";
  }

  function note(field, i, checked) {
    (work[task] ??= [])[i] = { text: field.value, checked };
    return showVerdict(field, i);
  }

  // There is one form, which moves from step to step: thousands would take a minute to load.
  function moveTo(section, name, asked) {
    const blanks = section.querySelector(".blanks");
    form.hidden = !blanks;
    if (!blanks || name === task) return;
    if (form.parentNode !== section) blanks.after(form);
    [task, questions] = [name, asked];
    form.classList.toggle("empty", !asked.length);
    byId("fields").replaceChildren();
    asked.forEach((question, i) => {
      byId("fields").insertAdjacentHTML(
        "beforeend",
        `<label><span></span> <input autocomplete="off" autocapitalize="off" spellcheck="false"
           aria-describedby="asked"></label><p class="verdict" role="status"></p>`,
      );
      const [field, count] = [fields()[i], question.shape.reduce((a, b) => a * b, 1)];
      field.previousElementSibling.textContent = `${question.symbol} =`;
      field.placeholder = count > 1 ? `${count} numbers, row by row` : "";
      field.value = work[task]?.[i]?.text ?? "";
      field.addEventListener("input", () => note(field, i, false));
      showVerdict(field, i);
    });
  }

  // Marks each field, and returns the first that is not yet right.
  const mark = () => fields().filter((field, i) => !note(field, i, true))[0];

  // The first field that has not been marked right.
  const pending = () =>
    fields().find((x, i) => x.value !== work[task]?.[i]?.text || !showVerdict(x, i));

  function clear() {
    fields().forEach((field, i) => note(Object.assign(field, { value: "" }), i, false));
  }

  return { work, moveTo, mark, pending, clear };
})();
