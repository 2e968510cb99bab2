// Carries a source's pictures through the encoder to `send`, in order, with few under way.
// A frame is {number, timeS, capturedMs, bitmap, jpeg}.

import { Encoder } from "./encoder.js";

const MAX_ENCODING = 2;
const MAX_UNDER_WAY = 6;

const encoder = new Encoder();

export class Pump {
  #handlers;
  #source = null;
  #captured = 0;
  #encoding = 0;
  #underWay = 0;
  #sent = Promise.resolve();
  #wanted = false;
  #playing = false;

  /** `send(frame)` gives a promise that settles once the frame is dealt with. */
  constructor(handlers) {
    this.#handlers = handlers;
  }

  get recorded() {
    return this.#source.recorded;
  }

  /** `openSource` is one of the functions in sources.js. */
  async open(openSource) {
    const { onEnd } = this.#handlers;
    this.#source = await openSource({ onEnd, onFrame: (...picture) => this.#capture(...picture) });
  }

  /** Until it is first told to play, a recorded source gives only its first picture. */
  setPlaying(wanted) {
    this.#wanted = wanted;
    this.#regulate();
  }

  close() {
    this.setPlaying(false);
    this.#source?.close();
  }

  get #full() {
    return this.#encoding >= MAX_ENCODING || this.#underWay >= MAX_UNDER_WAY;
  }

  /** A recorded source waits for the tracker; a live one loses frames instead. */
  #regulate() {
    if (!this.#source) return;
    const playing = this.#wanted && !(this.recorded && this.#full);
    if (playing === this.#playing) return;
    this.#playing = playing;
    if (playing) this.#source.play();
    else this.#source.pause();
  }

  async #capture(image, timeS) {
    const frame = { number: this.#captured++, timeS, capturedMs: performance.now() };
    if (this.#full && !this.recorded) return;
    const [encoded, previous] = [this.#encode(frame, image), this.#sent];
    this.#sent = Promise.allSettled([encoded, previous]).then(() => {});
    this.#underWay++;
    this.#regulate();
    try {
      await this.#sent;
      await encoded;
      await this.#handlers.send(frame);
    } catch (error) {
      frame.bitmap?.close();
      this.#handlers.onError(error);
    }
    this.#underWay--;
    this.#regulate();
  }

  async #encode(frame, image) {
    this.#encoding++;
    try {
      Object.assign(frame, await encoder.encode(await createImageBitmap(image)));
    } finally {
      this.#encoding--;
      this.#regulate();
    }
  }
}
