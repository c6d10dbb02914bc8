// Questions to the kernel, and its answers.

/**
 * The plain Jupyter widget model that carries the messages and the shared state; see widgets/explorer.py.
 * @typedef {object} Channel
 * @property {(key: string) => any} get
 * @property {(values: object) => void} set
 * @property {() => void} save_changes
 * @property {(content: object, callbacks?: object, buffers?: ArrayBuffer[]) => void} send
 * @property {(event: string, callback: (...args: any[]) => void, owner: object) => void} on
 * @property {(event: null, callback: null, owner: object) => void} off
 * @property {Promise<void>} state_change
 *
 * @typedef {(activity: string, fraction: number | null) => void} OnProgress
 * @typedef {{ signal?: AbortSignal, onProgress?: OnProgress, buffers?: ArrayBuffer[] }} AskOptions
 * @typedef {{ id: string, progress?: [string, number | null], error?: string, result?: unknown }} Reply
 */

export class Connection {
  isLive = true;
  #channel;
  /** @type {Map<string, PromiseWithResolvers<any> & { onProgress?: OnProgress }>} */
  #pending = new Map();
  #prefix = Math.random().toString(36).slice(2); // several views of one widget hear each other's replies
  #count = 0;

  /** @param {Channel} channel */
  constructor(channel) {
    this.#channel = channel;
    channel.on("msg:custom", (reply) => this.#receive(reply), this);
  }

  /**
   * @param {string} question
   * @param {object} details
   * @param {AskOptions} options
   * @returns {Promise<any>}
   */
  ask(question, details, { onProgress, signal, buffers } = {}) {
    const id = `${this.#prefix}-${this.#count++}`;
    const request = { ...Promise.withResolvers(), onProgress };
    this.#pending.set(id, request);
    signal?.addEventListener("abort", () => {
      if (this.#pending.delete(id)) this.#channel.send({ id, cancel: true });
      request.reject(signal.reason);
    });
    this.#channel.send({ id, question, details }, undefined, buffers);
    return request.promise;
  }

  close() {
    this.#channel.off(null, null, this);
  }

  /** @param {Reply} reply */
  async #receive(reply) {
    const request = this.#pending.get(reply.id);
    if (!request) return;
    if (reply.progress) return request.onProgress?.(...reply.progress);
    this.#pending.delete(reply.id);
    await this.#channel.state_change; // a new run that was sent before this reply is shown before it
    if (reply.error === undefined) request.resolve(reply.result);
    else request.reject(new Error(reply.error));
  }
}
