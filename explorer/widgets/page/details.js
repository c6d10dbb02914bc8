// The tabs under the stepper: Size limit, Reach table, Fusion JSON, Op and Guide.
import { Areas } from "./areas.js";
import { markSelection, revealCurrent, showBlocks, SIGNS } from "./blocks.js";
import { counted, field, h, iconButton, put, select, tabRow } from "./dom.js";
import { guide } from "./guide.js";
import { ReachTable } from "./reach.js";
import { unfinished } from "./status.js";

/**
 * @typedef {object} Moment One step of one cluster, as steps.js gathers it.
 * @property {any} cluster See `cluster_view` in views/stepper.py.
 * @property {number} index The cluster's.
 * @property {number} position The step's, from 0. The result follows the last.
 * @property {any} areas
 * @property {number | undefined} visited
 * @property {number | undefined} op The selected one, if it is in this cluster.
 * @property {{ size: SizeCheck | null } | null} account
 * @property {boolean} isAsking Whether this step's verdict is still to be guessed.
 * @property {boolean} isPredicting Whether later verdicts are, so that nothing may show how the split ends.
 *
 * @typedef {[area: number, size: number]} Offer
 * @typedef {{ held: number, kept: Offer[], dropped: Offer[], budget: number | null, text: string }} SizeCheck
 */

const TABS = [
  ["limit", "Size limit"],
  ["reach", "Reach table"],
  ["json", "Fusion JSON"],
  ["op", "Op"],
  ["guide", "Guide"],
];
const FORMS = [
  ["composite", "composite (AKG)"],
  ["v1.3", "TBE fusion, v1.3"],
  ["v0.5", "TBE fusion, v0.5"],
];

/** @param {string} text */
const notice = (text) => h("p.text.muted", null, text);

/** @param {string} subject */
const hidden = (subject) =>
  `${subject} would give the answers away. It is shown at the result, or once you untick “predict”.`;

/**
 * An op's facts without those that tell in which area it ends.
 * @param {any[]} blocks
 */
const withoutOutcome = (blocks) =>
  blocks
    .filter(({ kind }) => kind !== "table")
    .map((block) => ({ ...block, pairs: block.pairs?.filter((/** @type {string[]} */ [name]) => name !== "area") }));

/** @param {{ ops: number[], copies: number[] }} area */
const sizeOf = ({ ops, copies }) => ops.length + copies.length;

/**
 * The areas of a proposal end to end, against the budget.
 * @param {SizeCheck} check
 * @param {number | undefined} visited
 */
function sizeBar({ held, kept, dropped, budget, text }, visited) {
  const parts = /** @type {[...Offer, keyof SIGNS][]} */ ([
    [visited, held, "visited"],
    ...kept.map((offer) => [...offer, "taken"]),
    ...dropped.map((offer) => [...offer, "trimmed"]),
  ]);
  const total = parts.reduce((sum, [, size]) => sum + size, 0);
  const share = (/** @type {number} */ size) => (100 * size) / Math.max(total, budget ?? 0);
  const segments = parts.map(([area, size, state]) =>
    h(
      `span.${state}`,
      { style: `width:${share(size)}%`, title: `area ${area}: ${counted(size, "op")}, ${state}` },
      share(size) > 22 ? `${SIGNS[state]} area ${area}: ${size}` : share(size) > 4 ? size : "",
    ),
  );
  const mark =
    budget !== null && h("i.budget", { style: `left:${share(budget)}%` }, h("b", null, `budget ${budget}`));
  return h(".arithmetic", null, h("p.text", null, `${text}.`), h(".size-bar", null, segments, mark));
}

