// Any panel but the splitter's: controls and blocks from Python, beside a graph, and stepped through if it has frames.
import { markSelection, revealCurrent, showBlocks } from "./blocks.js";
import { Controls } from "./controls.js";
import { h, put } from "./dom.js";
import { GraphPane } from "./graph.js";
import { Player } from "./player.js";
import { unfinished } from "./status.js";

/**
 * @typedef {import("./app.js").Options} Options
 *
 * @typedef {object} Frames See `Frames` in views/blocks.py.
 * @property {number} count
 * @property {number} current
 * @property {string} label
 * @property {[name: string, first: number][]} phases
 * @property {string[]} names
 *
 * @typedef {object} View See `Panel` in views/blocks.py. The graph reads its groups and tags.
 * @property {{ tone?: string, text?: string, headline?: string }[]} blocks
 * @property {object[]} aside
 * @property {import("./controls.js").Control[]} controls
 * @property {string | null} scene
 * @property {Frames | null} frames
 * @property {string[]} picks
 * @property {Options | null} options
 */

export class PanelTab {
  #app;
  #entry;
  #asked = "";
  #request = new AbortController();
  #loaded = Promise.resolve();
  #unanswered = 0;
  /** @type {View | null} */
  #view = null;
  #graph;
  #left = h(".left");
  #aside = h(".scroll.blocks");
  #controls = new Controls((options) => this.#change(options));
  #player = new Player((/** @type {number} */ frame) => this.#goTo(frame));
  #phases = h(".chips");
  #blocks = h(".scroll.blocks");
  #selection = h("details.selection", { hidden: true });

