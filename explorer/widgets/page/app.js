// The page. It holds one run and one state, and draws everything from those two.
import { Changes } from "./changes.js";
import { h, put } from "./dom.js";
import { Finder } from "./finder.js";
import { History } from "./history.js";
import { addressOf, elementAt, keepFocus, listenToKeys } from "./keyboard.js";
import { PanelTab } from "./panel.js";
import { question } from "./question.js";
import { Status } from "./status.js";
import { StepsTab } from "./steps.js";
import { Tabs } from "./tabs.js";
import { Toolbar } from "./toolbar.js";

/**
 * @typedef {Record<string, any>} Options
 *
 * @typedef {object} State
 * @property {number} cluster From 0.
 * @property {number} step From 1; -1 is the result, and 0 the first that is shown.
 * @property {string} selected An op's full name.
 * @property {string} tab The name of the panel on show.
 * @property {boolean} predict
 * @property {Record<string, Options>} options What the user has set in each panel, by its name.
 *
 * @typedef {object} Entry A line of views/panels.py.
 * @property {string} name
 * @property {string} title
 * @property {string} tab
 * @property {string} note
 * @property {string | null} buildsOn
 * @property {("cluster" | "selected")[]} reads
 *
 * @typedef {object} Run See `run_view` in views/viewer.py.
 * @property {number} serial
 * @property {number} opening Differs from the last run's if the model does.
 * @property {string} source Names the model in the list of models; see widgets/shelf.py.
 * @property {[source: string, name: string][]} ownModels
 * @property {string} name
 * @property {string} lesson
 * @property {string} headline
 * @property {import("./message.js").Message[]} remarks Warnings and notes about the run.
 * @property {import("./changed.js").Change | null} change
 * @property {import("./question.js").Question | null} [question] It stands in for all results until it is answered.
 * @property {string} target
 * @property {string} release
 * @property {string} flags
 * @property {number} limit
 * @property {string[]} targets
 * @property {string[]} releases
 * @property {[group: string, name: string, lesson: string, path: string][]} examples
 * @property {{ name: string, label: string, ops: string[] }[]} clusters
 * @property {number} largest
 * @property {string} tab The panel on which the model opens.
 * @property {[name: string, title: string][]} tabs
 * @property {Entry[]} panels
 *
 * @typedef {object} Link See views/blocks.py.
 * @property {Options} [settings]
 * @property {string} [example]
 * @property {string} [op]
 * @property {number} [cluster]
 * @property {number} [step]
 * @property {[string, string]} [why]
 * @property {string} [panel]
 * @property {boolean} [opener]
 * @property {number | string} [frame]
 * @property {Options} [options]
 *
 * @typedef {object} Panel
 * @property {HTMLElement} element
 * @property {() => Promise<void>} update Show the present state. A failure is shown in the panel itself.
 * @property {(isNewModel: boolean) => void} runChanged
 * @property {() => void} leave
 * @property {(key: string) => boolean} onKey
 * @property {(op: string) => boolean} canShow
 */

const LOSS_IN_APP =
  "The connection to Python is lost. If the server still runs, reload this page, and it comes back as it was. " +
  "Otherwise start “fusion-explorer app” again, and open the address that it prints.";
const LOSS_IN_NOTEBOOK = "The connection to the kernel is lost. Once a kernel runs, run this cell again.";

