// Opening a model: by its path, or from files and folders that are picked or dropped.
import { field, h } from "./dom.js";

/** @typedef {{ name: string, file: File }} Upload The name may hold folders. */

const PIECE_BYTES = 4 << 20; // a websocket message is limited in size

export class Opener {
  #app;
  /** @type {HTMLInputElement} */
  #path = h("input.path", {
    "aria-label": "path",
    placeholder: "a run's folder or archive, a dump, a debug log or a kernel's JSON",
    spellcheck: "false",
    onkeydown: (/** @type {KeyboardEvent} */ { key }) => key === "Enter" && this.open(this.#path.value),
  });
  element = h(
    ".toolbar.opener",
    { hidden: true },
    field("path", this.#path),
    h("button.primary", { onclick: () => this.open(this.#path.value) }, "Load"),
    h("span.muted", null, "or"),
    this.#picker("Upload files", "multiple"),
    this.#picker("Upload a folder", "webkitdirectory"),
    h("span.muted", null, "or drop them on the page"),
  );

  /** @param {import("./app.js").App} app */
  constructor(app) {
    this.#app = app;
    for (const type of /** @type {const} */ (["dragover", "drop"]))
      app.element.addEventListener(type, (event) => this.#onDrag(event));
  }

  toggle() {
    if (this.element.hidden) this.show();
    else this.element.hidden = true;
  }

  show() {
    this.element.hidden = false;
    this.#path.focus();
  }

  /** @param {string} path */
  open(path) {
    if (path.trim()) this.#change((how) => this.#app.backend.ask("open", { path }, how));
  }

  /**
   * The row stays after an error, so that the path can be corrected.
   * @param {import("./status.js").Work} work
   */
  async #change(work) {
    if (await this.#app.changes.add(work)) this.element.hidden = true;
  }

  /**
   * @param {string} label
   * @param {"multiple" | "webkitdirectory"} kind
   */
  #picker(label, kind) {
    /** @type {HTMLInputElement} */
    const input = h("input", { type: "file", hidden: true, [kind]: true });
    input.addEventListener("change", () => {
      const files = [...(input.files ?? [])].map((file) => ({
        name: file.webkitRelativePath || file.name,
        file,
      }));
      if (files.length) this.#upload(async () => files);
      input.value = "";
    });
    return [h("button", { onclick: () => input.click() }, label), input];
  }

  /** @param {DragEvent} event */
  #onDrag(event) {
    if (!event.dataTransfer?.types.includes("Files")) return;
    event.preventDefault();
    event.stopPropagation();
    if (event.type !== "drop") return;
    const entries = [...event.dataTransfer.items].flatMap((item) => item.webkitGetAsEntry() ?? []);
    this.#upload(() => filesUnder(entries));
  }

  /** @param {() => Promise<Upload[]>} list */
  #upload(list) {
    const { backend } = this.#app;
    this.#change(async ({ signal, onProgress }) => {
      const files = await list();
      const total = files.reduce((sum, { file }) => sum + file.size, 1);
      const upload = await backend.ask("upload-begin", {}, { signal });
      let sent = 0;
      for (const { name, file } of files) {
        for (let start = 0; start === 0 || start < file.size; start += PIECE_BYTES) {
          const piece = await file.slice(start, start + PIECE_BYTES).arrayBuffer();
          await backend.ask(
            "upload",
            { upload, name, modified: file.lastModified },
            { signal, buffers: [piece] },
          );
          onProgress(`Uploading ${file.name}`, (sent += piece.byteLength) / total);
        }
      }
      await backend.ask("upload-end", { upload }, { signal, onProgress });
    });
  }
}

/** @param {FileSystemEntry[]} entries It grows by what its folders hold. */
async function filesUnder(entries) {
  /** @type {Upload[]} */
  const files = [];
  for (const entry of entries) {
    if (entry.isFile) {
      const file = await new Promise((...ends) => /** @type {FileSystemFileEntry} */ (entry).file(...ends));
      files.push({ name: entry.fullPath.slice(1), file });
      continue;
    }
    const reader = /** @type {FileSystemDirectoryEntry} */ (entry).createReader();
    for (let some; (some = await new Promise((...ends) => reader.readEntries(...ends))).length;)
      entries.push(...some);
  }
  return files;
}
