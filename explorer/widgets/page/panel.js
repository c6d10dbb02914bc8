// Any tab but the stepper: controls and blocks from Python, beside a graph, and stepped through if it has frames.
import { markEntry, showBlocks } from "./blocks.js";
import { field, h, put, reveal, select } from "./dom.js";
import { GraphPane } from "./graph.js";
import { Player } from "./player.js";
import { unfinished } from "./status.js";

export class PanelTab {
  #app;
  #name;
  #earlier;
  #options = {};
  #asked = null;
  #request = null;
  #view = null;
  #graph;
  #left = h(".left");
  #controls = h(".controls");
  #phases = h(".chips");
  #player = new Player((frame) => this.#change({ frame }));
  #blocks = h(".scroll.blocks");
  #host = { follow: (link) => this.#follow(link), fetchLater: (options) => this.#fetchLater(options) };

  /** A panel that works on the result of another, `earlier`, is asked with that one's options too. */
  constructor(app, name, earlier) {
    [this.#app, this.#name, this.#earlier] = [app, name, earlier];
    this.#graph = new GraphPane(app, { onPick: (op, group, how) => this.#pick(op, group, how) });
    this.#player.element.hidden = true;
    this.element = h(
      ".columns",
      { "data-panel": name },
      this.#left,
      h(".side", null, this.#controls, this.#player.element, this.#phases, this.#blocks),
    );
  }

  setOptions(options) {
    Object.assign(this.#options, options);
  }

  runChanged(isNewModel) {
    this.#asked = null;
    if (!isNewModel) return;
    this.#options = {};
    put(this.#controls).shape = null;
    this.#clear();
  }

  #clear(notice) {
    this.#view = null;
    this.#showFrames(null);
    put(this.#left);
    put(this.#blocks, notice);
  }

  leave() {
    this.#player.pause();
    if (this.#request) this.#asked = null;
    this.#request?.abort();
  }

  onKey(key) {
    if (key === "f") this.#graph.fit();
    return key === "f" || Boolean(this.#view?.frames && this.#player.onKey(key));
  }

  async update() {
    const { backend, state } = this.#app;
    const options = backend.isLive
      ? { ...this.#earlier?.#options, frame: null, ...this.#options, cluster: state.cluster }
      : {};
    if (this.#asked !== JSON.stringify(options)) {
      this.#asked = JSON.stringify(options);
      await this.#load(options);
    }
    this.#graph.select(state.selected);
    markEntry(this.#blocks, state.selected);
  }

  async #load(options) {
    this.#request?.abort();
    const request = (this.#request = new AbortController());
    this.element.setAttribute("aria-busy", "true");
    try {
      const view = await this.#app.ask("panel", { name: this.#name, options }, request);
      const scene = view.scene && (await this.#app.recall("scene", { kind: view.scene }));
      request.signal.throwIfAborted();
      this.#app.status.clear();
      this.#show((this.#view = view), scene);
    } catch (error) {
      const retry = () => {
        this.#asked = null;
        this.#app.set({});
      };
      // What is on show answers another question, perhaps of another run.
      if (this.#request === request && this.element.isConnected) this.#clear(unfinished(error, retry));
      throw error;
    } finally {
      if (this.#request === request) {
        this.#request = null;
        this.element.removeAttribute("aria-busy");
      }
    }
  }

  #show(view, scene) {
    this.#showControls(view.controls);
    this.#showFrames(view.frames);
    put(this.#blocks, showBlocks(view.blocks, this.#host));
    const current = this.#blocks.querySelector("[aria-current]");
    if (current && !view.frames) reveal(this.#blocks, current);
    this.element.classList.toggle("fx-single", !scene && !view.aside.length);
    if (!scene) return put(this.#left, h(".scroll.blocks", null, showBlocks(view.aside, this.#host)));
    if (!this.#left.contains(this.#graph.element)) put(this.#left, this.#graph.element);
    this.#graph.show(scene);
    this.#graph.paint(view);
  }

  /** Controls that are already there are kept, so that the one being typed in keeps the focus. */
  #showControls(controls) {
    const shape = JSON.stringify(controls.map(({ value, ...rest }) => rest));
    if (this.#controls.shape !== shape)
      put(
        this.#controls,
        controls.map((control) => this.#control(control)),
      );
    this.#controls.shape = shape;
    this.#controls.querySelectorAll("input, select").forEach((input, index) => {
      const { name, value } = controls[index];
      const isBeingTyped =
        input === document.activeElement && input.value !== String(this.#options[name] ?? "");
      if (input.type === "checkbox") input.checked = value;
      else if (!isBeingTyped || input.tagName === "SELECT") input.value = value;
    });
  }

  #control({ name, label, value, choices, hint }) {
    const type = { boolean: "checkbox", number: "number" }[typeof value] ?? "text";
    const onchange = ({ target }) =>
      this.#change({ [name]: type === "checkbox" ? target.checked : target.value });
    const shared = { "aria-label": label, title: hint || null, onchange };
    return field(
      label,
      choices.length
        ? select(choices, value, shared)
        : h("input", { ...shared, type, step: "any", placeholder: hint, spellcheck: "false" }),
    );
  }

  #showFrames(frames) {
    this.#player.element.hidden = !frames;
    const phase = frames?.phases.findLast(([, first]) => first <= frames.current);
    put(
      this.#phases,
      frames?.phases.map((each) =>
        h(
          "button.chip",
          { "aria-current": each === phase && "step", onclick: () => this.#change({ frame: each[1] }) },
          each[0],
        ),
      ),
    );
    if (!frames) return;
    this.#player.show([...Array(frames.count).keys()], frames.current, frames.label);
  }

  #change(options) {
    // The last frame stays the last when a control changes their number.
    if (options.frame === this.#view?.frames?.count - 1) options.frame = Number.MAX_SAFE_INTEGER;
    this.setOptions(options);
    this.#app.set({});
  }

  #follow(link) {
    this.setOptions({ ...link.options, ...(link.frame != null && { frame: link.frame }) });
    this.#app.follow(link);
  }

  #pick(op, group, { isFound } = {}) {
    if (op && !isFound && group?.link) return this.#follow(group.link);
    if (op && !isFound) this.setOptions(this.#picked(op));
    this.#app.set({ selected: op });
  }

  /** A click fills the first empty one of the panel's `picks`; when all are full, it starts again. */
  #picked(op) {
    const names = this.#view?.picks ?? [];
    const empty = names.find((name) => !this.#options[name]);
    return empty ? { [empty]: op } : Object.fromEntries(names.map((name, index) => [name, index ? "" : op]));
  }

  async #fetchLater(extra) {
    const request = new AbortController();
    await Promise.resolve(); // the request that brought this block ends first
    this.#request ??= request;
    const options = { ...JSON.parse(this.#asked), ...extra };
    const view = await this.#app.guard(this.#app.ask("panel", { name: this.#name, options }, request));
    if (this.#request === request) this.#request = null;
    return view?.blocks;
  }
}
