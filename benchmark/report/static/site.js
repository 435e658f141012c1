// Every number is in the page already. This only chooses, orders and moves what is shown.
"use strict";

const all = (within, selector) => [...within.querySelectorAll(selector)];

function show(radio) {
  const key = radio.dataset.shows;
  for (const part of all(radio.closest("[data-switched]"), `[data-${key}]`)) {
    part.hidden = part.dataset[key] !== radio.value;
  }
}

function sortBy(button) {
  const heading = button.parentElement;
  const order =
    { ascending: "descending", descending: "ascending" }[heading.getAttribute("aria-sort")] ??
    button.dataset.first;
  // A board's other tables follow, so that a filter keeps the order.
  for (const other of all(button.closest("[data-switched]"), "button[data-first]")) {
    if (other.textContent === button.textContent) sortTable(other.parentElement, order);
  }
}

function sortTable(heading, order) {
  const body = heading.closest("table").tBodies[0];
  const sign = order === "ascending" ? 1 : -1;
  const cell = (row) => row.cells[heading.cellIndex];
  // Rows without a rank never rise above those with one, and empty cells go last.
  const tier = (row) => 2 * row.classList.contains("unranked") + (cell(row).dataset.value === "");
  // Without the marks that follow a method's name.
  const name = (each) => (each.querySelector("a") ?? each).textContent;
  const compare = (a, b) =>
    a.dataset.value === undefined
      ? name(a).localeCompare(name(b), "en", { numeric: true })
      : a.dataset.value - b.dataset.value || 0;
  body.append(
    ...[...body.rows].sort((a, b) => tier(a) - tier(b) || sign * compare(cell(a), cell(b))),
  );
  for (const other of heading.parentElement.cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", order);
}

function split(range) {
  range.parentElement.style.setProperty("--split", `${range.value}%`);
}

function choose(select) {
  const image = select.closest(".viewer").querySelector(`img.${select.dataset.side}`);
  image.src = select.value;
  image.alt = select.selectedOptions[0].textContent;
}

function zoom(name, value) {
  document.documentElement.style.setProperty(`--${name}`, value);
  for (const range of all(document, `[data-zoom=${name}]`)) range.value = value;
}

function centreZoom(frame, event) {
  const box = frame.getBoundingClientRect();
  const share = 1 / document.querySelector("[data-zoom=scale]").value;
  const origin = (at) => Math.min(1, Math.max(0, (at - share / 2) / (1 - share)));
  zoom("x", origin((event.clientX - box.left) / box.width));
  zoom("y", origin((event.clientY - box.top) / box.height));
}

const controls = {
  "[data-shows]:checked": show,
  ".compare input": split,
  "[data-side]": choose,
  "[data-zoom]": (range) => zoom(range.dataset.zoom, range.value),
};

document.addEventListener("input", ({ target }) => {
  for (const [selector, apply] of Object.entries(controls)) {
    if (target.matches(selector)) apply(target);
  }
});

// After Back or a reload, a browser restores the controls and sends no events.
window.addEventListener("pageshow", () =>
  setTimeout(() => {
    for (const [selector, apply] of Object.entries(controls)) {
      all(document, selector).forEach(apply);
    }
  }),
);

document.addEventListener("click", (event) => {
  const button = event.target.closest("button[data-first]");
  const frame = event.target.closest(".frame");
  if (button) sortBy(button);
  if (frame) centreZoom(frame, event);
});
