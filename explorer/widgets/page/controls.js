// A panel's inputs, as `control` in views/blocks.py describes them.
import { field, h, put, select } from "./dom.js";

/** @typedef {{ name: string, label: string, value: any, choices: [string, string][], hint: string }} Control */

export class Controls {
  /** @type {HTMLElement} */
  element = h(".controls");
  #shape = "";
  /** @type {HTMLInputElement | null} */
  #typedIn = null;
  #onChange;

  /** @param {(options: import("./app.js").Options) => void} onChange */
  constructor(onChange) {
    this.#onChange = onChange;
  }

  /**
   * Inputs that are already there are kept, and the one that is being typed in keeps its text.
   * @param {Control[]} controls
   */
  show(controls) {
    const shape = JSON.stringify(controls.map((control) => ({ ...control, value: typeof control.value })));
    if (shape !== this.#shape) {
      const fields = controls.map((control) => field(control.label, this.#input(control)));
      put(this.element, fields);
    }
    this.#shape = shape;
    this.element.querySelectorAll("input, select").forEach((element, index) => {
      const [input, { value }] = [/** @type {HTMLInputElement} */ (element), controls[index]];
      if (input.type === "checkbox") input.checked = value;
      else if (input !== this.#typedIn) input.value = value;
    });
  }

  /** @param {Control} control */
  #input({ name, label, value, choices, hint }) {
    const type = typeof value === "boolean" ? "checkbox" : typeof value === "number" ? "number" : "text";
    const shared = {
      "aria-label": label,
      title: hint || null,
      oninput: () => (this.#typedIn = input),
      onblur: () => (this.#typedIn = null),
      onchange: () => {
        this.#typedIn = null;
        this.#onChange({ [name]: type === "checkbox" ? input.checked : input.value });
      },
    };
    /** @type {HTMLInputElement} */
    const input = choices.length
      ? select(choices, value, shared)
      : h("input", { ...shared, type, step: "any", placeholder: hint, spellcheck: "false" });
    return input;
  }
}
