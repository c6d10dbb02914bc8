// The bar that marks settings which are not the model's own: what differs, its effect, and the way back.
import { h } from "./dom.js";
import { pasteLine, withFlags } from "./words.js";

/**
 * @typedef {object} Change See `change_view` in views/changed.py.
 * @property {string[]} settings
 * @property {Record<string, string | number>} was The value of each field when the model was opened.
 * @property {[measure: string, before: string, after: string][]} figures
 * @property {string | null} line
 * @property {string[]} reminders What else it takes before the line has an effect.
 */

/**
 * @param {Change} change
 * @param {() => void} undo
 */
export const changeBar = ({ settings, figures, line, reminders }, undo) =>
  h(
    ".changed",
    { role: "status" },
    h(
      "p",
      null,
      h("b", null, "Changed: "),
      withFlags(settings.join("; ")),
      figures.map(([measure, before, after]) => [
        " ",
        h("span.effect", null, `${measure} ${before} → `, h("b", null, after)),
      ]),
    ),
    h("button.action", { title: "Go back to the settings that the model came with", onclick: undo }, "Undo"),
    line && [pasteLine(line), reminders.map((text) => h("p", null, withFlags(text)))],
  );
