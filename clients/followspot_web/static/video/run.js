// One video being marked and looked through. It stands in for a Run.

import { counted } from "../dom.js";
import { download } from "../download.js";
import { dataUrl } from "../protocol.js";
import { centreOf } from "../track.js";
import { Keyframes } from "./keyframes.js";
import { Player } from "./player.js";
import { Recording } from "./recording.js";
import { StoredTracks, storedMarks, storeMarks, storeVideo, watchMarks } from "./storage.js";
import { Stretches } from "./stretches.js";

const TRAIL_FRAMES = 30;
const MAX_KEYFRAME_FILE_BYTES = 32 << 20;
const NO_ROOM =
  "This browser has no room for the keyframes. Download them before you close the page.";

export class VideoRun {
  file;
  recording;
  player;
  stretches;
  follower;
  ended = false;
  #handlers;
  #trackers;
  #tracks;
  #fileStored;
  #areMarksSafe = true;
  #closing = new AbortController();

  /** `handlers` are a Run's. */
  constructor(handlers) {
    const whileOpen =
      (handler) =>
      (...values) =>
        this.isClosed || handler(...values);
    this.#handlers = Object.fromEntries(
      Object.entries(handlers).map(([name, handler]) => [name, whileOpen(handler)]),
    );
  }

  /** Tracks that were stored under another `weights` are not used. */
  async start(server, file, { trackers, weights, frame = 0 }) {
    const { onShow, onError } = this.#handlers;
    [this.file, this.#trackers] = [file, trackers];
    const recording = new Recording(server, file, (...state) => this.#stateChanged(...state));
    this.recording = recording;
    await recording.reach(0);
    const { sha256, version } = recording;
    this.#tracks = new StoredTracks(`${sha256} ${version} ${weights}`);
    await this.#tracks.load();
    this.#fileStored = storeVideo(sha256, file);
    this.stretches = new Stretches(recording, {
      stored: (key) => this.#tracks.get(key),
      onPoints: (stretch) => this.#tracked(stretch),
      onError,
    });
    this.follower = new Keyframes(storedMarks(sha256), () => this.#changed());
    watchMarks(sha256, (marks) => this.#adopt(marks), this.#closing.signal);
    const isReady = (number) => this.#isReady(number);
    this.player = new Player(recording, { isReady, onShow: () => this.#moved(onShow), onError });
    await recording.reach(frame);
    await this.player.start(frame);
    this.#plan();
  }

  get isClosed() {
    return this.#closing.signal.aborted;
  }

  get hasUnsavedWork() {
    return !this.isClosed && !this.#areMarksSafe;
  }

  /** Until it has started. */
  get progressText() {
    const { sent } = this.recording;
    const { name } = this.file;
    return sent < 1 ? `Sending ${name}… ${Math.floor(100 * sent)}%` : `Reading ${name}…`;
  }

  /** What is wrong with the file, if anything. */
  get damage() {
    const { frames, warning } = this.recording;
    const holes = frames.length - frames.filter(Boolean).length;
    return (
      warning ??
      (holes ? `${counted(holes, "frame")} cannot be decoded, and will be left out` : null)
    );
  }

  get shown() {
    const frame = this.player?.shown;
    const { pixelAspect } = this.recording;
    return frame && { ...frame, pixelAspect, readings: this.#readingsAt(frame.number) };
  }

  get paused() {
    return !this.player.isPlaying;
  }

  set paused(paused) {
    if (paused) this.player.pause();
    else this.player.play();
  }

  get canDownload() {
    return this.follower.targets.length > 0;
  }

  /** A box goes on the frame on show, and the video stays there for a look at the result. */
  hold() {
    this.player.pause();
    return () => {};
  }

  async setTrackers(trackers) {
    this.#trackers = trackers;
    this.#plan();
  }

  trail({ target, tracker }) {
    const lane = this.stretches.lanes.find(
      (one) => one.target === target && one.tracker === tracker,
    );
    const points = [];
    for (let frame = this.player.shown.number; points.length < TRAIL_FRAMES; frame--) {
      const reading = lane.readingAt(frame);
      if (!reading?.box || reading.status === "lost") break;
      points.unshift(centreOf(reading.box));
    }
    return points;
  }

  /** Replaces the marks with a file's, and gives what the server had to say of it. */
  async importKeyframes(file) {
    if (file.size > MAX_KEYFRAME_FILE_BYTES) throw new Error("it is too large for keyframes");
    const request = { type: "read_keyframes", file: await dataUrl(file) };
    const { targets, warnings } = await this.recording.request(request, Infinity);
    this.follower.replace(
      targets.map(({ id, label, keyframes }) => ({ number: id, label, keyframes })),
    );
    return warnings;
  }

  /** Every frame, once it is tracked; or with the format "keyframes", only those, at once. */
  async download(_server, format, onProgress) {
    const onlyKeyframes = format === "keyframes";
    const stem = this.file.name.replace(/(?<=.)\.[^.]*$/, "") + (onlyKeyframes ? "-keyframes" : "");
    do {
      if (!onlyKeyframes) await this.stretches.finished();
      await this.recording.reach(Infinity);
    } while (!onlyKeyframes && this.stretches.isBusy);
    if (!onlyKeyframes && this.stretches.used.some(({ state }) => state === "failed")) {
      throw new Error("a stretch could not be tracked, so mend the keyframes around it first");
    }
    const isWanted = (reading) =>
      !onlyKeyframes || (reading.isKeyframe && reading.tracker === this.#trackers[0]);
    const frames = this.recording.frames
      .map((frame) => ({ ...frame, readings: this.#readingsAt(frame.number).filter(isWanted) }))
      .filter(({ readings }) => readings.length);
    const content = { stem, frames, frameCount: this.recording.frames.length };
    const send = (fields) => this.recording.send(fields);
    await download(send, { ...content, format: onlyKeyframes ? "csv" : format }, onProgress);
    this.#areMarksSafe = true;
  }

  close() {
    this.#closing.abort();
    this.player?.pause();
    this.recording.close();
  }

  #readingsAt(number) {
    return this.stretches.lanes.map((lane) => lane.readingAt(number)).filter(Boolean);
  }

  #isReady(number) {
    const isKnown = (lane) => lane.readingAt(number) || lane.stretchAt(number).state !== "pending";
    return this.stretches.lanes.every(isKnown);
  }

  #moved(onShow) {
    this.stretches.focus = this.player.position;
    onShow();
  }

  #changed() {
    try {
      storeMarks(this.recording.sha256, this.follower.marks);
      this.#areMarksSafe = true;
    } catch {
      this.#areMarksSafe = false;
      this.#handlers.onError(new Error(NO_ROOM));
    }
    this.#plan();
  }

  #adopt(marks) {
    this.follower.adopt(marks);
    this.#plan();
  }

  #plan() {
    this.stretches.plan(this.follower.targets, this.#trackers);
    this.#storeTracks();
    this.#handlers.onShow();
  }

  #tracked(stretch) {
    const { number } = this.player.shown ?? {};
    if (stretch.state === "done") this.#storeTracks();
    if (stretch.first <= number && number < stretch.end) this.#handlers.onMarks();
    if (!this.stretches.isBusy) this.#handlers.onEnd();
  }

  #storeTracks() {
    this.#fileStored.then(() =>
      this.#tracks.keep(this.stretches.used.filter(({ state }) => state === "done")),
    );
  }

  #stateChanged(state, error) {
    // Until it has started, the page's own connection is that of the source before.
    if (!this.follower && state === "closed") return;
    this.ended = state === "closed";
    this.#handlers.onState(state, error);
    if (this.ended) this.#handlers.onError(error);
  }
}
