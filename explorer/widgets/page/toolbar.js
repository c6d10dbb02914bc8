// The top of the page: what is open, and under which settings.
import { download, field, h, iconButton, put, select } from "./dom.js";
import { Opener } from "./opener.js";

/** @typedef {{ target: HTMLInputElement }} Edit */

const REMARKS_SHOWN = 2;

export class Toolbar {
  headline = h("span.headline");
  #app;
  #notes = h(".notes");
  /** @type {Record<string, any> | null} A report has none. */
  #inputs = null;
  /** @type {EventTarget | null} A run that arrives must not overwrite the field that is being typed in. */
  #typedIn = null;

  /** @param {import("./app.js").App} app */
  constructor(app) {
    this.#app = app;
    const { run, fillsWindow } = app;
    const opener = app.backend.isLive ? new Opener(app) : null;
    const fixed = `${run.target} · MindSpore ${run.release} · ${run.flags || "default flags"}`;
    const settings = h(
      ".toolbar",
      {
        oninput: (/** @type {Event} */ { target }) => (this.#typedIn = target),
        onchange: () => (this.#typedIn = null),
        onfocusout: () => (this.#typedIn = null),
      },
      fillsWindow && h("span.brand", null, "Fusion Explorer"),
      opener ? this.#controls(opener) : [h("b", null, run.name), h("span.fixed", null, fixed)],
      fillsWindow && iconButton("theme", "Switch between light and dark", () => this.#switchTheme()),
    );
    this.element = h("header.header", null, settings, opener?.element, this.#notes);
  }

  update() {
    const { run, changes } = this.#app;
    this.headline.textContent = run.headline;
    const remarks = run.remarks.map((remark) => h("p.remark", null, remark));
    const more = remarks.splice(REMARKS_SHOWN);
    put(
      this.#notes,
      run.lesson && h("p.lesson", null, run.lesson),
      remarks,
      more.length > 0 && h("details", null, h("summary", null, `${more.length} more`), more),
    );
    if (!this.#inputs || changes.isBusy) return; // the controls show what is on its way
    const { source, slider } = this.#inputs;
    Object.assign(source.options[0], { textContent: run.name, hidden: Boolean(run.lesson) });
    slider.max = Math.max(400, run.limit);
    const { target, release, limit, flags } = run;
    const values = { target, release, limit, flags, slider: limit < 0 ? slider.max : limit };
    for (const [name, value] of Object.entries(values))
      if (this.#inputs[name] !== this.#typedIn) this.#inputs[name].value = value;
    source.value = run.lesson ? `example:${run.name}` : "";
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
        { "aria-label": "example", onchange: (/** @type {Edit} */ { target }) => opener.open(target.value) },
        h("option", { value: "", disabled: true }),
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
      field("target", inputs.target),
      field("release", inputs.release),
      field("limit", limit, inputs.slider),
      field("flags", inputs.flags),
      h(
        "button.save",
        { title: "Save this run as one HTML file", onclick: () => this.#saveReport() },
        "Report",
      ),
    ];
  }

  async #saveReport() {
    const app = this.#app;
    try {
      download(`${app.run.name}-report.html`, await app.ask("report", {}), "text/html");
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
