// Shows the blocks that views/blocks.py describes.
import { download, h, number, put, reveal } from "./dom.js";
import { asCsv } from "./export.js";
import { gains, quotes, shares, verdict } from "./findings.js";
import { actionButton, message } from "./message.js";
import { source } from "./source.js";
import { tree } from "./tree.js";
import { welcome } from "./welcome.js";
import { pasteLine, withCode, withFlags } from "./words.js";

const ROWS_AT_ONCE = 100;
const STATES = new Set(["taken", "refused", "trimmed"]);
export const SIGNS = { visited: "●", taken: "✓", refused: "✕", trimmed: "✂" };

export const stateChip = (state) => h(`span.state.${state}`, null, `${SIGNS[state]} ${state}`);

/** An op's full name may break after a slash, and so need not break inside a word. */
const breakable = (text) => text.split(/(?<=\/)/).map((part, index) => [index > 0 && h("wbr"), withFlags(part)]);

function cell(value, column) {
  if (typeof value === "number") return h("td.numeric", null, column === "area" ? value : number(value));
  if (typeof value === "boolean") return h("td", null, value ? "yes" : "no");
  if (STATES.has(value)) return h("td", null, stateChip(value));
  return h(String(value).length > 24 ? "td.long" : "td", null, breakable(String(value ?? "")));
}

function table({ title, columns, rows, links = [], current }, { follow, fileName }) {
  if (!rows.length) return null;
  const body = h("tbody");
  const more = h("button.quiet", { onclick: () => extend(body.children.length + 10 * ROWS_AT_ONCE) });
  const row = (index) => {
    const link = links[index];
    const open = link && {
      tabindex: 0,
      onclick: () => follow(link),
      onkeydown: (event) => event.key === "Enter" && !event.shiftKey && follow(link),
    };
    const element = h(
      link ? "tr.linked" : "tr",
      { ...open, "aria-current": index === current && "true", "data-step": link?.step },
      rows[index].map((value, column) => cell(value, columns[column])),
    );
    return Object.assign(element, { ops: link?.op ? [link.op] : undefined });
  };
  const extend = (count) => {
    for (let index = body.children.length; index < Math.min(count, rows.length); index++)
      body.append(row(index));
    more.hidden = body.children.length === rows.length;
    more.textContent = `Show more (${number(rows.length - body.children.length)} left)`;
  };
  extend(Math.max(ROWS_AT_ONCE, (current ?? 0) + 10));
  const isNumeric = (column) => rows.some((each) => typeof each[column] === "number");
  const save = () => download(fileName(`${title}.csv`), asCsv(columns, rows), "text/csv");
  return h(
    "section.table",
    null,
    title &&
      h(
        ".caption",
        null,
        h("h3", null, title),
        h("span.muted", null, number(rows.length)),
        h("span.spring"),
        h("button.quiet.save", { title: `Save “${title}” as CSV`, onclick: save }, "CSV"),
      ),
    h(
      ".table-scroll",
      null,
      h(
        "table",
        null,
        h(
          "thead",
          null,
          h(
            "tr",
            null,
            columns.map((name, column) => h(isNumeric(column) ? "th.numeric" : "th", null, name)),
          ),
        ),
        body,
      ),
    ),
    more,
  );
}

/** Keys, strings and other values each get a class. */
function highlighted(text) {
  return text
    .split(/("(?:[^"\\]|\\.)*":?)/)
    .map((part, index) =>
      index % 2 ? h(part.endsWith(":") ? "span.key" : "span.string", null, part) : part,
    );
}

function jsonFile({ name, text, pieces }) {
  const piece = ([content, ops]) => Object.assign(h("pre.piece", null, highlighted(content)), { ops });
  return h(
    "section.json",
    null,
    h(
      ".caption",
      null,
      h("code.file", { title: name }, name),
      h("button.save", { onclick: () => download(name, text) }, "Download"),
    ),
    h(".listing", null, pieces.map(piece)),
  );
}

function chart({ svg }, { follow }) {
  const element = h(".chart", {
    onclick: ({ target }) => {
      const limit = target.closest("[data-limit]")?.dataset.limit;
      if (limit) follow({ settings: { limit: Number(limit) } });
    },
  });
  element.innerHTML = svg;
  return element;
}

function fold({ title, blocks, mark }, host) {
  const remember = () => host.openFolds[element.open ? "add" : "delete"](title);
  const element = h(
    "details.fold",
    { open: host.openFolds.has(title), ontoggle: remember },
    h("summary", null, title, mark && [" ", h("span.state.taken", null, mark)]),
    showBlocks(blocks, host),
  );
  return element;
}

const KINDS = {
  text: (block, host) =>
    h(`p.text.${block.tone}`, null, withCode(block.text), block.link && " ", actionButton(block, host)),
  heading: ({ text }) => h("h3", null, text),
  facts: ({ pairs }) =>
    h(
      "dl.facts",
      null,
      pairs.map(([name, value]) => [
        h("dt", null, name),
        h("dd", null, typeof value === "number" ? number(value) : String(value)),
      ]),
    ),
  code: (block, host) => pasteLine(block.text, actionButton(block, host)),
  welcome: (block, host) => welcome(block, host, showBlocks([block.verdict], host)),
  fold,
  later({ options, meanwhile }, host) {
    const element = h(".later", null, showBlocks(meanwhile, host));
    host.fetchLater(options).then(
      (content) => put(element, content),
      (notice) => element.prepend(notice),
    );
    return element;
  },
  json: jsonFile,
  table,
  chart,
  verdict,
  shares,
  message,
  gains,
  quotes,
  tree,
  source,
};

/** host is the App or has its follow, fileName and openFolds. For slow blocks it needs fetchLater(options). */
export function showBlocks(blocks, host) {
  return blocks.map((block) => KINDS[block.kind](block, host));
}

/** Mark what stands for the selected op within a pane: any linked row or piece of JSON whose `ops` hold it. */
export function markSelection(pane, selected) {
  for (const element of pane.querySelectorAll(".fx-piece, .fx-linked")) {
    const isNew = !element.classList.contains("fx-marked");
    const isMarked = element.classList.toggle("fx-marked", Boolean(element.ops?.includes(selected)));
    const listing = isMarked && isNew && element.closest(".fx-listing");
    if (listing) reveal(listing, element);
    else if (isMarked && isNew && element.matches(".fx-line")) reveal(pane, element);
  }
}

/** Scroll a table to its current row. The pane around it stays, so that the answer at its top is not lost. */
export function revealCurrent(pane) {
  const row = pane.querySelector("tr[aria-current]");
  if (row?.checkVisibility()) reveal(row.closest(".fx-table-scroll"), row);
}
