// Frame rate, delay and the server's tracking time, over the last two seconds.

import { byId, setText } from "./dom.js";

const SPAN_MS = 2000;

export class Meters {
  #samples = [];

  /** Count a frame that has been shown with its boxes. */
  add(delayMs, trackMs) {
    this.#samples.push({ atMs: performance.now(), delayMs, trackMs });
  }

  show() {
    const samples = this.#samples.filter(({ atMs }) => atMs > performance.now() - SPAN_MS);
    const mean = (name) => samples.reduce((sum, sample) => sum + sample[name], 0) / samples.length;
    const rate = () => (1000 * (samples.length - 1)) / (samples.at(-1).atMs - samples[0].atMs);
    const known = samples.length > 1;
    setText(byId("rate"), known ? rate().toFixed(0) : "–");
    setText(byId("delay"), known ? `${mean("delayMs").toFixed(0)} ms` : "–");
    setText(byId("cost"), known ? `${mean("trackMs").toFixed(1)} ms` : "–");
    this.#samples = samples;
  }
}
