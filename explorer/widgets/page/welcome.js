// The first screen: what fusion is, the verdict on a real example, and three ways on.
import { counted, h } from "./dom.js";

/**
 * @typedef {import("./app.js").Link} Link
 *
 * @typedef {object} Welcome See views/welcome.py.
 * @property {string[][]} kernels The op types in each kernel of a layer normalisation.
 * @property {Link} learn
 * @property {Link} open
 * @property {Link} ask
 */

/**
 * @param {string[][]} kernels
 * @param {boolean} isFused
 */
function launches(kernels, isFused) {
  const launch = (/** @type {string[]} */ ops, /** @type {number} */ colour) =>
    h(
      `span.launch${isFused ? `.c${colour}` : ""}`,
      null,
      ops.map((op) => h("span", null, op)),
    );
  return [
    h("span.muted", null, isFused ? "with fusion" : "without fusion"),
    h(".launches", null, kernels.map(launch)),
    h("b", null, `${kernels.length} launches`),
  ];
}

/**
 * @param {Welcome} block
 * @param {import("./message.js").Host} host
 * @param {unknown} verdict The blocks about the real example.
 */
export function welcome({ kernels, learn, open, ask }, { follow }, verdict) {
  const ops = kernels.flat().map((op) => [op]);
  /** @type {[title: string, text: string, link: Link][]} */
  const ways = [
    ["Learn how fusion works", "Watch the compiler merge the ops above, one decision at a time.", learn],
    [
      "Bring your model",
      "Open the folder that “fusion-explorer capture” wrote for your script, or MindSpore's IR dumps.",
      { opener: true },
    ],
    ["Ask why", "See why a Sigmoid in the model below is not fused, and which flag would fuse it.", ask],
  ];
  return h(
    ".welcome",
    null,
    h("h2", null, "See how MindSpore fuses your operators"),
    h(
      "p.text.lead",
      null,
      "MindSpore joins small operators into one kernel, so that a step makes fewer launches and moves fewer " +
        "bytes through memory. Fusion Explorer replays the compiler's decisions and gives the reason for each.",
    ),
    h(
      "section.example",
      null,
      h("h3", null, `The ${counted(ops.length, "op")} of a layer normalisation`),
      h(".before-after", null, launches(ops, false), launches(kernels, true)),
    ),
    h(
      ".ways",
      null,
      ways.map(([title, text, link]) =>
        h("button.way", { onclick: () => follow(link) }, h("b", null, `${title} →`), h("span", null, text)),
      ),
    ),
    h(
      "section.example",
      null,
      h(
        ".caption",
        null,
        h("h3", null, "What it says about a real training step, profiled on a CPU"),
        h("span.spring"),
        h("button.action", { onclick: () => follow(open) }, "Open this example"),
      ),
      verdict,
    ),
  );
}
