// Makes the browser's Back and Forward buttons go through the views that the user has seen.

/**
 * @typedef {object} View
 * @property {string} source
 * @property {{ target: string, release: string, flags: string }} settings
 * @property {import("./app.js").State} state
 *
 * @typedef {{ id: number, view: View }} Entry
 */

const GESTURES = ["pointerdown", "keydown", "change", "drop"];

/**
 * Views that differ in this get an entry each. Steps, selections and most controls do not.
 * @param {View} view
 */
const placeOf = ({ source, settings, state: { tab, cluster, options } }) =>
  JSON.stringify([source, settings, tab, tab === "steps" && cluster, options.why?.a || "", options.why?.b || ""]);

export class History {
  /** @type {Entry | null} */
  #current = null;
  /** @type {Map<number, View>} How each entry was left. Browsers limit how often an entry can be rewritten. */
  #left = new Map();
  /** One click can change the model, then the panel. Only its first change adds an entry. */
  #mayAdd = false;
  #restoring = 0;
  /** The address names this page's kernel. Entries from before a reload still name the one that has ended. */
  #address = location.href;

  /**
   * @param {(view: View) => Promise<void>} restore
   * @param {AbortSignal} signal
   */
  constructor(restore, signal) {
    for (const type of GESTURES) addEventListener(type, () => (this.#mayAdd = true), { capture: true, signal });
    addEventListener("popstate", ({ state }) => state?.view && this.#return(state, restore), { signal });
  }

  /** @param {View} view The view that is now on show. */
  note(view) {
    if (this.#restoring) return;
    const current = this.#current;
    if (current && placeOf(current.view) === placeOf(view)) {
      current.view = view;
    } else if (current && this.#mayAdd) {
      history.replaceState(current, "");
      history.pushState((this.#current = { id: Math.random(), view }), "");
      this.#mayAdd = false;
    } else {
      history.replaceState((this.#current = { id: current?.id ?? Math.random(), view }), "", this.#address);
    }
    if (this.#current) this.#left.set(this.#current.id, view);
  }

  /**
   * @param {Entry} entry
   * @param {(view: View) => Promise<void>} restore
   */
  async #return({ id, view }, restore) {
    this.#current = { id, view: this.#left.get(id) ?? view };
    history.replaceState(this.#current, "", this.#address);
    this.#mayAdd = false;
    this.#restoring++;
    await restore(this.#current.view).finally(() => this.#restoring--);
  }
}
