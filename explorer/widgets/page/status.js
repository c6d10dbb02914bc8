// The strip that shows work in progress, and errors.
import { h, iconButton, put } from "./dom.js";

const QUIET_MILLISECONDS = 250;

/** What stands in for content that could not be made. */
export function unfinished(error, retry) {
  const cause =
    error.name === "AbortError" ? "Cancelled." : "There is nothing to show: see the message above.";
  return h("p.text.muted", null, `${cause} `, h("button.action", { onclick: retry }, "Try again"));
}

export class Status {
  element = h(".status");
  #error = h(".error", { role: "alert", hidden: true });

  constructor() {
    this.element.append(this.#error);
  }

  fail(error) {
    put(
      this.#error,
      h("span", null, error.message),
      iconButton("close", "Dismiss", () => this.clear()),
    );
    this.#error.hidden = false;
  }

  clear() {
    this.#error.hidden = true;
  }

  /** Run work({signal, onProgress}). If it takes a while, show its progress and a way to cancel it. */
  async track(work, controller = new AbortController()) {
    const [label, bar] = [h("span", null, "Working"), h("progress")];
    const row = h(
      ".working",
      { role: "status" },
      label,
      bar,
      h("button", { onclick: () => controller.abort() }, "Cancel"),
    );
    const timer = setTimeout(() => this.element.append(row), QUIET_MILLISECONDS);
    const onProgress = (activity, fraction) => {
      label.textContent = activity;
      if (fraction == null) bar.removeAttribute("value");
      else bar.value = fraction;
    };
    try {
      return await work({ signal: controller.signal, onProgress });
    } finally {
      clearTimeout(timer);
      row.remove();
    }
  }
}