  /**
   * @param {import("./app.js").App} app
   * @param {import("./app.js").Entry} entry
   */
  constructor(app, entry) {
    this.#app = app;
    this.#entry = entry;
    this.#graph = new GraphPane(app, { onPick: this.#pick });
    const side = [this.#controls.element, this.#player.element, this.#phases, this.#blocks, this.#selection];
    /** @type {HTMLElement} */
    this.element = h(".columns", { "data-panel": entry.name }, this.#left, h(".side", null, side));
    this.#clear();
  }

  /** @param {boolean} isNewModel */
  runChanged(isNewModel) {
    this.#asked = "";
    this.#player.pause();
    if (!isNewModel) return;
    for (const pane of [this.#blocks, this.#aside]) scrolledTo.delete(put(pane));
    this.#controls.show([]);
    this.#clear();
  }

  leave() {
    this.#player.pause();
    if (!this.#unanswered) return;
    this.#asked = "";
    this.#request.abort();
  }

  /** @param {string} key */
  onKey(key) {
    return this.#graph.onKey(key) || Boolean(this.#view?.frames && this.#player.onKey(key));
  }

  /** @param {string} op */
  canShow(op) {
    return this.#graph.element.isConnected && this.#graph.has(op);
  }

  async update() {
    const options = this.#options();
    if (this.#asked !== JSON.stringify(options)) {
      this.#asked = JSON.stringify(options);
      this.#loaded = this.#load(options);
    }
    await this.#loaded;
    const { selected } = this.#app.state;
    for (const pane of [this.#blocks, this.#aside]) markSelection(pane, selected);
    await Promise.all([this.#outline(selected), this.#showSelection(selected)]);
  }

  /**
   * Outline the selected op in the graph. In the graph of another stage, it can have another name.
   * @param {string} name
   */
  async #outline(name) {
    const [app, scene] = [this.#app, this.#view?.scene];
    if (!name || !scene || this.#graph.has(name) || !app.backend.isLive) return this.#graph.select(name);
    const others = await app.recall("counterparts", { name, scene }).catch(() => []);
    if (name === app.state.selected && scene === this.#view?.scene) this.#graph.select(...others);
  }

  /** A report holds each panel as it opens, and no more. */
  #options() {
    const [app, { name, buildsOn, reads }] = [this.#app, this.#entry];
    if (!app.backend.isLive) return {};
    return {
      ...(buildsOn && { ...app.optionsOf(buildsOn), frame: null }),
      ...app.optionsOf(name),
      ...Object.fromEntries(reads.map((key) => [key, app.state[key]])),
    };
  }

  /**
   * @param {Options} options
   * @param {AbortController} request
   * @returns {Promise<View>}
   */
  #ask(options, request) {
    this.#unanswered++;
    return this.#app
      .ask("panel", { name: this.#entry.name, options }, request)
      .finally(() => this.#unanswered--);
  }

  /** @param {Options} options */
  async #load(options) {
    this.#request.abort();
    const request = (this.#request = new AbortController());
    this.element.setAttribute("aria-busy", "true");
    try {
      const view = await this.#ask(options, request);
      const scene = view.scene && (await this.#app.recall("scene", { kind: view.scene }));
      request.signal.throwIfAborted();
      this.#show(view, scene, (more) => this.#fetchLater({ ...options, ...more }, request));
    } catch (error) {
      if (this.#request === request) this.#clear(this.#failure(error));
    } finally {
      if (this.#request === request) this.element.removeAttribute("aria-busy");
    }
  }

  /**
   * Resolves to the slow blocks, or rejects with a notice to show in their place.
   * @param {Options} options
   * @param {AbortController} request
   */
  async #fetchLater(options, request) {
    try {
      const { blocks, aside } = await this.#ask(options, request);
      if (aside.length && this.#request === request) redraw(this.#aside, showBlocks(aside, this.#app));
      return showBlocks(blocks, this.#app);
    } catch (error) {
      throw this.#failure(error);
    }
  }

  /** @param {unknown} error */
  #failure(error) {
    const [app, { name }] = [this.#app, this.#entry];
    const retry = (options = app.state.options) => {
      this.#asked = "";
      app.set({ options });
    };
    const reset = () => retry({ ...app.state.options, [name]: {} });
    const isSet = Object.keys(app.optionsOf(name)).length > 0;
    return unfinished(error, { "Try again": () => retry(), ...(isSet && { "Reset this panel": reset }) });
  }

  /** @param {HTMLElement} [notice] */
  #clear(notice) {
    this.#view = null;
    this.#showFrames(null);
    put(this.#left);
    put(this.#blocks, notice);
  }

  /**
   * @param {View} view
   * @param {object | null} scene
   * @param {(options: Options) => Promise<unknown>} fetchLater
   */
  #show(view, scene, fetchLater) {
    const app = this.#app;
    const host = { follow: app.follow, fileName: app.fileName, openFolds: app.openFolds, fetchLater };
    this.#view = view;
    this.#controls.show(view.controls);
    this.#showFrames(view.frames);
    this.element.classList.toggle("fx-single", !scene && !view.aside.length);
    const left = scene ? this.#graph.element : this.#aside;
    if (this.#left.firstChild !== left) put(this.#left, left);
    redraw(this.#blocks, showBlocks(view.blocks, host));
    redraw(this.#aside, showBlocks(view.aside, host));
    for (const pane of view.frames ? [] : [this.#blocks, this.#aside]) revealCurrent(pane);
    if (scene) {
      this.#graph.show(scene);
      const lead = view.blocks.find(({ tone, headline }) => tone === "lead" || headline);
      const name = [this.#entry.name, view.frames?.label.replace(/ of .*| /g, "")].filter(Boolean).join("-");
      this.#graph.paint(/** @type {any} */ ({ ...view, caption: lead?.headline ?? lead?.text, name }));
    }
    if (view.options) app.set(app.withOptions(this.#entry.name, view.options));
  }

  /** @param {Frames | null} frames */
  #showFrames(frames) {
    this.#player.element.hidden = !frames;
    const current = frames?.phases.findLast(([, first]) => first <= frames.current);
    const chips = frames?.phases.map((phase) => {
      const onclick = () => this.#goTo(phase[1]);
      return h("button.chip", { "aria-current": phase === current && "step", onclick }, phase[0]);
    });
    put(this.#phases, chips);
    if (frames) this.#player.show([...Array(frames.count).keys()], frames.current, frames.label);
  }

  /**
   * Under a graph, the facts of the selected op fold out.
   * @param {string} name
   */
  async #showSelection(name) {
    const [app, { serial }] = [this.#app, this.#app.run];
    const key = name && this.#view?.scene ? `${serial} ${name}` : "";
    if (key === this.#selection.dataset.key) return;
    this.#selection.dataset.key = key;
    const [heading, ...facts] = key ? await app.recall("op", { name }).catch(() => []) : [];
    if (key !== this.#selection.dataset.key) return;
    this.#selection.hidden = !heading;
    put(this.#selection, h("summary", null, heading?.text), h(".blocks", null, showBlocks(facts, app)));
  }

  /** @param {Options} options */
  #change(options) {
    this.#app.set(this.#app.withOptions(this.#entry.name, options));
  }

  /** @param {number} frame */
  #goTo(frame) {
    const frames = this.#view?.frames;
    // The last frame stays the last when a control changes their number.
    const number = frame + 1 === frames?.count ? Number.MAX_SAFE_INTEGER : frame;
    this.#change({ frame: frames?.names[frame] ?? number });
  }

  /**
   * A click on a node follows its link; or else it fills the first empty one of `picks`, or starts them again.
   * @param {string} node
   * @param {{ link?: import("./app.js").Link }} [group]
   */
  #pick = (node, group) => {
    const [app, { name }] = [this.#app, this.#entry];
    if (group?.link) return app.follow(group.link);
    const picks = node ? (this.#view?.picks ?? []) : [];
    const empty = picks.find((pick) => !app.optionsOf(name)[pick]);
    const again = Object.fromEntries(picks.map((pick, index) => [pick, index ? "" : node]));
    if (!picks.length) this.#selection.open = true;
    app.select(node, app.withOptions(name, empty ? { [empty]: node } : again));
  };
}

/** @type {WeakMap<HTMLElement, Map<string, number>>} How far each pane was scrolled, by its first block's text. */
const scrolledTo = new WeakMap();

/**
 * Replace a pane's blocks. Its tables stay scrolled as they were. So does the pane, whenever it begins with
 * the same text as before: back from an answer, the list of boundaries is where the user left it.
 * @param {HTMLElement} pane
 * @param {unknown} blocks
 */
function redraw(pane, blocks) {
  const tables = () => [...pane.querySelectorAll(".fx-table-scroll")];
  const lead = () => pane.firstChild?.textContent ?? "";
  const [tops, earlier] = [tables().map((each) => each.scrollTop), scrolledTo.get(pane) ?? new Map()];
  scrolledTo.set(pane, earlier.set(lead(), pane.scrollTop));
  put(pane, blocks).scrollTop = earlier.get(lead()) ?? 0;
  tables().forEach((each, index) => (each.scrollTop = tops[index] ?? 0));
}
