"use strict";

/** Sorts the overview by a column: numbers from the top and text from A, or the other way on a second click.
 * @param {HTMLTableCellElement} heading */
function sortBy(heading) {
  const body = heading.closest("table").tBodies[0];
  const isText = heading.classList.contains("text");
  const ascending = heading.ariaSort ? heading.ariaSort === "descending" : isText;
  const text = (row) => row.cells[heading.cellIndex].textContent;
  const number = (row) => parseFloat(text(row)) || 0;
  const compare = isText ? (a, b) => text(a).localeCompare(text(b)) : (a, b) => number(a) - number(b);
  body.append(...[...body.rows].sort((a, b) => (ascending ? compare(a, b) : compare(b, a))));
  for (const other of heading.parentElement.cells) other.ariaSort = null;
  heading.ariaSort = ascending ? "ascending" : "descending";
}

/** Scrolls a row into its pane's view, and leaves the page where it is.
 * @param {HTMLTableRowElement} row */
function reveal(row) {
  const pane = row.closest(".pane");
  pane.scrollTop += row.getBoundingClientRect().top - pane.getBoundingClientRect().top - pane.clientHeight / 3;
}

/** Marks a row, with its source line and all the instructions of that line.
 * @param {HTMLTableRowElement} row */
function choose(row) {
  const shader = row.closest("details");
  for (const old of shader.querySelectorAll(".chosen")) old.classList.remove("chosen");
  const tied = row.dataset.line ? [...shader.querySelectorAll(`[data-line="${row.dataset.line}"]`)] : [row];
  for (const each of tied) each.classList.add("chosen");
  const opposite = tied.find((each) => each.closest(".pane") !== row.closest(".pane"));
  if (opposite) reveal(opposite);
}

document.addEventListener("click", ({ target, clientX }) => {
  const [heading, link, row] = ["#overview th", "#overview a", ".code tbody tr"].map((kind) => target.closest(kind));
  if (heading) sortBy(heading);
  if (link) document.querySelector(link.hash).open = true;
  if (row) choose(row);
  if (target.matches(".plot .target")) {
    const { left, width } = target.getBoundingClientRect();
    const index = Math.floor(((clientX - left) / width) * target.dataset.count);
    const instruction = document.getElementById(`${target.dataset.rows}-${index}`);
    if (instruction) {
      choose(instruction);
      reveal(instruction);
    }
  }
});
