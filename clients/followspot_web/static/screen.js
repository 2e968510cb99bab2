// Which frame is on show. A frame is {number, timeS, bitmap, readings}.

import { Track } from "./track.js";

export class Screen {
  track = new Track();
  /** While a box is being drawn, this frame stays and the newest moves on. */
  shown = null;
  #newest = null;
  #holds = 0;
  #onShow;

  constructor(onShow) {
    this.#onShow = onShow;
  }

  get held() {
    return this.#holds > 0;
  }

  /** Keep the picture still until the returned function is called. */
  hold() {
    this.#holds++;
    return () => {
      this.#holds--;
      this.#show();
    };
  }

  present(frame) {
    if (this.#newest !== this.shown) this.#newest.bitmap.close();
    this.#newest = frame;
    this.#show();
  }

  /** A paused source brings no further frame, so a new box goes onto the newest. */
  place(number, reading) {
    const frame = this.#newest;
    if (frame?.number !== number) return;
    const differs = ({ target, tracker }) =>
      target !== reading.target || tracker !== reading.tracker;
    frame.readings = [...frame.readings.filter(differs), reading];
    this.track.add(frame);
    this.#show();
  }

  #show() {
    if ((this.held && this.shown) || !this.#newest) return;
    if (this.shown !== this.#newest) this.shown?.bitmap.close();
    this.shown = this.#newest;
    this.#onShow();
  }
}
