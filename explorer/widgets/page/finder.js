// Find: goes through the ops of the whole model that fit a text, the best fit first.
import { h, number } from "./dom.js";

/** @typedef {[name: string, ...others: string[]]} Listed An op's full name, then its types and source line. */

const NO_FIT = 3;

/**
 * @param {Listed} op
 * @param {string} text In lower case.
 */
function fit(op, text) {
  const [name, ...others] = op.map((part) => `/${part.toLowerCase()}`);
  if (name.endsWith(`/${text}`)) return 0;
  if (others.some((part) => part.endsWith(`/${text}`))) return 1;
  return [name, ...others].some((part) => part.includes(text)) ? 2 : NO_FIT;
}

export class Finder {
  #app;
  /** @type {Promise<string[]> | null} */
  #matches = null;
  #turn = 0;
  #count = h("span.found", { "aria-live": "polite" });
  /** @type {HTMLInputElement} */
  #input = h("input.find", {
    type: "search",
    placeholder: "find an op",
    "aria-label": "find an op",
    title: "A name, a type or a source line. Enter goes to the next match (/)",
    oninput: () => this.runChanged(false),
    onkeydown: (/** @type {KeyboardEvent} */ { key }) => key === "Enter" && this.#next(),
  });
  element = h(".finder", null, this.#input, this.#count);

  /** @param {import("./app.js").App} app */
  constructor(app) {
    this.#app = app;
  }

  /** @param {boolean} isNewModel */
  runChanged(isNewModel) {
    [this.#matches, this.#turn, this.#count.textContent] = [null, 0, ""];
    if (isNewModel) this.#input.value = "";
  }

  focus() {
    this.#input.focus();
    this.#input.select();
  }

  async #next() {
    const text = this.#input.value.trim();
    if (!text) return;
    const search = (this.#matches ??= this.#search(text));
    try {
      const matches = await search;
      if (search !== this.#matches) return;
      const index = this.#turn++ % matches.length;
      this.#count.textContent = matches.length
        ? `${number(index + 1)} of ${number(matches.length)}`
        : "no match";
      if (matches.length) this.#app.reveal(matches[index]);
    } catch (error) {
      this.#matches = null;
      this.#app.status.fail(error);
    }
  }

  /**
   * Of ops that fit alike, those of the open cluster come first.
   * @param {string} text
   */
  async #search(text) {
    const app = this.#app;
    /** @type {Listed[]} */
    const ops = await app.recall("ops", {});
    const distance = (/** @type {string} */ name) =>
      app.placeOf(name)?.cluster === app.state.cluster ? 0 : 1;
    const found = ops
      .map((op) => ({ name: op[0], fit: fit(op, text.toLowerCase()) }))
      .filter((each) => each.fit < NO_FIT)
      .sort((a, b) => a.fit - b.fit || distance(a.name) - distance(b.name))
      .map(({ name }) => name);
    return found.length || !app.backend.isLive ? found : app.ask("find", { name: text });
  }
}
