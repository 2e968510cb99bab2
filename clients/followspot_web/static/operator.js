// The targets of a joined session, and changes to them. It stands in for a Follower.
// Changes go over HTTP, which leaves the stream with its sender, and come back as a watcher's acks.

import { colourOf } from "./marks.js";
import { dataUrl } from "./protocol.js";

export class Operator {
  targets = [];
  #server;
  #path;
  #tracker;
  #onRedrawn;

  /** `onRedrawn` is a Follower's. */
  constructor(server, id, onRedrawn) {
    this.#onRedrawn = onRedrawn;
    this.#server = server;
    this.#path = `sessions/${id}`;
  }

  /** Take over a `state` message's targets. */
  adopt({ targets, tracker }) {
    this.#tracker = tracker;
    this.targets = targets.map((state) => this.#targetOf(state));
  }

  /** Take in an `ack`. Gives the target's reading, if the change left it with a box. */
  note({ command, target: state, next_frame: nextFrame }) {
    const target = this.#targetOf(state);
    if (command === "add" || command === "correct") target.placedAt = nextFrame - 1;
    if (command !== "remove") return this.readingsOf([state]);
    target.removed = true;
    this.forget([state.id]);
    return [];
  }

  forget(ids) {
    this.targets = this.targets.filter(({ number }) => !ids.includes(number));
  }

  readingsOf(results) {
    return results
      .filter(({ status }) => status !== "pending")
      .map(({ box, score, status, velocity, ...state }) => {
        const target = this.#targetOf(state);
        return { target, tracker: target.tracker, box, score, status, velocity };
      });
  }

  add(frame, box, label) {
    return this.#place("POST", "targets", frame, { box, label });
  }

  correct({ number }, frame, box) {
    return this.#place("PUT", `targets/${number}/box`, frame, { box });
  }

  label(target, label) {
    target.label = label;
    return this.#call("PUT", `targets/${target.number}/label`, { label });
  }

  /** Gives a function that brings the target back, under a new number, if it had a box. */
  async remove(target, frame) {
    const box = frame?.readings.find((reading) => reading.target === target)?.box;
    const kept = box && { ...frame, bitmap: await createImageBitmap(frame.bitmap) };
    await this.#call("DELETE", `targets/${target.number}`);
    return box && (() => this.add(kept, box, target.label));
  }

  async insights({ number, tracker }) {
    return [[tracker, await this.#call("GET", `targets/${number}/insight`)]];
  }

  endSession() {
    return this.#server.call("DELETE", this.#path);
  }

  async #place(method, path, frame, fields) {
    const ack = await this.#callOn(frame, method, path, { ...fields, frame: frame.number });
    const target = this.#targetOf(ack.target);
    const drawn = { target, tracker: target.tracker, box: fields.box, number: frame.number };
    this.#onRedrawn({ ...drawn, caughtUp: { ...ack.target, number: ack.next_frame - 1 } });
    return target;
  }

  /** The server's own copy of the frame is exact, so the page's goes only if that has gone. */
  async #callOn({ bitmap }, method, path, fields) {
    try {
      return await this.#call(method, path, fields);
    } catch (error) {
      if (error.code !== "frame_unavailable") throw error;
      const canvas = new OffscreenCanvas(bitmap.width, bitmap.height);
      canvas.getContext("2d").drawImage(bitmap, 0, 0);
      const jpeg = await canvas.convertToBlob({ type: "image/jpeg", quality: 0.95 });
      return this.#call(method, path, { ...fields, image: await dataUrl(jpeg) });
    }
  }

  #call(method, path, fields) {
    return this.#server.call(method, `${this.#path}/${path}`, fields);
  }

  #targetOf({ id, label, tracker = this.#tracker }) {
    let target = this.targets.find(({ number }) => number === id);
    if (!target) this.targets.push((target = { number: id, colour: colourOf(id), tracker }));
    return Object.assign(target, { label: label ?? null });
  }
}