export class Details {
  #app;
  #shown = "";
  #filled = Promise.resolve();
  /** @type {WeakMap<object, any>} Each cluster's areas at the end. */
  #results = new WeakMap();
  #tabs = h("nav.tabs.small", { role: "tablist" });
  #pane = h(".scroll.blocks");
  #reach = new ReachTable();
  element = h(".details", null, this.#tabs, this.#pane);

  /** @param {import("./app.js").App} app */
  constructor(app) {
    this.#app = app;
  }

  /** @param {Moment} moment */
  async show(moment) {
    const { details: tab = "reach", isEnlarged = false } = this.#app.optionsOf("steps");
    this.element.classList.toggle("fx-enlarged", isEnlarged);
    if (this.#pane.dataset.tab !== tab) {
      const enlarge = () => this.#set({ isEnlarged: !this.#app.optionsOf("steps").isEnlarged });
      put(
        this.#tabs,
        tabRow(TABS, tab, (/** @type {string} */ details) => this.#set({ details })),
        h("span.spring"),
        iconButton("fit", "Give this tab the whole height, or give it back", enlarge),
      );
    }
    this.#pane.dataset.tab = tab;
    if (tab === "limit") return this.#showLimit(moment);
    if (tab === "json") return this.#showJson(moment);
    if (tab === "op") return this.#showOp(moment);
    if (tab === "guide") return this.#fill("guide", guide);
    await this.#fill("reach", () => this.#reach.element);
    this.#reach.show(moment);
  }

  /** @param {import("./app.js").Options} options */
  #set(options) {
    this.#app.set(this.#app.withOptions("steps", options));
  }

  /**
   * Replace the pane's content, unless it is what `key` names already or the page has moved on meanwhile.
   * @param {unknown} key
   * @param {() => unknown} make
   */
  #fill(key, make) {
    const wanted = JSON.stringify([this.#app.run.serial, key]);
    if (this.#shown === wanted) return this.#filled;
    this.#shown = wanted;
    return (this.#filled = Promise.resolve(make()).then(
      (content) => {
        if (this.#shown === wanted) put(this.#pane, content).scrollTop = 0;
      },
      (error) => {
        if (this.#shown !== wanted) return;
        this.#shown = "";
        put(this.#pane, unfinished(error, { "Try again": () => this.#set({}) }));
      },
    ));
  }

  /** @param {Moment} moment */
  async #showLimit({ cluster, index, position, account, visited, isAsking, isPredicting }) {
    if (isAsking) return this.#fill("hidden", () => notice("Hidden until you have made your prediction."));
    const [trims] = cluster.limits;
    const current = trims.links?.findIndex(
      (/** @type {{ step: number }} */ { step }) => step === position + 1,
    );
    await this.#fill(["limit", index, position, isPredicting], () => [
      account?.size && sizeBar(account.size, visited),
      isPredicting ? notice(hidden("The list of trims")) : showBlocks([{ ...trims, current }], this.#app),
    ]);
    revealCurrent(this.#pane);
  }

  /**
   * The finished kernel of the selected op, or of the visited area. An unfinished area is shown only on request.
   * @param {Moment} moment
   */
  async #showJson({ cluster, index, areas, position, visited, op, isPredicting }) {
    if (isPredicting) return this.#fill("hidden json", () => notice(hidden("The finished kernel")));
    const [app, last] = [this.#app, cluster.steps.area.length];
    const { form = "composite", showsUnfinished = false } = app.optionsOf("steps");
    const result = this.#results.get(cluster) ?? new Areas(cluster).seek(last);
    this.#results.set(cluster, result);
    const now = areas.byId.get(op === undefined ? (visited ?? areas.home[0]) : areas.home[op]);
    const final = result.byId.get(result.home[op ?? now.ops[0] ?? now.copies[0]]);
    const isGrowing = position < last && sizeOf(now) !== sizeOf(final);
    const [area, step] = isGrowing && showsUnfinished ? [now, position] : [final, last];
    const key = [
      "json",
      index,
      area.id,
      sizeOf(area),
      form,
      isGrowing && [now.id, sizeOf(now), showsUnfinished],
    ];

    await this.#fill(key, async () => {
      const blocks = await app.ask("json", { cluster: index, step, area: area.id, form });
      const title = `${area === final ? "Finished" : "Unfinished"} area ${area.id}, ${counted(sizeOf(area), "op")}`;
      const onchange = () => this.#set({ form: forms.value });
      const forms = select(FORMS, form, { "aria-label": "JSON format", onchange });
      const other = showsUnfinished
        ? "Show the finished kernel"
        : `Show area ${now.id} as it is at this step`;
      const swap = h(
        "button.action",
        { onclick: () => this.#set({ showsUnfinished: !showsUnfinished }) },
        other,
      );
      const choices = app.backend.isLive && [isGrowing && swap, h("span.spring"), field("as", forms)];
      return [h(".caption.wrapping", null, h("h3", null, title), choices), showBlocks(blocks, app)];
    });
    markSelection(this.#pane, app.state.selected);
  }

  /** @param {Moment} moment */
  #showOp({ isPredicting }) {
    const [app, name] = [this.#app, this.#app.state.selected];
    return this.#fill(["op", name, isPredicting], async () => {
      const blocks = name ? await app.recall("op", { name }) : [];
      if (blocks.length) return showBlocks(isPredicting ? withoutOutcome(blocks) : blocks, app);
      return notice(
        "Click an op to see its shape, class and source line, and to follow it through the passes.",
      );
    });
  }
}
