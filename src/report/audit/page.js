// @ts-check
"use strict";

/** @param {string} selector */
const all = (selector) => /** @type {HTMLElement[]} */ ([...document.querySelectorAll(selector)]);
/** @param {string} id */
const control = (id) => /** @type {HTMLInputElement} */ (document.getElementById(id));

const filter = control("filter");
const onlyChanges = control("changes");
const rows = all(".step, .prompt").map((element) => ({ element, text: (element.textContent ?? "").toLowerCase() }));
const steps = /** @type {HTMLDetailsElement[]} */ (all(".step"));
const visibleSteps = () => steps.filter((step) => !step.hidden);

function applyFilter() {
  const wanted = filter.value.trim().toLowerCase();
  /** @type {HTMLElement | undefined} */
  let prompt;
  for (const { element, text } of rows) {
    const isPrompt = element.classList.contains("prompt");
    const isIdle = onlyChanges.checked && !isPrompt && !element.classList.contains("changes");
    element.hidden = isIdle || !text.includes(wanted);
    if (isPrompt) prompt = element;
    // A step is shown under the prompt that led to it.
    else if (!element.hidden && prompt?.parentElement === element.parentElement) prompt.hidden = false;
  }
  control("shown").textContent = `${visibleSteps().length} of ${steps.length} steps`;
}

/** @param {number} direction */
function move(direction) {
  const shown = visibleSteps();
  const next = shown[shown.findIndex((step) => step.contains(document.activeElement)) + direction];
  next?.querySelector("summary")?.focus();
}

filter.addEventListener("input", applyFilter);
onlyChanges.addEventListener("change", applyFilter);
control("expand").addEventListener("click", () => {
  const opens = visibleSteps().some((step) => !step.open);
  for (const step of visibleSteps()) step.open = opens;
  control("expand").textContent = opens ? "Close all" : "Open all";
});
control("theme").addEventListener("click", () => {
  const { style } = document.documentElement;
  const isDark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = isDark ? "light" : "dark";
});
for (const file of all(".file")) {
  file.addEventListener("click", () => {
    filter.value = filter.value === file.dataset.path ? "" : (file.dataset.path ?? "");
    applyFilter();
  });
}
for (const link of all(".concern a")) {
  link.addEventListener("click", () => {
    const step = steps.find((step) => `#${step.id}` === link.getAttribute("href"));
    if (step) Object.assign(step, { hidden: false, open: true });
  });
}
document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target === filter) {
    if (event.key === "Enter") move(1);
    else return;
  } else if (event.key === "/") filter.focus();
  else if (event.key === "j" || event.key === "k") move(event.key === "j" ? 1 : -1);
  else return;
  event.preventDefault();
});
applyFilter();
