// The user's source lines, each with its kernels and a mark for its boundaries.
import { counted, h, number, put } from "./dom.js";
import { message } from "./message.js";

/**
 * @typedef {import("./message.js").Host} Host
 *
 * @typedef {object} Line See views/source.py.
 * @property {number} number
 * @property {string} text
 * @property {string[]} ops
 * @property {{ name: string, count: number, colour: number, title: string, op: string }[]} kernels
 * @property {number} moreKernels
 * @property {[type: string, op: string][]} plain
 * @property {number} boundaries
 * @property {import("./message.js").Message[]} cuts
 */

const TAGS_AT_FIRST = 4;
const CUTS_AT_FIRST = 6;

/**
 * @param {{ files: { file: string, lines: Line[] }[] }} block
 * @param {Host} host
 */
export const source = ({ files }, host) =>
  files.map(({ file, lines }) =>
    h(
      "section.source-file",
      null,
      h("h3", { title: file }, file.split(/[/\\](?:site|dist)-packages[/\\]/).at(-1)),
      lines.map((line, index) =>
        sourceLine(line, index > 0 && line.number > lines[index - 1].number + 1, host),
      ),
    ),
  );

/**
 * @param {Line} line
 * @param {boolean} followsGap
 * @param {Host} host
 */
function sourceLine(line, followsGap, host) {
  const select = (/** @type {string} */ op) => () => host.follow({ op });
  const tags = [
    ...line.kernels.map(({ name, count, colour, title, op }) =>
      h(
        `button.token.c${colour}`,
        { title: `Kernel ${name}: ${title}`, onclick: select(op) },
        name,
        count > 1 && h("small", null, `×${number(count)}`),
      ),
    ),
    ...line.plain.map(([type, op]) =>
      h("button.token.plain-op", { title: "A plain op", onclick: select(op) }, type),
    ),
  ];
  const tagRow = h("span.tags");
  const rest = () => line.moreKernels > 0 && h("span.muted", null, `and ${number(line.moreKernels)} more`);
  const more = h(
    "button.token.more-tags",
    { onclick: () => put(tagRow, tags, rest()) },
    `+${tags.length - TAGS_AT_FIRST}`,
  );
  put(tagRow, tags.length > TAGS_AT_FIRST + 1 ? [tags.slice(0, TAGS_AT_FIRST), more] : tags);

  const cuts = h(".cuts", { hidden: true });
  const toggle = () => {
    cuts.hidden = !cuts.hidden;
    mark.setAttribute("aria-expanded", String(!cuts.hidden));
    showCuts(cuts.hidden ? 0 : CUTS_AT_FIRST);
  };
  /** @param {number} count */
  function showCuts(count) {
    const rest = line.cuts.length - count;
    const all = { onclick: () => showCuts(line.cuts.length) };
    put(
      cuts,
      line.cuts.slice(0, count).map((each) => message(each, host)),
      count > 0 && rest > 0 && h("button.action", all, `and ${counted(rest, "more cause")}`),
    );
  }
  const label = `${number(line.boundaries)} ${line.boundaries === 1 ? "boundary" : "boundaries"}`;
  const properties = { title: label, "aria-label": label, "aria-expanded": "false", onclick: toggle };
  const mark = h("button.cut-mark", properties, `✂ ${number(line.boundaries)}`);

  const colour = line.kernels.length ? `.c${line.kernels[0].colour}` : "";
  const row = h(
    `.line.linked${colour}`,
    { "data-line": line.number, "data-gap": followsGap },
    h("span.line-number", null, String(line.number)),
    h("button.line-text", { onclick: select(line.ops[0]) }, h("code", null, line.text || "(not quoted)")),
    tagRow,
    line.boundaries ? mark : h("span"),
  );
  return [Object.assign(row, { ops: line.ops }), cuts];
}