export class App {
  status = new Status();
  changes = new Changes(this.status, () => this.#toolbar.update());
  /** Counts the requests to bring the selected op into view. A graph that sees it rise moves to that op. */
  aims = 0;
  /** @type {Set<string>} The titles of the folds that the user has opened. They stay open when drawn again. */
  openFolds = new Set();
  /** @type {Map<string, Panel>} */
  #panels = new Map();
  #body = h(".body");
  /** @type {Map<string, Promise<any>>} */
  #answers = new Map();
  /** @type {Map<string, { cluster: number, op: number }>} */
  #places = new Map();
  #runEnd = new AbortController();
  #closing = new AbortController();
  #drawn = Promise.resolve();
  #toolbar;
  #finder;
  #tabs;
  #onChange;
  /** In a notebook the browser's history is the notebook's. */
  #history;

  /**
   * @param {import("./connection.js").Backend} backend
   * @param {{ run: Run, state: State, fillsWindow: boolean, onChange?: (state: State) => void }} start
   */
  constructor(backend, { run, state, fillsWindow, onChange }) {
    this.backend = backend;
    this.run = run;
    this.state = state;
    this.fillsWindow = fillsWindow;
    this.#onChange = onChange;
    this.#history = fillsWindow ? new History((view) => this.#returnTo(view), this.#closing.signal) : null;
    /** @type {HTMLElement} */
    this.element = h(fillsWindow ? ".app.window" : ".app", { tabindex: 0 });
    this.#toolbar = new Toolbar(this);
    this.#finder = new Finder(this);
    this.#tabs = new Tabs((tab) => this.set({ tab }), [this.#finder.element, this.#toolbar.headline]);
    put(this.element, this.#toolbar.element, this.#tabs.element, this.status.element, this.#body);
    this.element.addEventListener("click", (event) => this.#holdSaving(event), { capture: true });
    keepFocus(this.element);
    listenToKeys(this.element, fillsWindow, (key) => this.#onKey(key), this.#closing.signal);
    this.showRun(run);
  }

  /** @param {Run} run */
  showRun(run) {
    const isNewModel = run.opening !== this.run.opening;
    const clusterName = this.run.clusters[this.state.cluster]?.name;
    const cluster = isNewModel ? -1 : run.clusters.findIndex(({ name }) => name === clusterName);
    this.run = run;
    this.#runEnd.abort();
    this.#runEnd = new AbortController();
    this.#answers.clear();
    if (isNewModel) this.openFolds.clear();
    this.#places = new Map(
      run.clusters.flatMap(({ ops }, cluster) => ops.map((name, op) => [name, { cluster, op }])),
    );
    for (const panel of this.#panels.values()) panel.runChanged(isNewModel);
    this.#finder.runChanged(isNewModel);
    this.element.dataset.model = run.name;
    this.#toolbar.update();
    this.set({
      ...(cluster < 0 ? { cluster: run.largest, step: 0 } : { cluster }),
      ...(isNewModel && { selected: "", tab: run.tab, options: { page: this.optionsOf("page") } }),
    });
  }

  /** @param {boolean} isLost */
  showLoss(isLost) {
    this.status.showLoss(isLost ? (this.fillsWindow ? LOSS_IN_APP : LOSS_IN_NOTEBOOK) : "");
    if (!isLost) this.showRun(this.run);
  }

  /** @param {Partial<State>} changes */
  set(changes) {
    this.state = { ...this.state, ...changes };
    const panel = this.#panel;
    const asked = this.run.question && question(this.run.question, this);
    if (asked || this.#body.firstChild !== panel.element) {
      for (const other of this.#panels.values()) other.leave();
      put(this.#body, asked || panel.element);
    }
    this.element.toggleAttribute("data-asking", Boolean(asked));
    this.#tabs.show(this.run, this.state.tab);
    this.element.dataset.theme = this.optionsOf("page").theme ?? "";
    this.element.dataset.tab = this.state.tab;
    this.#toolbar.showSource();
    this.#drawn = asked ? Promise.resolve() : panel.update();
    this.#history?.note({ source: this.run.source, settings: this.#settings, state: this.state });
    this.#onChange?.(this.state);
  }

  /** @param {string} panel */
  optionsOf(panel) {
    return this.state.options[panel] ?? {};
  }

  /**
   * Returns the argument for `set` that adds these options to those of a panel.
   * @param {string} panel
   * @param {Options} options
   */
  withOptions(panel, options) {
    return { options: { ...this.state.options, [panel]: { ...this.optionsOf(panel), ...options } } };
  }

  /**
   * The cluster that holds an op, and its number there.
   * @param {string} op
   */
  placeOf(op) {
    return this.#places.get(op);
  }

  /**
   * Select an op. The stepper moves to its cluster.
   * @param {string} op
   * @param {Partial<State>} changes
   */
  select(op, changes = {}) {
    const cluster = this.placeOf(op)?.cluster ?? this.state.cluster;
    this.set({ selected: op, ...(cluster !== this.state.cluster && { cluster, step: -1 }), ...changes });
  }

  /**
   * Select an op and bring it into view, in another panel if this one cannot show it.
   * @param {string} op
   */
  reveal(op) {
    this.aims++;
    this.select(op, this.#panel.canShow(op) ? {} : { tab: this.placeOf(op) ? "steps" : "model" });
  }

  /** @param {string} panel */
  has(panel) {
    return this.run.panels.some(({ name }) => name === panel);
  }

  /** @param {Link} link */
  follow = (link) => {
    const { example, settings, cluster, step, why, frame } = link;
    let { op, panel = this.state.tab, options } = link;
    if (link.opener) return this.#toolbar.opener?.show();
    if (example) return void this.#followInExample(example, { ...link, panel, example: undefined });
    if (why) [panel, options, op] = ["why", { a: why[0], b: why[1] }, why[0]];
    if (cluster !== undefined) panel = "steps";
    if (settings) this.configure(settings);
    if (!this.has(panel)) return op && this.reveal(op);
    const changes = {
      tab: panel,
      ...this.withOptions(panel, { ...options, ...(frame !== undefined && { frame }) }),
      ...(cluster !== undefined && { cluster, step, selected: op ?? "" }),
    };
    this.aims += op ? 1 : 0;
    return op ? this.select(op, changes) : this.set(changes);
  };

  /** @param {Options} settings Any of target, release, limit and flags. */
  configure(settings) {
    return this.changes.add((how) => this.backend.ask("configure", settings, how), Object.keys(settings));
  }

  /**
   * Show a model from the list of models. Resolves to whether that succeeded.
   * @param {string} source
   * @param {Options} [settings] By default, those that the model came with.
   */
  restore(source, settings) {
    return this.changes.add((how) => this.backend.ask("restore", { source, settings }, how));
  }

  /**
   * The name for a saved file. It tells the model, any changed settings, and then what the file shows.
   * @param {string} content
   */
  fileName = (content) => {
    const { name, change } = this.run;
    const settings = change?.settings.join(" ").replace(/\W+/g, " ").trim().slice(0, 60);
    return [name, settings, content].filter(Boolean).join("-");
  };

  /**
   * Ask about the run on show, with a progress bar. Another run cancels the question.
   * @param {string} question
   * @param {object} details
   * @param {AbortController} [controller]
   */
  ask(question, details, controller) {
    const [serial, runEnd] = [this.run.serial, this.#runEnd.signal];
    return this.status.track(
      ({ signal, onProgress }) =>
        this.backend.ask(question, details, {
          signal: AbortSignal.any([signal, runEnd]),
          onProgress,
          serial,
        }),
      controller,
    );
  }

  /**
   * Ask something whose answer holds for as long as the run does.
   * @param {string} question
   * @param {object} details
   */
  recall(question, details) {
    const key = question + JSON.stringify(details);
    const answer = this.#answers.get(key) ?? this.ask(question, details);
    this.#answers.set(key, answer);
    answer.catch(() => this.#answers.get(key) === answer && this.#answers.delete(key));
    return answer;
  }

  close() {
    this.#closing.abort();
    this.#runEnd.abort();
    for (const panel of this.#panels.values()) panel.leave();
  }

  /**
   * @param {string} example
   * @param {Link} link
   */
  async #followInExample(example, link) {
    if (await this.restore(`example:${example}`)) this.follow(link);
  }

  /** @param {import("./history.js").View} view */
  async #returnTo({ source, settings, state }) {
    const isOnShow = source === this.run.source && JSON.stringify(settings) === JSON.stringify(this.#settings);
    if ((isOnShow && !this.changes.isBusy) || (await this.restore(source, settings)))
      this.set({ ...state, options: { ...state.options, page: this.optionsOf("page") } });
  }

  get #settings() {
    const { target, release, flags } = this.run;
    return { target, release, flags };
  }

  get #panel() {
    const entry = this.run.panels.find(({ name }) => name === this.state.tab) ?? this.run.panels[0];
    const panel =
      this.#panels.get(entry.name) ??
      (entry.name === "steps" ? new StepsTab(this) : new PanelTab(this, entry));
    this.#panels.set(entry.name, panel);
    return panel;
  }

  /** @param {string} key */
  #onKey(key) {
    if (key === "/") this.#finder.focus();
    return key === "/" || this.#panel.onKey(key);
  }

  /**
   * A button that saves or copies waits until the page shows all that the user has set, and is pressed then.
   * @param {MouseEvent} event
   */
  async #holdSaving(event) {
    const button = /** @type {Element} */ (event.target).closest(".fx-save");
    if (!button) return;
    const waitsForPanel = this.#body.contains(button);
    const isDrawing = () => waitsForPanel && this.#panel.element.hasAttribute("aria-busy");
    if (!this.changes.isBusy && !isDrawing()) return;
    event.stopPropagation();
    const address = addressOf(this.element, button);
    let isMade = true;
    while (this.changes.isBusy) isMade = await this.changes.last;
    for (let drawn; isDrawing() && drawn !== this.#drawn;) await (drawn = this.#drawn);
    if (isMade && !isDrawing()) elementAt(this.element, address)?.click();
  }
}
