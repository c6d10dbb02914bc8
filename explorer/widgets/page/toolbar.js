// The top of the page: what is open, and under which settings.
import { changeBar } from "./changed.js";
import { counted, download, field, h, iconButton, put, select } from "./dom.js";
import { message } from "./message.js";
import { Opener } from "./opener.js";

/** @typedef {{ target: HTMLInputElement }} Edit */

const REMARKS_SHOWN = 2;

export class Toolbar {
  headline = h("span.headline");
  #app;
  #notes = h(".notes");
  #change = h("div");
  #ownModels = h("optgroup", { label: "Your models" });
  /** @type {Record<string, any> | null} A report has none. */
  #inputs = null;
  /** @type {EventTarget | null} A run that arrives must not overwrite the field that is being typed in. */
  #typedIn = null;

  /** @param {import("./app.js").App} app */
  constructor(app) {
    this.#app = app;
    const { run, fillsWindow } = app;
    const opener = (this.opener = app.backend.isLive ? new Opener(app) : null);
    const home = { title: "Go to the first screen", onclick: () => app.set({ tab: "welcome" }) };
    const fixed = `${run.target} · MindSpore ${run.release} · ${run.flags || "default flags"}`;
    const settings = h(
      ".toolbar",
      {
        oninput: (/** @type {Event} */ { target }) => (this.#typedIn = target),
        onchange: () => (this.#typedIn = null),
        onfocusout: () => (this.#typedIn = null),
      },
      fillsWindow && h(opener ? "button.brand" : "span.brand", opener && home, "Fusion Explorer"),
      opener ? this.#controls(opener) : [h("b", null, run.name), h("span.fixed", null, fixed)],
      fillsWindow && iconButton("theme", "Switch between light and dark", () => this.#switchTheme()),
    );
    this.element = h("header.header", null, settings, opener?.element, this.#notes, this.#change);
  }

  update() {
    const { run, changes } = this.#app;
    this.headline.textContent = run.headline;
    const remarks = run.remarks.map((remark) => message(remark));
    const more = remarks.splice(REMARKS_SHOWN);
    put(
      this.#notes,
      h("p.lesson", null, run.lesson),
      remarks,
      more.length > 0 && h("details", null, h("summary", null, counted(more.length, "more note")), more),
    );
    put(this.#change, run.change && changeBar(run.change, () => this.#app.restore(run.source)));
    if (!this.#inputs || changes.isBusy) return; // the controls show what is on its way
    const { slider } = this.#inputs;
    const own = run.ownModels.map(([value, name]) => h("option", { value }, name));
    put(this.#ownModels, own).hidden = !own.length;
    slider.max = Math.max(400, run.limit);
    const { target, release, limit, flags } = run;
    const values = { target, release, limit, flags, slider: limit < 0 ? slider.max : limit };
    for (const [name, value] of Object.entries(values))
      if (this.#inputs[name] !== this.#typedIn) this.#inputs[name].value = value;
    for (const [name, value] of Object.entries({ target, release, limit, flags }))
      this.#inputs[name].classList.toggle("fx-differs", (run.change?.was[name] ?? value) !== value);
    this.showSource();
  }

  /** The list of models names the one on show. On the first screen there is none. */
  showSource() {
    const { run, state, changes } = this.#app;
    if (this.#inputs && !changes.isBusy) this.#inputs.source.value = state.tab === "welcome" ? "" : run.source;
  }

  /** @param {string} source */
  #choose(source) {
    const app = this.#app;
    const isOnShow = source === app.run.source && !app.changes.isBusy;
    if (isOnShow) app.set({ tab: app.run.tab });
    else app.restore(source);
  }

  /** @param {Opener} opener */
  #controls(opener) {
    const app = this.#app;
    const setLimit = (/** @type {Edit} */ { target }) =>
      app.configure({ limit: target.value === "" ? null : Number(target.value) });
    const setting = (/** @type {string} */ name) => ({
      "aria-label": name,
      onchange: (/** @type {Edit} */ { target }) => app.configure({ [name]: target.value }),
    });
    const choices = (/** @type {string[]} */ values) => values.map((value) => [value, value]);
    const examples = [...Map.groupBy(app.run.examples, ([group]) => group)].map(([label, members]) =>
      h(
        "optgroup",
        { label },
        members.map(([, name, title, value]) => h("option", { value, title }, name)),
      ),
    );
    const limit = h("input.limit", {
      type: "number",
      "aria-label": "limit",
      title: "composite_op_limit_size",
      onchange: setLimit,
    });
    const inputs = (this.#inputs = {
      source: h(
        "select.source",
        { "aria-label": "example", onchange: (/** @type {Edit} */ { target }) => this.#choose(target.value) },
        h("option", { value: "", disabled: true, hidden: true }, "Choose a model…"),
        this.#ownModels,
        examples,
      ),
      target: select(choices(app.run.targets), "", setting("target")),
      release: select(choices(app.run.releases), "", setting("release")),
      limit,
      slider: h("input.limit-slider", {
        type: "range",
        min: 1,
        tabindex: -1, // the field beside it serves the keyboard
        "aria-label": "limit slider",
        onchange: setLimit,
        oninput: (/** @type {Edit} */ { target }) => (limit.value = target.value),
      }),
      flags: h("input.flags", { ...setting("flags"), placeholder: "--flag=value …", spellcheck: "false" }),
    });
    return [
      inputs.source,
      h("button", { onclick: () => opener.toggle() }, "Open…"),
      h(
        ".settings",
        null,
        field("target", inputs.target),
        field("release", inputs.release),
        field("limit", limit, inputs.slider),
        field("flags", inputs.flags),
        h(
          "button.save",
          { title: "Save this run as one HTML file", onclick: () => this.#saveReport() },
          "Report",
        ),
      ),
    ];
  }

  async #saveReport() {
    const app = this.#app;
    try {
      download(app.fileName("report.html"), await app.ask("report", {}), "text/html");
    } catch (error) {
      app.status.fail(error);
    }
  }

  #switchTheme() {
    const app = this.#app;
    const theme = app.optionsOf("page").theme;
    const isDark = theme ? theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    app.set(app.withOptions("page", { theme: isDark ? "light" : "dark" }));
  }
}
