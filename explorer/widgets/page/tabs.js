// The five tabs, and under them the panels of the open one.
import { h, put, tabRow } from "./dom.js";

export class Tabs {
  #tabs = h("nav.tab-list", { role: "tablist", "aria-label": "tabs" });
  #panels = h("nav.panels", { role: "tablist", "aria-label": "panels" });
  /** @type {Map<string, string>} The panel last shown in each tab. At first it is that of the tab's name. */
  #last = new Map();
  #shown = "";
  #opening = 0;
  #onPick;

  /**
   * @param {(panel: string) => void} onPick
   * @param {HTMLElement[]} beside What follows the tabs in their row.
   */
  constructor(onPick, beside) {
    this.#onPick = onPick;
    this.element = h(".navigation", null, h(".tabs", null, this.#tabs, beside), this.#panels);
  }

  /**
   * @param {import("./app.js").Run} run
   * @param {string} current
   */
  show({ tabs, panels, serial, opening }, current) {
    if (opening !== this.#opening) this.#last.clear();
    this.#opening = opening;
    if (this.#shown === `${serial} ${current}`) return;
    this.#shown = `${serial} ${current}`;
    const { tab } = panels.find(({ name }) => name === current) ?? panels[0];
    this.#last.set(tab, current);
    const open = (/** @type {string} */ name) => this.#onPick(this.#last.get(name) ?? name);
    put(this.#tabs, tabRow(tabs, tab, open));
    const siblings = panels.filter((each) => each.tab === tab);
    this.#panels.dataset.tab = tab;
    this.#panels.hidden = siblings.length < 2;
    put(
      this.#panels,
      siblings.map(({ name, title, note }, index) => [
        note !== (siblings[index - 1]?.note ?? "") && h("span.muted", null, note),
        tabRow([[name, title]], current, this.#onPick),
      ]),
    );
  }
}
