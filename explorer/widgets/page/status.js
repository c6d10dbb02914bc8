// The strip that shows work in progress, a request that failed, and a lost connection.
import { h, iconButton, put } from "./dom.js";
import { message } from "./message.js";

/** @typedef {(options: { signal: AbortSignal, onProgress: import("./connection.js").OnProgress }) => Promise<any>} Work */

const QUIET_MILLISECONDS = 250;

/** @param {any} error */
const isCancellation = (error) => error.name === "AbortError";

/** @param {any} error Its cause is the message in parts, if the error is Python's. */
const explained = (error) => (error.cause ? message(error.cause) : h("p.text.bad", null, error.message));

/**
 * What stands in for content that could not be made.
 * @param {any} error
 * @param {Record<string, () => void>} actions
 */
export function unfinished(error, actions) {
  return h(
    ".unfinished",
    { role: "alert" },
    isCancellation(error) ? h("span.muted", null, "Cancelled.") : explained(error),
    Object.entries(actions).map(([label, onclick]) => [" ", h("button.action", { onclick }, label)]),
  );
}

export class Status {
  #error = h(".error", { role: "alert", hidden: true });
  #loss = h(".loss", { role: "alert", hidden: true });
  #work = h(".work");
  element = h(".status", null, this.#loss, this.#error, this.#work);

  /** @param {any} error */
  fail(error) {
    if (isCancellation(error)) return;
    const dismiss = iconButton("close", "Dismiss", () => this.clear());
    put(this.#error, explained(error), dismiss).hidden = false;
  }

  clear() {
    this.#error.hidden = true;
  }

  /** @param {string} text Empty once the connection is back. */
  showLoss(text) {
    put(this.#loss, text).hidden = !text;
  }

  /**
   * If the work takes a while, show its progress and a way to cancel it.
   * @param {Work} work
   */
  async track(work, controller = new AbortController()) {
    const [label, bar] = [h("span", null, "Working"), h("progress")];
    const cancel = h("button", { onclick: () => controller.abort() }, "Cancel");
    const row = h(".working", { role: "status" }, label, bar, cancel);
    const timer = setTimeout(() => this.#work.append(row), QUIET_MILLISECONDS);
    try {
      return await work({
        signal: controller.signal,
        onProgress(activity, fraction) {
          label.textContent = activity;
          if (fraction === null) bar.removeAttribute("value");
          else bar.value = fraction;
        },
      });
    } finally {
      clearTimeout(timer);
      row.remove();
    }
  }
}
