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
  const shared = () => Object.fromEntries(SHARED.map((key) => [key, shifted(key, model.get(key), -1)]));
  let isSaving = false;
  const app = new App(backend, {
    run: model.get("_run"),
    state: shared(),
    fillsWindow: model.get("_fills_window"),
    // At once: sent late, it would undo what Python has set since. The model itself merges bursts.
    onChange(state) {
      isSaving = true;
      for (const key of SHARED) model.set(key, shifted(key, state[key], 1));
      model.save_changes();
      isSaving = false;
    },
  });
  // Another view may hear of a new run first; its position means nothing in the run still shown here.
  const follow = () => !isSaving && app.run === model.get("_run") && app.set(shared());
  model.on("change:_run", () => app.showRun(model.get("_run")));
  for (const key of SHARED) model.on(`change:${key}`, follow);
  el.append(app.element);
  return () => {
    app.close();
    backend.close();
  };
}

export default { render };
