// The page inside Jupyter: questions go to the kernel, and the position is kept in the widget's traits.
import { App } from "./app.js";

const SHARED = ["cluster", "step", "selected", "tab", "predict"];
const shifted = (key, value, by) => (key === "cluster" ? value + by : value); // the trait counts clusters from 1

class KernelBackend {
  isLive = true;
  #model;
  #pending = new Map();
  #prefix = Math.random().toString(36).slice(2); // several views of one widget hear each other's replies
  #count = 0;

  constructor(model) {
    this.#model = model;
    model.on("msg:custom", this.#receive);
  }

  ask(question, details, { onProgress, signal, buffers } = {}) {
    const id = `${this.#prefix}-${this.#count++}`;
    return new Promise((resolve, reject) => {
      this.#pending.set(id, { resolve, reject, onProgress });
      signal?.addEventListener("abort", () => {
        if (this.#pending.delete(id)) this.#model.send({ id, cancel: true });
        reject(signal.reason);
      });
      this.#model.send({ id, question, details }, undefined, buffers);
    });
  }

  close() {
    this.#model.off("msg:custom", this.#receive);
  }

  #receive = (message) => {
    const request = this.#pending.get(message.id);
    if (!request) return;
    if (message.progress) return request.onProgress?.(...message.progress);
    this.#pending.delete(message.id);
    if ("error" in message) request.reject(new Error(message.error));
    else request.resolve(message.result);
  };
}

function render({ model, el }) {
  const backend = new KernelBackend(model);
  let saving;
  let isSaving = false;
  const save = () => {
    isSaving = true;
    for (const key of SHARED) model.set(key, shifted(key, app.state[key], 1));
    model.save_changes();
    isSaving = false;
  };
  const app = new App(backend, {
    run: model.get("_run"),
    state: Object.fromEntries(SHARED.map((key) => [key, shifted(key, model.get(key), -1)])),
    fillsWindow: model.get("_fills_window"),
    onChange() {
      clearTimeout(saving);
      saving = setTimeout(save, 120);
    },
  });
  model.on("change:_run", () => app.showRun(model.get("_run")));
  for (const key of SHARED)
    model.on(`change:${key}`, () => isSaving || app.set({ [key]: shifted(key, model.get(key), -1) }));
  el.append(app.element);
  return () => {
    clearTimeout(saving);
    app.close();
    backend.close();
  };
}

export default { render };
