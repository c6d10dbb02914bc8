// The blocks of the first screen: the verdict with its bars, a finding, and what the plan gains.
import { counted, h } from "./dom.js";

/**
 * @typedef {import("./app.js").Link} Link
 * @typedef {{ follow: (link: Link) => unknown }} Host
 * @typedef {{ place: string, file: string, text: string, link: Link }} Quote
 *
 * @typedef {object} Finding See views/overview.py.
 * @property {"problem" | "cause" | "settled"} tone
 * @property {string} title
 * @property {string[]} figures
 * @property {string} detail
 * @property {Quote[]} lines
 * @property {number} moreLines
 * @property {Link | null} link
 *
 * @typedef {{ measure: string, total: string, parts: [share: number, percent: string, amount: string][] }} Bar
 */

const ROOM_FOR_A_LABEL = 0.06;

/**
 * Flags, and commands in backquotes, are set as code.
 * @param {string} text
 */
const withCode = (text) =>
  text
    .split(/(`[^`]+`|--\w+(?:=[\w,]*\w)?)/)
    .map((part, index) => (index % 2 ? h("code", null, part.replaceAll("`", "")) : part));

/** @param {{ title: string, detail: string }} block */
export const verdict = ({ title, detail }) =>
  h(".verdict", null, h("h3", null, title), h("p.muted", null, detail));

/** @param {{ parts: string[], rows: Bar[] }} block */
export function shares({ parts: names, rows }) {
  if (!rows.length) return null;
  const bars = rows.map(({ measure, total, parts }) => {
    const label = parts.map(([, percent], index) => `${percent} ${names[index]}`).join(", ");
    const pieces = parts.map(([share, percent, amount], index) => {
      const properties = { style: `flex-grow: ${share}`, title: `${amount} ${names[index]}` };
      return share > 0 && h(`span.part${index}`, properties, share >= ROOM_FOR_A_LABEL && percent);
    });
    return [
      h("span.muted", null, measure),
      h(".bar", { role: "img", "aria-label": `${measure}: ${label}` }, pieces),
      h("span.numeric", null, total),
    ];
  });
  const legend = names.map((name, index) => h("span", null, h(`i.part${index}`), name));
  return h(".shares", null, bars, h(".key-row", null, legend));
}

/**
 * @param {Quote} line
 * @param {string | false} remark
 * @param {Host["follow"]} follow
 */
const quote = ({ place, file, text, link }, remark, follow) =>
  h(
    ".quote",
    null,
    h(
      "button",
      { title: `Show ${file}`, onclick: () => follow(link) },
      h("span.place", null, place),
      h("code", null, text),
    ),
    remark && h("span.muted", null, remark),
  );

/**
 * @param {{ lines: (Quote & { figure: string })[] }} block
 * @param {Host} host
 */
export const quotes = ({ lines }, { follow }) =>
  h(
    ".quotes",
    null,
    lines.map((line) => quote(line, line.figure, follow)),
  );

/**
 * @param {Finding} block
 * @param {Host} host
 */
export function finding({ tone, title, figures, detail, lines, moreLines, link }, { follow }) {
  const more = moreLines > 0 && `+ ${counted(moreLines, "line")}`;
  const quoted = lines.map((line, index) => quote(line, index === lines.length - 1 && more, follow));
  return h(
    `article.finding.${tone}`,
    null,
    h(
      "header",
      null,
      h("b", null, tone === "problem" && "⚠ ", title),
      h("span.muted", null, figures.join(" · ")),
      link && h("button.action", { onclick: () => follow(link) }, "Why?"),
    ),
    h("p", null, withCode(detail)),
    quoted,
  );
}

/** @param {{ figures: [measure: string, before: string, after: string, change: string][] }} block */
export const gains = ({ figures }) =>
  h(
    ".gains",
    null,
    figures.map(([measure, before, after, change]) =>
      h(
        "div",
        null,
        h("span.muted", null, measure),
        h("p", null, `${before} → `, h("b", null, after), h("small", { "data-sign": change[0] }, change)),
      ),
    ),
  );
