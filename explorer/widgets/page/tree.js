// The model by Cell: a tree that folds. A row's children are made when it first opens.
import { h, number } from "./dom.js";

/**
 * @typedef {object} Row See views/cells.py.
 * @property {string} name
 * @property {string} class
 * @property {number} count
 * @property {string} own
 * @property {string[]} figures
 * @property {number} share
 * @property {import("./app.js").Link | null} link
 * @property {string[]} ops
 * @property {Row[]} children
 */

/** The share of the whole model from which a Cell starts open. */
const OPEN_FROM = 0.1;

/**
 * @param {{ columns: string[], rows: Row[] }} block
 * @param {import("./message.js").Host} host
 */
export function tree({ columns, rows }, host) {
  const [cell, own, ...figures] = columns;
  const head = h(
    ".cell-row.muted",
    null,
    h("span", null, cell),
    h("span", null, own),
    figures.map((name) => h("span.numeric", null, name)),
    h("span"),
  );
  const branches = rows.map((row, index) => branch(row, 0, index === 0, host));
  return h(".tree", { style: `--figures: ${figures.length}` }, head, branches);
}

/**
 * @param {Row} row
 * @param {number} depth
 * @param {boolean} mayOpen Only the first phase starts unfolded, so that all are in view.
 * @param {import("./message.js").Host} host
 * @returns {HTMLElement}
 */
function branch(row, depth, mayOpen, host) {
  const { link, children } = row;
  const open = () => link && host.follow(link);
  const line = h(
    children.length ? "summary.cell-row.linked" : ".cell-row.linked",
    { style: `--depth: ${depth}; --share: ${row.share}` },
    h(
      "span.cell-name",
      { title: `${row.name} ${row.class}` },
      h(depth ? "span" : "b", null, row.name),
      h("span.muted", null, row.class),
      row.count > 1 && h("span.times", null, `×${number(row.count)}`),
    ),
    link
      ? h("button.own", { title: "Show its source", onclick: open }, row.own)
      : h("span.own", null, row.own),
    row.figures.map((figure) => h("span.numeric", null, figure)),
    h("span.weight"),
  );
  Object.assign(line, { ops: row.ops });
  if (!children.length) return line;
  const details = h("details", { open: !depth || (mayOpen && row.share >= OPEN_FROM) }, line);
  const fill = () => {
    if (details.open && details.children.length === 1)
      details.append(...children.map((child) => branch(child, depth + 1, mayOpen, host)));
  };
  details.addEventListener("toggle", fill);
  fill();
  return details;
}
