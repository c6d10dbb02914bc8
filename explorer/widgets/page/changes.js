// Requests for another model or other settings. They run in turn, and a later one cancels those it overrides.

/** @typedef {import("./status.js").Work} Work */

export class Changes {
  #status;
  #onIdle;
  /** @type {Map<AbortController, string[] | null>} With the settings that each changes; null for a new model. */
  #pending = new Map();
  /** The last change in the queue, and whether it was made. */
  last = Promise.resolve(true);

  /**
   * @param {import("./status.js").Status} status
   * @param {() => void} onIdle
   */
  constructor(status, onIdle) {
    this.#status = status;
    this.#onIdle = onIdle;
  }

  get isBusy() {
    return this.#pending.size > 0;
  }

  /**
   * @param {Work} work
   * @param {string[] | null} settings
   */
  add(work, settings = null) {
    for (const [earlier, theirs] of this.#pending)
      if (!settings || theirs?.every((name) => settings.includes(name))) earlier.abort();
    const controller = new AbortController();
    this.#pending.set(controller, settings);
    this.#status.clear();
    this.last = this.last.then(() => this.#make(work, controller));
    return this.last;
  }

  /**
   * @param {Work} work
   * @param {AbortController} controller
   */
  async #make(work, controller) {
    const { signal } = controller;
    try {
      signal.throwIfAborted();
      // Work that is slow to notice its end must not hold up the next.
      const ended = new Promise((_, reject) => signal.addEventListener("abort", () => reject(signal.reason)));
      await this.#status.track((how) => Promise.race([work(how), ended]), controller);
      return true;
    } catch (error) {
      this.#status.fail(error);
      return false;
    } finally {
      this.#pending.delete(controller);
      if (!this.isBusy) this.#onIdle();
    }
  }
}
