// The blocks of the Findings panel: the verdict with its bars, the costliest lines, and what the plan gains.
import { h } from "./dom.js";
import { quote } from "./message.js";

/**
 * @typedef {{ measure: string, total: string, parts: [share: number, percent: string, amount: string][] }} Bar
 */

const ROOM_FOR_A_LABEL = 0.06;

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
 * @param {{ lines: (import("./message.js").Quote & { figure: string })[] }} block
 * @param {import("./message.js").Host} host
 */
export const quotes = ({ lines }, host) =>
  h(
    ".quotes",
    null,
    lines.map((line) => quote(line, line.figure, host)),
  );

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
