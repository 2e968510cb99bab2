// One live source being tracked: its frames and its targets.

import { Follower } from "./follower.js";
import { Pump } from "./pump.js";
import { Screen } from "./screen.js";

export class Run extends Screen {
  follower;
  ended = false;
  firstFrame;
  #announceFirst;
  #handlers;
  #pump;
  #paused = true;
  #connected = false;
  #started;

  /**
   * `handlers`: `onShow()`, `onMarks()` if only the boxes are new, `onTracked(frame)`,
   * `onState(state, error)`, `onEnd()` and `onError(error)`.
   */
  constructor(name, handlers) {
    super(name, handlers.onShow);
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
        onDrawn: (frame, reading) => this.sketch(frame, reading),
        onPlaced: (number, reading) => this.place(number, reading),
        onRedrawn: (redrawing) => this.track.redraw(redrawing),
        onError: (error) => this.#fail(error),
      });
    });
    await this.#started;
  }

  /** The scene can be had again, but what a camera saw cannot. */
  get hasUnsavedWork() {
    return !this.isClosed && !this.#pump.recorded && this.hasNews;
  }

  get paused() {
    return this.#paused;
  }

  set paused(paused) {
    this.#paused = paused;
    this.#regulate();
  }

  /** A recorded source waits too. */
  hold() {
    const release = super.hold();
    this.#regulate();
    return () => {
      release();
      this.#regulate();
    };
  }

  setTrackers(trackers) {
    return this.follower.setTrackers(trackers);
  }

  /** It may be closed again, once a source that was still opening has opened. */
  close() {
    this.isClosed = true;
    this.#pump.close();
    this.follower?.close();
  }

  #regulate() {
    const held = this.held && this.#pump.recorded;
    this.#pump.setPlaying(!(this.#paused || held || this.ended || this.isClosed));
  }

  async #send(frame) {
    await this.#started;
    await this.follower.track(frame);
    if (frame.readings) this.#handlers.onTracked(frame);
    // While the server is away, a camera's picture goes on without boxes.
    else if (!this.#connected && !this.#pump.recorded) frame.readings = [];
    else return frame.bitmap.close();
    this.#announceFirst(frame);
    frame.sizeWh = [frame.bitmap.width, frame.bitmap.height];
    this.track.add(frame);
    this.present(frame);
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
    if (!this.isClosed) this.#handlers.onEnd();
  }

  #fail(error) {
    if (!this.isClosed) this.#handlers.onError(error);
  }
}
