// Shows a reason, a finding, a note or an error. Each is a `Message` of explorer/graph/message.py.
import { counted, h } from "./dom.js";
import { pasteLine, withCode } from "./words.js";

/**
 * @typedef {import("./app.js").Link} Link
 * @typedef {{ follow: (link: Link) => unknown }} Host
 * @typedef {{ link?: Link | null, action?: string }} Action A button with that label, which follows the link.
 * @typedef {{ place: string, file: string, text: string, link?: Link | null }} Quote A line of the user's source.
 *
 * @typedef {object} Message See `message` in views/blocks.py.
 * @property {string} label
 * @property {string} code
 * @property {string} story What `explain` says about the code.
 * @property {string} tone
 * @property {string} headline
 * @property {string[]} figures
 * @property {Quote[]} sources
 * @property {number} moreSources
 * @property {string[]} notes
 * @property {({ text: string, paste: string } & Action)[]} help
 */

/**
 * @param {Action} block
 * @param {Host} [host]
 */
export const actionButton = ({ link, action }, host) =>
  link && host && h("button.action", { onclick: () => host.follow(link) }, action);

/**
 * @param {Quote} line
 * @param {string | false} remark
 * @param {Host} [host]
 */
export function quote({ place, file, text, link }, remark, host) {
  const parts = [h("span.place", null, place), h("code", { title: text }, text)];
  return h(
    ".quote",
    null,
    link && host
      ? h("button", { title: `Show this line of ${file}`, onclick: () => host.follow(link) }, parts)
      : h("span", { title: file }, parts),
    remark && h("span.muted", null, remark),
  );
}

/**
 * @param {Message & Action} block
 * @param {Host} [host]
 * @returns {HTMLElement}
 */
export function message(block, host) {
  const { label, code, story, tone, headline, figures, sources, moreSources, notes, help } = block;
  const more = moreSources > 0 && `and ${counted(moreSources, "more line")}`;
  const explanation = h("p.explanation", { hidden: true }, withCode(story));
  const toggle = () => codeButton.setAttribute("aria-expanded", String(!explanation.toggleAttribute("hidden")));
  const about = { title: "What does this code mean?", "aria-expanded": "false", onclick: toggle };
  const codeButton = h("button.message-code", about, `[${code}]`);
  return h(
    `article.message.${tone}`,
    { "data-code": code },
    h(
      "header",
      null,
      h("p.said", null, label && [h("span.kind", null, label), " "], withCode(headline)),
      h(
        ".beside",
        null,
        figures.length > 0 && h("span.muted", null, figures.join(" · ")),
        story && codeButton,
        actionButton(block, host),
      ),
    ),
    explanation,
    sources.map((line, index) => quote(line, index === sources.length - 1 && more, host)),
    notes.map((note) => h("p.note", null, withCode(note))),
    help.map((step) => [
      h("p.help", null, withCode(step.text), !step.paste && [" ", actionButton(step, host)]),
      step.paste && pasteLine(step.paste, actionButton(step, host)),
    ]),
  );
}
