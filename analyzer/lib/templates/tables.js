// Tables that sort by a click on a heading.
/* global byId */
/* exported sortByClickedHeading, fillTable */
"use strict";

const COLLATOR = new Intl.Collator("en", { numeric: true });

/** A column sorts by the values behind its cells, largest first, or else by its words. Empty cells always come last. */
function sortByClickedHeading(event) {
  const heading = event.target.closest("th");
  if (!heading) return;
  const table = heading.closest("table");
  const cells = Array.from(table.tBodies[0].rows, (row) => row.cells[heading.cellIndex]);
  const isNumeric = cells.some((cell) => "value" in cell.dataset);
  const descends = heading.ariaSort ? heading.ariaSort === "ascending" : isNumeric;
  for (const other of table.tHead.rows[0].cells) other.ariaSort = null;
  heading.ariaSort = descends ? "descending" : "ascending";

  const isEmpty = (cell) => (isNumeric ? !("value" in cell.dataset) : !cell.textContent);
  const byWords = (a, b) => COLLATOR.compare(a.textContent, b.textContent);
  const rising = isNumeric ? (a, b) => a.dataset.value - b.dataset.value : byWords;
  const compare = (a, b) => isEmpty(a) - isEmpty(b) || (descends ? rising(b, a) : rising(a, b)) || byWords(a, b);
  table.tBodies[0].replaceChildren(...cells.sort(compare).map((cell) => cell.parentElement));
}

/** A column is `[heading, item => value, show]`; with no `show` it holds words. Columns with no value drop out. */
function fillTable(id, columns, items) {
  const table = byId(id);
  const used = columns.filter(([, valueOf]) => items.some((item) => (valueOf(item) ?? "") !== ""));
  table.replaceChildren();
  const headings = table.createTHead().insertRow();
  for (const [name, , show] of used) {
    const heading = headings.appendChild(document.createElement("th"));
    heading.classList.toggle("number", Boolean(show));
    heading.appendChild(document.createElement("button")).textContent = name;
  }
  const body = table.createTBody();
  for (const item of items) {
    const row = body.appendChild(document.createElement("tr"));
    for (const [, valueOf, show] of used) {
      const [cell, value] = [row.insertCell(), valueOf(item) ?? null];
      if (value === null) continue;
      cell.textContent = show ? show(value) : value;
      cell.classList.toggle("number", Boolean(show));
      if (show) cell.dataset.value = value;
    }
  }
}
