// Which frame of a video is on show. Playing shows every frame, and slows down rather than skip one.

import { clamp, sleep } from "../dom.js";

const KEPT_PICTURES = 240;
const PICTURES_AHEAD = 5;
const NOMINAL_INTERVAL_S = 1 / 30;
const LONGEST_INTERVAL_S = 2;
const POLL_MS = 20;

export class Player {
  /** A frame of the recording, with its `bitmap`. */
  shown = null;
  /** The number of the frame that is on show, or on its way. */
  position = 0;
  #recording;
  #handlers;
  #pictures = new Map();
  #playing = null; // a token of the present run of frames
  #showing = null;

  /** `handlers`: `isReady(number)` says that a frame has its boxes, `onShow()`, `onError(error)`. */
  constructor(recording, handlers) {
    this.#recording = recording;
    this.#handlers = handlers;
  }

  get isPlaying() {
    return this.#playing !== null;
  }

  /** Shows the first picture, or throws. */
  start(number) {
    this.position = this.#existing(number);
    return this.#present(this.position);
  }

  /** Of several seeks in quick succession, the last counts. */
  seek(number) {
    this.#playing = null;
    return this.#moveTo(number);
  }

  /** Stays on the frame that is on show. */
  pause() {
    this.#playing = null;
    this.position = this.shown?.number ?? 0;
  }

  async play() {
    const token = (this.#playing = {});
    const { frames } = this.#recording;
    if (this.#isAtEnd) await this.#moveTo(0);
    for (let dueMs = performance.now(); token === this.#playing && !this.#isAtEnd;) {
      const [now, next] = [frames[this.position], frames[this.#existing(this.position + 1)]];
      const ahead = frames.slice(next.number, next.number + PICTURES_AHEAD);
      ahead.forEach(({ number }) => this.#picture(number).catch(() => {})); // reported when shown
      const intervalS = Math.min(next.timeS - now.timeS, LONGEST_INTERVAL_S);
      const isReady = next !== now && this.#handlers.isReady(next.number);
      const waitMs = isReady ? 1000 * (intervalS > 0 ? intervalS : NOMINAL_INTERVAL_S) : POLL_MS;
      dueMs = Math.max(dueMs + waitMs, performance.now());
      await sleep(dueMs - performance.now());
      if (isReady && token === this.#playing) await this.#moveTo(next.number);
    }
    if (token === this.#playing) this.#playing = null;
  }

  get #isAtEnd() {
    const { isComplete, frames } = this.#recording;
    return isComplete && this.position === frames.length - 1;
  }

  /** The nearest frame that can be shown, passing over holes away from the present one. */
  #existing(wanted) {
    const { frames } = this.#recording;
    const first = frames.findIndex(Boolean);
    let number = clamp(Math.round(wanted), first, frames.length - 1);
    while (!frames[number]) number += wanted < this.position ? -1 : 1;
    return number;
  }

  #moveTo(number) {
    this.position = this.#existing(number);
    if (this.shown.number === this.position) return Promise.resolve();
    return (this.#showing ??= this.#catchUp());
  }

  async #catchUp() {
    try {
      while (this.shown.number !== this.position) await this.#present(this.position);
    } catch (error) {
      this.pause();
      this.#handlers.onError(error);
    }
    this.#showing = null;
  }

  async #present(number) {
    const bitmap = await createImageBitmap(await this.#picture(number));
    // After a pause, a frame that was on its way must not replace the one being drawn on.
    if (this.shown?.number === this.position) return bitmap.close();
    this.shown?.bitmap.close();
    this.shown = { ...this.#recording.frames[number], bitmap };
    this.#handlers.onShow();
  }

  #picture(frame) {
    const fetch = async () => {
      try {
        return new Blob([await this.#recording.request({ type: "picture", frame }, frame)]);
      } catch (error) {
        this.#pictures.delete(frame);
        throw error;
      }
    };
    const picture = this.#pictures.get(frame) ?? fetch();
    this.#pictures.delete(frame);
    this.#pictures.set(frame, picture);
    const [oldest] = this.#pictures.keys();
    if (this.#pictures.size > KEPT_PICTURES) this.#pictures.delete(oldest);
    return picture;
  }
}
