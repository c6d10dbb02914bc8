// Text in which flags stand: sentences, and lines to paste. No flag is ever broken inside a word.
import { h } from "./dom.js";

const COPIED_MILLISECONDS = 1500;
const FLAG = /((?<![\w-])--[a-z]\w[\w-]*(?:=[\w,.]*\w)?)/;

/**
 * A flag moves to the next line as a whole. Only one that is longer than a line breaks, after a comma or "=".
 * @param {string} flag
 */
const unbroken = (flag) => flag.split(/(?<=[,=])/).map((part, index) => [index > 0 && h("wbr"), part]);

/**
 * Sets the flags in a text as code.
 * @param {string} text
 */
export const withFlags = (text) =>
  text.split(FLAG).map((part, index) => (index % 2 ? h("code.unbroken", null, unbroken(part)) : part));

/**
 * Sets the flags in a sentence, and whatever it has in backquotes, as code.
 * @param {string} text
 */
export const withCode = (text) =>
  text.split(/`([^`]+)`/).map((part, index) => (index % 2 ? h("code", null, withFlags(part)) : withFlags(part)));

/** @param {string} text */
function copyButton(text) {
  let timer = 0;
  async function copy() {
    button.textContent = await navigator.clipboard.writeText(text).then(
      () => "Copied",
      () => "Not allowed",
    );
    clearTimeout(timer);
    timer = setTimeout(() => (button.textContent = "Copy"), COPIED_MILLISECONDS);
  }
  const button = h("button.quiet.save.copy", { onclick: copy, "aria-live": "polite" }, "Copy");
  return navigator.clipboard ? button : null;
}

/**
 * A line to paste, with a button that copies it.
 * @param {string} text
 * @param {unknown} [button] Another button, which follows that one.
 */
export function pasteLine(text, button) {
  const words = text
    .split(/(\s+|(?<=[A-Z]=)(?=["']?--))/)
    .map((word) => (/^["']?--|^[A-Z_]+=$/.test(word) ? h("span.unbroken", null, unbroken(word)) : word));
  return h(".code", null, h("pre", null, words), copyButton(text), button);
}
