// One source being tracked: its frames, its targets, its record, and which frame is on show.

import { Follower } from "./follower.js";
import { Pump } from "./pump.js";
import { Track } from "./track.js";

export class Run {
  track = new Track();
  follower;
  /** The frame on show. While a box is being drawn, it stays and the newest moves on. */
  shown = null;
  ended = false;
  firstFrame;
  #announceFirst;
  #handlers;
  #pump;
  #newest = null;
  #holds = 0;
  #paused = true;
  #connected = false;
  #closed = false;
  #started;

  /** `handlers`: `onShow()`, `onTracked(frame)`, `onState(state, error)`, `onEnd()`, `onError(error)`. */
  constructor(handlers) {
    this.#handlers = handlers;
    this.firstFrame = new Promise((resolve) => (this.#announceFirst = resolve));
    this.#pump = new Pump({
      send: (frame) => this.#send(frame),
      onError: (error) => this.#fail(error),
      onEnd: (error) => this.#end(error),
    });
  }

  async start(openSource, server, trackers) {
    this.#started = this.#pump.open(openSource).then(() => {
      this.follower = new Follower(server, this.#pump.recorded ? "lossless" : "live", trackers, {
        onState: (state, error) => this.#stateChanged(state, error),
        onPlaced: (number, reading) => this.#placed(number, reading),
        onError: (error) => this.#fail(error),
      });
    });
    await this.#started;
  }

  get paused() {
    return this.#paused;
  }

  set paused(paused) {
    this.#paused = paused;
    this.#regulate();
  }

  /** Keep the picture still until the returned function is called. */
  hold() {
    this.#holds++;
    this.#regulate();
    return () => {
      this.#holds--;
      this.#regulate();
      this.#show();
    };
  }

  close() {
    this.#closed = true;
    this.#pump.close();
    this.follower.close();
  }

  #regulate() {
    const held = this.#holds > 0 && this.#pump.recorded;
    this.#pump.setPlaying(!(this.#paused || held || this.ended || this.#closed));
  }

  async #send(frame) {
    await this.#started;
    await this.follower.track(frame);
    if (frame.readings) this.#handlers.onTracked(frame);
    // While the server is away, a camera's picture goes on without boxes.
    else if (!this.#connected && !this.#pump.recorded) frame.readings = [];
    else return frame.bitmap.close();
    if (this.#newest !== this.shown) this.#newest.bitmap.close();
    this.#newest = frame;
    this.#announceFirst(frame);
    this.track.add(frame);
    this.#show();
  }

  #show() {
    if ((this.#holds > 0 && this.shown) || this.#closed || !this.#newest) return;
    if (this.shown !== this.#newest) this.shown?.bitmap.close();
    this.shown = this.#newest;
    this.#handlers.onShow();
  }

  /** A paused source brings no further frame, so the new box goes onto the newest. */
  #placed(number, reading) {
    const frame = this.#newest;
    if (frame?.number !== number) return;
    const differs = ({ target, tracker }) =>
      target !== reading.target || tracker !== reading.tracker;
    frame.readings = [...frame.readings.filter(differs), reading];
    this.track.add(frame);
    this.#show();
  }

  #stateChanged(state, error) {
    this.#connected = state === "open";
    this.#handlers.onState(state, error);
    if (state === "closed") this.#end(error);
  }

  #end(error) {
    this.ended = true;
    this.#regulate();
    if (error) this.#fail(error);
    if (!this.#closed) this.#handlers.onEnd();
  }

  #fail(error) {
    if (!this.#closed) this.#handlers.onError(error);
  }
}
