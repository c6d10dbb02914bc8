// Asks which target or release wrote the input, where the files do not say and the kernels depend on it.
import { h } from "./dom.js";
import { actionButton, message } from "./message.js";

/**
 * @typedef {object} Question See `_question_block` in widgets/session.py.
 * @property {import("./message.js").Message} message
 * @property {import("./message.js").Action[]} answers
 */

/**
 * @param {Question} asked
 * @param {import("./message.js").Host} host
 * @returns {HTMLElement}
 */
export function question(asked, host) {
  const buttons = asked.answers.map((answer) => actionButton(answer, host));
  return h(".asking", { role: "alert" }, message(asked.message, host), h(".answers", null, buttons));
}
