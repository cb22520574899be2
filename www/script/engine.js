// The page's end of a worker.

class Stopped extends Error {}

/** Stopping an engine frees every genotype that it has read. */
class Engine {
  // From a file:// URL, only a classic worker made from a blob can start.
  static #source = URL.createObjectURL(new Blob([embedded("worker-source")], { type: "text/javascript" }));

  #worker = new Worker(Engine.#source);
  /** @type {{resolve: (value: any) => void, reject: (error: Error) => void}[]} */
  #waiting = [];
  /** @type {Error | undefined} */
  #end;
  /** @type {(bytes: number) => void} */
  onRead = () => {};

  constructor() {
    this.#worker.onerror = () => this.stop(new Error("This browser could not start the analysis. Try a newer one."));
    this.#worker.onmessage = (/** @type {MessageEvent<Reply>} */ { data }) => {
      if (this.#end) return;
      if ("bytesRead" in data) this.onRead(data.bytesRead);
      else if ("error" in data) this.#waiting.shift()?.reject(new Error(data.error));
      else this.#waiting.shift()?.resolve(data.value);
    };
    this.#worker.postMessage({ module: embedded("wasm-module") });
  }

  /**
   * @template {keyof Methods} K
   * @param {K} method
   * @param {Parameters<Methods[K]>[0]} argument
   * @returns {Promise<ReturnType<Methods[K]>>}
   */
  call(method, argument) {
    if (this.#end) return Promise.reject(this.#end);
    this.#worker.postMessage({ method, argument });
    return new Promise((resolve, reject) => this.#waiting.push({ resolve, reject }));
  }

  /** @param {Error} reason What all open and later calls fail with. */
  stop(reason = new Stopped()) {
    this.#end = reason;
    this.#worker.terminate();
    for (const { reject } of this.#waiting.splice(0)) reject(reason);
  }
}
