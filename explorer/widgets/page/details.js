// The tabs under the stepper: Size limit, Reach table, Fusion JSON and Op.
import { markEntry, showBlocks, SIGNS } from "./blocks.js";
import { counted, field, h, iconButton, put, select, tabRow } from "./dom.js";
import { ReachTable } from "./reach.js";

const TABS = [
  ["limit", "Size limit"],
  ["reach", "Reach table"],
  ["json", "Fusion JSON"],
  ["op", "Op"],
];
const FORMS = [
  ["composite", "composite (AKG)"],
  ["v1.3", "TBE fusion, v1.3"],
  ["v0.5", "TBE fusion, v0.5"],
];

/** The areas of a proposal end to end, against the budget. */
function sizeBar({ held, kept, dropped, budget, text }, visited) {
  const parts = [
    [visited, held, "visited"],
    ...kept.map((offer) => [...offer, "taken"]),
    ...dropped.map((offer) => [...offer, "trimmed"]),
  ];
  const total = parts.reduce((sum, [, size]) => sum + size, 0);
  const whole = Math.max(total, budget ?? 0);
  const segment = ([area, size, state]) =>
    h(
      `span.${state}`,
      { style: `width:${(100 * size) / whole}%`, title: `area ${area}: ${counted(size, "op")}, ${state}` },
      size / whole > 0.22 ? `${SIGNS[state]} area ${area}: ${size}` : size / whole > 0.04 ? size : "",
    );
  return h(
    ".arithmetic",
    null,
    h("p.text", null, `${text}.`),
    h(
      ".size-bar",
      null,
      parts.map(segment),
      budget !== null &&
        h("i.budget", { style: `left:${(100 * budget) / whole}%` }, h("b", null, `budget ${budget}`)),
    ),
  );
}

export class Details {
  #app;
  #tab = "reach";
  #moment = null;
  #shown = null;
  #tabs = h("nav.tabs.small", { role: "tablist" });
  #pane = h(".scroll.blocks");
  #reach = new ReachTable();
  #form = select(FORMS, "composite", { "aria-label": "JSON format", onchange: () => this.open("json") });
  #arithmetic = h("div");
  #enlarge = iconButton("fit", "Give this tab the whole height, or give it back", () => {
    this.element.classList.toggle("fx-enlarged");
    this.open(this.#tab);
  });
  element = h(".details", null, this.#tabs, this.#pane);

  constructor(app) {
    this.#app = app;
    this.#showTabs();
  }

  open(tab) {
    this.#tab = tab;
    this.#showTabs();
    this.#app.element?.focus({ preventScroll: true });
    // A moment of the run before is not shown: that of the new run is on its way.
    if (this.#moment?.run === this.#app.run) this.#app.guard(this.show(this.#moment));
  }

  /** A click on an op shows its facts, unless the tab on show follows the selection itself. */
  opPicked() {
    if (this.#tab !== "json") this.#tab = "op";
    this.#showTabs();
  }

  #showTabs() {
    put(
      this.#tabs,
      tabRow(TABS, this.#tab, (tab) => this.open(tab)),
      h("span.spring"),
      this.#enlarge,
    );
  }

  async show(moment) {
    this.#moment = moment;
    this.#pane.dataset.tab = this.#tab;
    if (this.#tab === "limit") return this.#showLimit(moment);
    if (this.#tab === "json") return this.#showJson(moment);
    if (this.#tab === "op") return this.#showOp(moment);
    await this.#fill("reach", () => this.#reach.element);
    this.#reach.show(this.#moment);
  }

  /** Replace the pane's content, unless it is what `key` names already or the page has moved on meanwhile. */
  async #fill(key, make) {
    const wanted = JSON.stringify([this.#moment.run.serial, key]);
    if (this.#shown === wanted) return;
    this.#shown = wanted;
    const content = await Promise.resolve(make()).catch((error) => {
      if (this.#shown === wanted) this.#shown = null;
      throw error;
    });
    if (this.#shown === wanted) put(this.#pane, content).scrollTop = 0;
  }

  #blocks(blocks) {
    return showBlocks(blocks, this.#app);
  }

  async #showLimit({ cluster, index, position, account, visited, isAsking }) {
    if (isAsking)
      return this.#fill("hidden", () =>
        h("p.text.muted", null, "Hidden until you have made your prediction."),
      );
    await this.#fill(["limit", index], () => [this.#arithmetic, this.#blocks(cluster.limits)]);
    put(this.#arithmetic, account?.size && sizeBar(account.size, visited));
    for (const row of this.#pane.querySelectorAll("[data-step]"))
      row.toggleAttribute("aria-current", Number(row.dataset.step) === position + 1);
  }

  async #showJson({ cluster, index, areas, position, visited, op }) {
    const { backend, state } = this.#app;
    const total = cluster.steps.area.length;
    if (!backend.isLive && position < total) {
      const link = { cluster: index, step: -1 };
      return this.#fill(["json", index], () =>
        this.#blocks([
          {
            kind: "text",
            tone: "muted",
            text: "A report holds the JSON of the finished kernels.",
            link,
            action: "Go to the result",
          },
        ]),
      );
    }
    const area = op === undefined ? (visited ?? areas.byId.keys().next().value) : areas.home[op];
    const { ops, copies } = areas.byId.get(area);
    const form = this.#form.value;
    await this.#fill(["json", index, area, ops.length, copies.length, position === total, form], async () => {
      const blocks = await this.#app.ask("json", { cluster: index, step: position, area, form });
      const title = h("h3", null, `Area ${area}, ${counted(ops.length + copies.length, "op")}`);
      return [
        h(".caption", null, title, h("span.spring"), backend.isLive && field("as", this.#form)),
        this.#blocks(blocks),
      ];
    });
    markEntry(this.#pane, state.selected);
  }

  #showOp({ cluster, op }) {
    const name = cluster.scene.nodes[op]?.name;
    return this.#fill(["op", name], async () => {
      if (name === undefined)
        return h("p.text.muted", null, "Click an op in the graph to see its shape, class and source line.");
      const ask = h(
        "button.action",
        { onclick: () => this.#app.follow({ why: [name, ""] }) },
        "Why is it not fused further?",
      );
      return [this.#blocks(await this.#app.recall("op", { name })), this.#app.backend.isLive && ask];
    });
  }
}
