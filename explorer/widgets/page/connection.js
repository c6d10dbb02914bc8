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
 * @property {{ kernel?: Kernel }} widget_manager Only Jupyter's own front ends show their kernel.
 *
 * @typedef {{ connect(slot: () => void): void, disconnect(slot: () => void): void }} Signal
 * @typedef {{ status: string, connectionStatus: string, statusChanged: Signal, connectionStatusChanged: Signal }} Kernel
 * @typedef {(activity: string, fraction: number | null) => void} OnProgress
 * @typedef {{ id: string, progress?: Parameters<OnProgress>, error?: import("./message.js").Message, cancelled?: true, result?: unknown }} Reply
 *
 * @typedef {object} AskOptions
 * @property {AbortSignal} [signal]
 * @property {OnProgress} [onProgress]
 * @property {ArrayBuffer[]} [buffers]
 * @property {number} [serial] The run that the question is about. The kernel does not answer for another.
 *
 * @typedef {object} Backend A connection, or a report's store of answers.
 * @property {boolean} isLive
 * @property {(question: string, details: object, options?: AskOptions) => Promise<any>} ask
 */

const ENDED = ["dead", "restarting", "autorestarting", "terminating"];
const LOST = "This needs Python, and the connection to it is lost.";

export class Connection {
  isLive = true;
  #channel;
  #kernel;
  #onLoss;
  #isLost = false;
  #hasEnded = false;
  /** @type {Map<string, PromiseWithResolvers<any> & { onProgress?: OnProgress }>} */
  #pending = new Map();
  #prefix = Math.random().toString(36).slice(2); // several views of one widget hear each other's replies
  #count = 0;

  /**
   * @param {Channel} channel
   * @param {(isLost: boolean) => void} onLoss Called when the kernel goes out of reach, and if it comes back.
   */
  constructor(channel, onLoss) {
    this.#channel = channel;
    this.#onLoss = onLoss;
    this.#kernel = channel.widget_manager.kernel;
    this.#kernel?.statusChanged.connect(this.#checkKernel);
    this.#kernel?.connectionStatusChanged.connect(this.#checkKernel);
    channel.on("msg:custom", (reply) => this.#receive(reply), this);
  }

  /** @type {Backend["ask"]} */
  async ask(question, details, { onProgress, signal, buffers, serial } = {}) {
    signal?.throwIfAborted();
    if (this.#isLost) throw new Error(LOST);
    const id = `${this.#prefix}-${this.#count++}`;
    const request = { ...Promise.withResolvers(), onProgress };
    const cancel = () => {
      if (this.#pending.delete(id)) this.#channel.send({ id, cancel: true });
      request.reject(signal?.reason);
    };
    this.#pending.set(id, request);
    signal?.addEventListener("abort", cancel);
    this.#channel.send({ id, question, details, serial }, undefined, buffers);
    return request.promise.finally(() => signal?.removeEventListener("abort", cancel));
  }

  close() {
    this.#channel.off(null, null, this);
    this.#kernel?.statusChanged.disconnect(this.#checkKernel);
    this.#kernel?.connectionStatusChanged.disconnect(this.#checkKernel);
  }

  /** @param {Reply} reply */
  async #receive(reply) {
    const request = this.#pending.get(reply.id);
    if (!request) return;
    if (reply.progress) return request.onProgress?.(...reply.progress);
    this.#pending.delete(reply.id);
    await this.#channel.state_change; // a new run that was sent before this reply is shown before it
    if (reply.cancelled) request.reject(new DOMException("A later request won.", "AbortError"));
    else if (reply.error === undefined) request.resolve(reply.result);
    else request.reject(new Error(reply.error.headline, { cause: reply.error }));
  }

  #checkKernel = () => {
    this.#hasEnded ||= ENDED.includes(this.#kernel?.status ?? "");
    const isLost = this.#hasEnded || this.#kernel?.connectionStatus !== "connected";
    if (isLost === this.#isLost) return;
    this.#isLost = isLost;
    for (const request of this.#pending.values()) request.reject(new Error(LOST));
    this.#pending.clear();
    this.#onLoss(isLost);
  };
}
