// A video file at the server, which decodes it as the command does. After a drop the file is sent
// again, to whichever server answers, and what was asked for is asked again.

import { Channel, dropped } from "../channel.js";
import { sleep } from "../dom.js";

const PIECE_BYTES = 1 << 20;
const RETRY_MS = 1000;
const WORKER_DIED = 1011;
const MAX_DEATHS = 3;

export class Recording {
  /** By number, {number, timeS, sizeWh}. A frame that cannot be decoded leaves a hole. */
  frames = [];
  sha256;
  version;
  pixelAspect;
  expectedCount;
  warning;
  /** Whether `frames` has them all. */
  isComplete = false;
  /** The share of the file that the server has. */
  sent = 0;
  #file;
  #channel;
  #onState;
  #scannedTo = -1; // on this connection
  #progress = Promise.withResolvers();
  #failure = null;
  #drops = 0;
  #deaths = 0;

  /** `onState` is a session's. */
  constructor(server, file, onState) {
    this.#file = file;
    this.#onState = onState;
    this.#channel = new Channel(server, "recordings", "trackers", {
      onState: (state, error) => this.#stateChanged(state, error),
      onDrop: (code) => this.#dropped(code),
    });
  }

  /** Settles once the server knows this frame, or with Infinity the whole video. */
  async reach(number) {
    while (this.#failure || this.#scannedTo < number) {
      if (this.#failure) throw this.#failure;
      await this.#progress.promise;
    }
  }

  hasReached(number) {
    return this.#scannedTo >= number;
  }

  /** Gives the reply to a message that needs the frames up to `number`. */
  async request(fields, number) {
    for (;;) {
      await this.reach(number);
      try {
        return await this.send(fields);
      } catch (error) {
        if (error.code !== "dropped") throw error;
        await sleep(0); // a socket that is closing has not told of its drop yet
      }
    }
  }

  /** Waits for a server that is full, but fails at any drop after the first `drops`. */
  async send(message, drops = this.#drops) {
    for (let waited = false; ; waited = true) {
      if (drops !== this.#drops) throw dropped();
      try {
        const reply = await this.#channel.send(message);
        if (waited) this.#onState("open");
        return reply;
      } catch (error) {
        if (error.code !== "over_capacity" || message.type === "write") throw error;
        this.#onState("reconnecting", error);
        await sleep(RETRY_MS);
      }
    }
  }

  close() {
    this.#channel.close();
  }

  async #load() {
    const [file, drops] = [this.#file, this.#drops];
    await this.send({ type: "open", size_bytes: file.size });
    for (let start = 0; start < file.size; start += PIECE_BYTES) {
      const piece = await file.slice(start, start + PIECE_BYTES).arrayBuffer();
      const received = await this.send(piece, drops);
      this.sent = received.size_bytes / file.size;
      this.sha256 = received.sha256 ?? this.sha256;
    }
    while (this.#scannedTo < Infinity) this.#note(await this.send({ type: "scan" }, drops));
  }

  #note({ frames, done, warning, version, ...video }) {
    for (const { frame: number, timestamp_s: timeS, size: sizeWh } of frames) {
      this.frames[number] = { number, timeS, sizeWh };
    }
    Object.assign(this, { warning, version, pixelAspect: video.pixel_aspect });
    this.isComplete ||= done;
    this.expectedCount = Math.max(this.frames.length, this.isComplete ? 0 : video.expected_count);
    this.#scannedTo = done ? Infinity : frames.at(-1).frame;
    this.#announce();
  }

  #announce() {
    this.#progress.resolve();
    this.#progress = Promise.withResolvers();
  }

  #stateChanged(state, error) {
    if (state === "open") {
      this.#load().catch((failure) => failure.code === "dropped" || this.#giveUp(failure));
    } else if (state === "closed") {
      this.#failure = error;
      this.#announce();
    }
    this.#onState(state, error);
  }

  #dropped(code) {
    [this.#scannedTo, this.sent] = [-1, 0];
    this.#drops++;
    if (code === WORKER_DIED && ++this.#deaths === MAX_DEATHS) {
      queueMicrotask(() => this.#giveUp(new Error("it keeps crashing the server")));
    }
  }

  #giveUp({ message, name }) {
    const isUnreadable = ["NotReadableError", "NotFoundError", "AbortError"].includes(name);
    const cause = isUnreadable ? "it has been moved or changed, so choose it again" : message;
    this.#channel.close(new Error(`Cannot use ${this.#file.name}: ${cause}.`));
  }
}
