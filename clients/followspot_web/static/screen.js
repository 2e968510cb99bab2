// Which frame is on show. A frame is {number, timeS, bitmap, readings}.

import { downloadAlone } from "./download.js";
import { Track, withReading } from "./track.js";

export class Screen {
  track = new Track();
  /** While a box is being drawn, this frame stays and the newest moves on. */
  shown = null;
  isClosed = false;
  #name;
  #downloadedTo = 0;
  #newest = null;
  #holds = 0;
  #onShow;

  /** Downloads are called `name`. */
  constructor(name, onShow) {
    this.#name = name;
    this.#onShow = () => this.isClosed || onShow();
  }

  get canDownload() {
    return !this.track.empty;
  }

  /** Whether the track has gone on since it was last downloaded. */
  get hasNews() {
    return this.canDownload && this.track.frameCount > this.#downloadedTo;
  }

  async download(server, format, onProgress) {
    const { frameCount } = this.track;
    const content = { stem: this.#name, format, frames: this.track.frames(), frameCount };
    await downloadAlone(server, content, onProgress);
    this.#downloadedTo = frameCount;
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

  trail(reading) {
    return this.track.trail(reading, this.shown);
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
    frame.readings = withReading(frame.readings, reading);
    this.track.add(frame);
    this.#show();
  }

  /** A box that was drawn on the frame, before the server has it. */
  sketch(frame, reading) {
    frame.readings = withReading(frame.readings, reading);
    this.#onShow();
  }

  #show() {
    if ((this.held && this.shown) || !this.#newest) return;
    if (this.shown !== this.#newest) this.shown?.bitmap.close();
    this.shown = this.#newest;
    this.#onShow();
  }
}
