// JPEG encoding in a worker. On the page's own thread, browsers leave it for idle moments.

export class Encoder {
  #worker = new Worker(new URL("encoder-worker.js", import.meta.url));
  #jobs = new Map();
  #nextId = 0;

  constructor() {
    this.#worker.onmessage = ({ data: { id, jpeg, error } }) => {
      const { resolve, reject } = this.#jobs.get(id);
      this.#jobs.delete(id);
      if (error) reject(new Error(`A frame could not be encoded: ${error}`));
      else resolve(jpeg);
    };
  }

  /** An ImageBitmap's JPEG, as a Blob. */
  encode(bitmap) {
    const id = this.#nextId++;
    this.#worker.postMessage({ id, bitmap });
    return new Promise((resolve, reject) => this.#jobs.set(id, { resolve, reject }));
  }
}
