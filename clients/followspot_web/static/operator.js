// The targets of a joined session, and changes to them. It stands in for a Follower.
// Changes go over HTTP, which leaves the stream with its sender, and come back as a watcher's acks.

import { colourOf } from "./marks.js";
import { dataUrl } from "./protocol.js";

export class Operator {
  targets = [];
  #server;
  #path;
  #tracker;

  constructor(server, id) {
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
    this.forget([state.id]);
    return [];
  }

  forget(ids) {
    this.targets = this.targets.filter(({ number }) => !ids.includes(number));
  }

  readingsOf(results) {
    return results
      .filter(({ status }) => status !== "pending")
      .map(({ box, score, status, ...state }) => {
        const target = this.#targetOf(state);
        return { target, tracker: target.tracker, box, score, status };
      });
  }

  async add(frame, box) {
    const { target } = await this.#place("POST", "targets", frame, box);
    return this.#targetOf(target);
  }

  correct({ number }, frame, box) {
    return this.#place("PUT", `targets/${number}/box`, frame, box);
  }

  label(target, label) {
    target.label = label;
    return this.#call("PUT", `targets/${target.number}/label`, { label: label || null });
  }

  remove({ number }) {
    return this.#call("DELETE", `targets/${number}`);
  }

  async insights({ number, tracker }) {
    return [[tracker, await this.#call("GET", `targets/${number}/insight`)]];
  }

  endSession() {
    return this.#server.call("DELETE", this.#path);
  }

  /** The server's own copy of the frame is exact, so the page's goes only if that has gone. */
  async #place(method, path, { number, bitmap }, box) {
    try {
      return await this.#call(method, path, { box, frame: number });
    } catch (error) {
      if (error.code !== "frame_unavailable") throw error;
      const canvas = new OffscreenCanvas(bitmap.width, bitmap.height);
      canvas.getContext("2d").drawImage(bitmap, 0, 0);
      const jpeg = await canvas.convertToBlob({ type: "image/jpeg", quality: 0.95 });
      return this.#call(method, path, { box, frame: number, image: await dataUrl(jpeg) });
    }
  }

  #call(method, path, fields) {
    return this.#server.call(method, `${this.#path}/${path}`, fields);
  }

  #targetOf({ id, label, tracker = this.#tracker }) {
    let target = this.targets.find(({ number }) => number === id);
    if (!target) this.targets.push((target = { number: id, colour: colourOf(id), tracker }));
    return Object.assign(target, { label: label ?? `Target ${id}` });
  }
}
