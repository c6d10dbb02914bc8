// Predict mode: the reader says which neighbours will merge before the verdicts are shown.
import { h } from "./dom.js";

export class Quiz {
  #results = new Map();
  #onAnswer;

  constructor(onAnswer) {
    this.#onAnswer = onAnswer;
  }

  reset() {
    this.#results.clear();
  }

  isOpen(position, account) {
    return account.outcomes.length > 0 && !this.#results.has(position);
  }

  question(position, visited, { label, op_class, outcomes }) {
    const options = [...new Map(outcomes.map((outcome) => [outcome.area, outcome])).values()].sort(
      (a, b) => a.area - b.area,
    );
    const boxes = options.map(({ area }) => h("input", { type: "checkbox", value: area }));
    const check = () => {
      const taken = new Set(outcomes.filter(({ status }) => status === "taken").map(({ area }) => area));
      this.#results.set(
        position,
        boxes.every((box) => box.checked === taken.has(Number(box.value))),
      );
      this.#onAnswer();
    };
    return [
      h(
        "p.text.lead",
        null,
        `The pattern visits area ${visited} (${label}), which is ${op_class}. Tick the neighbours that will merge with it, if any.`,
      ),
      h(
        ".options",
        null,
        options.map((option, index) =>
          h(
            "label.option",
            null,
            boxes[index],
            `${option.side} ${option.area} (${option.label}), ${option.op_class}`,
          ),
        ),
        h("button.primary", { onclick: check }, "Check"),
      ),
    ];
  }

  feedback(position) {
    if (!this.#results.has(position)) return null;
    const right = [...this.#results.values()].filter(Boolean).length;
    const [tone, word] = this.#results.get(position)
      ? ["good", "✓ Right."]
      : ["bad", "✕ Not quite: see the reasons below."];
    return h(`p.text.${tone}`, null, `${word} ${right} of ${this.#results.size} so far.`);
  }
}
