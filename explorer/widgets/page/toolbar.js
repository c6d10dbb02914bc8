// The top of the page: what is open, and under which settings.
import { download, field, h, iconButton, put, select } from "./dom.js";

const PIECE_BYTES = 4 << 20;

export class Toolbar {
  element = h("header.header");
  headline = h("span.headline");
  #app;
  #notes = h(".notes");
  #settings = h(".toolbar");
  #opener = null;
  #inputs = {};
  #typedIn = null;

  constructor(app) {
    this.#app = app;
    // A run that arrives must not overwrite a field while the user is typing in it.
    this.#settings.addEventListener("input", ({ target }) => (this.#typedIn = target));
    for (const type of ["change", "focusout"])
      this.#settings.addEventListener(type, () => (this.#typedIn = null));
  }

  update() {
    const { run, backend } = this.#app;
    if (!this.element.firstChild) this.#build();
    this.headline.textContent = run.headline;
    const remarks = run.remarks.map((remark) => h("p.remark", null, remark));
    put(
      this.#notes,
      run.lesson && h("p.lesson", null, run.lesson),
      remarks.slice(0, 2),
      remarks.length > 2 &&
        h("details", null, h("summary", null, `${remarks.length - 2} more`), remarks.slice(2)),
    );
    if (!backend.isLive) return;
    const { source, target, release, limit, slider, flags } = this.#inputs;
    const own = source.options[0];
    own.textContent = run.name;
    own.hidden = Boolean(run.lesson);
    source.value = run.lesson ? `example:${run.name}` : "";
    slider.max = Math.max(400, run.limit);
    [target.value, release.value, slider.value] = [
      run.target,
      run.release,
      run.limit < 0 ? slider.max : run.limit,
    ];
    for (const [input, value] of [
      [limit, run.limit],
      [flags, run.flags],
    ])
      if (input !== this.#typedIn) input.value = value;
  }

  #build() {
    const { run, backend, fillsWindow } = this.#app;
    const fixed = `${run.target} · MindSpore ${run.release} · ${run.flags || "default flags"}`;
    put(
      this.#settings,
      fillsWindow && h("span.brand", null, "Fusion Explorer"),
      backend.isLive ? this.#controls() : [h("b", null, run.name), h("span.fixed", null, fixed)],
      fillsWindow && iconButton("theme", "Switch between light and dark", () => this.#switchTheme()),
    );
    put(this.element, this.#settings, this.#opener, this.#notes);
  }

  #controls() {
    const app = this.#app;
    const set =
      (name, read = String) =>
      ({ target }) =>
        app.change("configure", { [name]: read(target.value) });
    const choices = (values) => values.map((value) => [value, value]);
    const asLimit = (text) => (text === "" ? null : Number(text));
    const examples = [...Map.groupBy(app.run.examples, ([group]) => group)].map(([label, members]) =>
      h(
        "optgroup",
        { label },
        members.map(([, name, lesson, path]) => h("option", { value: path, title: lesson }, name)),
      ),
    );
    const inputs = (this.#inputs = {
      source: h(
        "select.source",
        { "aria-label": "example", onchange: ({ target }) => this.#open(target.value) },
        h("option", { value: "", disabled: true }),
        examples,
      ),
      target: select(choices(app.run.targets), "", { "aria-label": "target", onchange: set("target") }),
      release: select(choices(app.run.releases), "", { "aria-label": "release", onchange: set("release") }),
      limit: h("input.limit", {
        type: "number",
        "aria-label": "limit",
        title: "composite_op_limit_size",
        onchange: set("limit", asLimit),
      }),
      slider: h("input.limit-slider", {
        type: "range",
        min: 1,
        "aria-label": "limit slider",
        onchange: set("limit", asLimit),
        oninput: ({ target }) => (inputs.limit.value = target.value),
      }),
      flags: h("input.flags", {
        "aria-label": "flags",
        placeholder: "--flag=value …",
        spellcheck: "false",
        onchange: set("flags"),
      }),
    });
    this.#opener = this.#buildOpener();
    return [
      inputs.source,
      h("button", { onclick: () => (this.#opener.hidden = !this.#opener.hidden) }, "Open…"),
      field("target", inputs.target),
      field("release", inputs.release),
      field("limit", inputs.limit, inputs.slider),
      field("flags", inputs.flags),
      h(
        "button",
        { title: "Save this run as one HTML file", onclick: () => app.guard(this.#saveReport()) },
        "Report",
      ),
    ];
  }

  #buildOpener() {
    const path = h("input.path", {
      "aria-label": "path",
      placeholder: "a run's folder, an .ir dump, a debug log or a kernel's JSON",
      spellcheck: "false",
      onkeydown: (event) => event.key === "Enter" && this.#open(path.value),
    });
    const picker = (label, kind) => {
      const input = h("input", {
        type: "file",
        hidden: true,
        [kind]: true,
        onchange: () => {
          this.#upload([...input.files]);
          input.value = "";
        },
      });
      return [h("button", { onclick: () => input.click() }, label), input];
    };
    return h(
      ".toolbar.opener",
      { hidden: true },
      field("path", path),
      h("button.primary", { onclick: () => this.#open(path.value) }, "Load"),
      h("span.muted", null, "or"),
      picker("Upload files", "multiple"),
      picker("Upload a folder", "webkitdirectory"),
      h("span.muted", null, "or drop files on the page"),
    );
  }

  acceptDrops(element) {
    if (!this.#app.backend.isLive) return;
    for (const type of ["dragover", "drop"]) {
      element.addEventListener(type, (event) => {
        if (!event.dataTransfer.types.includes("Files")) return;
        event.preventDefault();
        event.stopPropagation();
        if (type === "drop") this.#upload([...event.dataTransfer.files]);
      });
    }
  }

  async #open(path) {
    if (path.trim()) await this.#closingOpener(() => this.#app.change("open", { path }));
  }

  async #upload(files) {
    const { backend, status } = this.#app;
    const total = files.reduce((sum, file) => sum + file.size, 1);
    const send = async ({ signal, onProgress }) => {
      let sent = 0;
      await backend.ask("upload-begin", {}, { signal });
      for (const file of files) {
        for (let start = 0; start === 0 || start < file.size; start += PIECE_BYTES) {
          const piece = await file.slice(start, start + PIECE_BYTES).arrayBuffer();
          signal.throwIfAborted();
          await backend.ask(
            "upload",
            { name: file.webkitRelativePath || file.name },
            { signal, buffers: [piece] },
          );
          onProgress(`Uploading ${file.name}`, (sent += piece.byteLength) / total);
        }
      }
      await backend.ask("upload-end", {}, { signal, onProgress });
    };
    if (files.length) await this.#closingOpener(() => this.#app.guard(status.track(send)));
  }

  /** The opener stays after an error, so that the path can be corrected. */
  async #closingOpener(open) {
    const before = this.#app.run.opening;
    await open();
    if (this.#app.run.opening !== before) this.#opener.hidden = true;
  }

  async #saveReport() {
    download(`${this.#app.run.name}-report.html`, await this.#app.ask("report", {}), "text/html");
  }

  #switchTheme() {
    const { element } = this.#app;
    const isDark =
      (element.dataset.theme ?? (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "")) ===
      "dark";
    element.dataset.theme = isDark ? "light" : "dark";
  }
}
