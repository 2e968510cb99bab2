// A session that somebody else streams to. It stands in for a Run.

import { Operator } from "./operator.js";
import { Pictures } from "./pictures.js";
import { Screen } from "./screen.js";

const NOMINAL_RATE_HZ = 30;
const MAX_WAITING_RESULTS = 256;

export class JoinedRun extends Screen {
  follower;
  ended = false;
  #handlers;
  #watcher;
  #pictures;
  #unpause = null;
  #results = new Map(); // that wait for their pictures
  #early = null; // a picture that waits for its result
  #canvas = new OffscreenCanvas(1, 1);

  /** `handlers` are a Run's. */
  constructor(handlers) {
    super("session", handlers.onShow);
    this.#handlers = handlers;
    this.#pictures = new Pictures({
      onImage: (number, image, window) => this.#decoded({ number, image, window }),
      onError: handlers.onError,
    });
  }

  /** With a watch id, the server refuses every change. */
  async start(server, id) {
    this.follower = new Operator(server, id, (redrawing) => this.track.redraw(redrawing));
    this.#watcher = await server.watch(id, {
      frames: true,
      onPicture: (picture) => this.#pictures.add(picture),
      onMessage: (message) => this.#receive(message),
      onState: (state, error) => this.#stateChanged(state, error),
    });
  }

  /** Only the picture waits: the session goes on. */
  get paused() {
    return this.#unpause !== null;
  }

  set paused(paused) {
    const unpause = this.#unpause;
    this.#unpause = paused ? this.hold() : null;
    unpause?.();
  }

  close() {
    this.isClosed = true;
    this.#watcher?.close();
    this.#pictures.close();
  }

  #receive(message) {
    const { follower } = this;
    follower.forget(message.ended ?? []); // targets that a detector began end by themselves
    if (message.type === "result") {
      const frame = this.#expect(message.frame, message);
      this.track.add(frame);
      this.#handlers.onTracked({ trackMs: message.timing_ms.track });
    } else if (message.type === "state") {
      follower.adopt(message);
      // The newest picture may have had its result before this page came.
      if (message.size) this.#expect(message.next_frame - 1, message);
    } else if (message.type === "ack" || message.type === "matches") {
      const { target, targets, next_frame: nextFrame } = message;
      const readings = target ? follower.note(message) : follower.readingsOf(targets);
      for (const reading of readings) this.place(nextFrame - 1, reading);
      this.#handlers.onShow();
    }
  }

  #expect(number, { targets, size, timestamp_s: timeS = number / NOMINAL_RATE_HZ }) {
    const frame = { number, timeS, sizeWh: size, readings: this.follower.readingsOf(targets) };
    this.#results.set(number, frame);
    const [oldest] = this.#results.keys();
    if (this.#results.size > MAX_WAITING_RESULTS) this.#results.delete(oldest);
    this.#pair();
    return frame;
  }

  #decoded(picture) {
    this.#early?.image?.close();
    this.#early = picture;
    this.#pair();
  }

  /** A frame appears only with its own boxes. */
  #pair() {
    const frame = this.#results.get(this.#early?.number);
    if (!frame) return;
    const { image, window } = this.#early;
    const [width, height] = frame.sizeWh;
    const canvas = this.#canvas;
    if (canvas.width !== width || canvas.height !== height) {
      Object.assign(canvas, { width, height });
    }
    const pen = canvas.getContext("2d", { alpha: false });
    if (!image || window) pen.fillRect(0, 0, width, height);
    if (image) pen.drawImage(image, ...placeOf(image, window, frame.sizeWh));
    image?.close();
    this.#early = null;
    for (const number of this.#results.keys()) {
      this.#results.delete(number);
      if (number === frame.number) break; // those before it will not be shown any more
    }
    this.present({ ...frame, bitmap: canvas.transferToImageBitmap() });
  }

  #stateChanged(state, error) {
    this.ended = state === "closed";
    this.#handlers.onState(state, error);
    if (this.ended && !error.code.startsWith("session_")) this.#handlers.onError(error);
  }
}

/** Boxes count stored pixels, whatever shape a video says that those have. */
function placeOf(image, window, sizeWh) {
  if (!window) return [0, 0, ...sizeWh];
  const { width, height } = image.visibleRect ?? image;
  return [...window.originXy, width / window.scale, height / window.scale];
}
