// The frame of the page: the tabs, the state that all panels share, and what a click on a link does.
import { h, put, tabRow } from "./dom.js";
import { PanelTab } from "./panel.js";
import { Status } from "./status.js";
import { StepsTab } from "./steps.js";
import { Toolbar } from "./toolbar.js";

export class App {
  status = new Status();
  #tabs = new Map();
  #tabRow = h("nav.tabs", { role: "tablist" });
  #body = h(".body");
  #answers = new Map();
  #places;
  #toolbar;
  #onChange;

  /** state holds cluster (from 0), step (from 1; -1 is the result, 0 the first shown), selected, tab, predict. */
  constructor(backend, { run, state, fillsWindow, onChange }) {
    Object.assign(this, { backend, state, fillsWindow });
    this.#onChange = onChange;
    this.#toolbar = new Toolbar(this);
    this.element = h(
      fillsWindow ? ".app.window" : ".app",
      { tabindex: 0, "data-lm-suppress-shortcuts": "true", onkeydown: (event) => this.#onKey(event) },
      this.#toolbar.element,
      this.#tabRow,
      this.status.element,
      this.#body,
    );
    this.#toolbar.acceptDrops(this.element);
    this.showRun(run);
  }

  showRun(run) {
    const previous = this.run;
    this.run = run;
    this.#answers.clear();
    this.#places = new Map(
      run.clusters.flatMap(({ ops }, cluster) => ops.map((name, op) => [name, { cluster, op }])),
    );
    const isNewModel = previous && previous.opening !== run.opening;
    if (isNewModel) Object.assign(this.state, { cluster: run.largest, step: 0, selected: "", tab: run.tab });
    else if (previous) this.#keepPlace(previous);
    for (const tab of this.#tabs.values()) tab.runChanged(isNewModel);
    this.element.dataset.model = run.name;
    this.status.clear();
    this.#toolbar.update();
    this.set({});
  }

  #keepPlace(previous) {
    const name = previous.clusters[this.state.cluster]?.name;
    const cluster = this.run.clusters.findIndex((each) => each.name === name);
    if (cluster >= 0) this.state.cluster = cluster;
    else Object.assign(this.state, { cluster: this.run.largest, step: 0, selected: "" });
  }

  /** The cluster that holds an op, and its number there. */
  placeOf(name) {
    return this.#places.get(name);
  }

  set(changes) {
    Object.assign(this.state, changes);
    const tabs = this.run.panels.map(({ name, title }) => [name, title]);
    if (!tabs.some(([name]) => name === this.state.tab)) this.state.tab = "steps";
    const tab = this.#tab(this.state.tab);
    if (this.#body.firstChild !== tab.element) {
      const hadFocus = this.element.contains(document.activeElement);
      for (const other of this.#tabs.values()) other.leave();
      put(
        this.#tabRow,
        tabRow(tabs, this.state.tab, (name) => this.set({ tab: name })),
        this.#toolbar.headline,
      );
      put(this.#body, tab.element);
      if (hadFocus) this.element.focus({ preventScroll: true });
    }
    this.guard(tab.update());
    this.#onChange?.(this.state);
  }

  #tab(name) {
    const { buildsOn } = this.run.panels.find((panel) => panel.name === name);
    const earlier = buildsOn && this.#tab(buildsOn);
    if (!this.#tabs.has(name))
      this.#tabs.set(name, name === "steps" ? new StepsTab(this) : new PanelTab(this, name, earlier));
    return this.#tabs.get(name);
  }

  /** Links are described in views/blocks.py. */
  follow = (link) => {
    if (link.settings) return this.change("configure", link.settings);
    const changes = link.op ? { selected: link.op } : {};
    if (link.cluster != null) {
      Object.assign(changes, { tab: "steps", cluster: link.cluster, step: link.step });
    }
    if (link.why && this.backend.isLive) {
      this.#tab("why").setOptions({ a: link.why[0], b: link.why[1] });
      changes.tab = "why";
    }
    this.set(changes);
  };

  /** Ask with a progress bar. */
  ask(question, details, controller) {
    return this.status.track((options) => this.backend.ask(question, details, options), controller);
  }

  /** Ask something whose answer holds for as long as the run does. */
  recall(question, details) {
    const key = question + JSON.stringify(details);
    if (!this.#answers.has(key)) {
      const answer = this.ask(question, details);
      this.#answers.set(key, answer);
      answer.catch(() => this.#answers.get(key) === answer && this.#answers.delete(key));
    }
    return this.#answers.get(key);
  }

  /** Ask for another model or other settings. If that fails, the controls go back to the run on show. */
  async change(question, details) {
    await this.guard(this.ask(question, details));
    this.#toolbar.update();
  }

  /** Show a promise's failure, unless the work was cancelled or belongs to a run that has gone. */
  async guard(promise) {
    const run = this.run;
    try {
      return await promise;
    } catch (error) {
      if (error.name !== "AbortError" && run === this.run) this.status.fail(error);
    }
  }

  #onKey(event) {
    if (event.key === "Enter" && event.target.matches("input")) {
      // Inside JupyterLab, Enter alone does not commit a field.
      event.target.blur();
      event.target.focus();
    }
    if (
      event.target.matches("input:not([type=range], [type=checkbox]), select") ||
      event.ctrlKey ||
      event.metaKey
    )
      return;
    if (event.key === " " && event.target.matches("button, input, summary")) return;
    if (this.#tab(this.state.tab).onKey(event.key)) {
      event.preventDefault();
      event.stopPropagation();
    }
  }

  close() {
    for (const tab of this.#tabs.values()) tab.leave();
  }
}
