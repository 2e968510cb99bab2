// JPEG encoding in a worker. On the page's own thread, browsers leave it for idle moments.

export class Encoder {
  #worker = new Worker(new URL("encoder-worker.js", import.meta.url));
  #jobs = new Map();
  #nextId = 0;

  constructor() {
    this.#worker.onmessage = ({ data: { id, error, ...encoded } }) => {
      const { resolve, reject } = this.#jobs.get(id);
      this.#jobs.delete(id);
      if (error) reject(new Error(`A frame could not be encoded: ${error}`));
      else resolve(encoded);
    };
  }

  /** Gives {bitmap, jpeg}. The ImageBitmap moves to the worker and back, which spares two copies. */
  encode(bitmap) {
    const id = this.#nextId++;
    this.#worker.postMessage({ id, bitmap }, [bitmap]);
    return new Promise((resolve, reject) => this.#jobs.set(id, { resolve, reject }));
  }
}
