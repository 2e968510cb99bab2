// A socket on which each message gets one reply, and whose server forgets it when it drops.

import { Connection, FollowspotError } from "./protocol.js";

const SILENCE_MS = 120_000; // a new server compiles first, and some videos seek slowly

export class Channel {
  #connection;
  #awaited = [];

  /**
   * `probePath` is asked whether the server is back. `onState` is a session's, and `onDrop(code)`
   * hears of a drop before the messages under way fail with the code `dropped`.
   */
  constructor(server, path, probePath, { onState, onDrop = () => {} }) {
    this.#connection = new Connection(server, path, probePath, {
      onMessage: (data) => this.#receive(data),
      onDrop: (code) => {
        onDrop(code);
        this.#abandon(dropped());
      },
      onState: (state, error) => {
        if (state === "closed") this.#abandon(error);
        onState(state, error);
      },
    });
  }

  /** Takes fields or bytes, and gives the reply's fields or bytes. */
  send(message) {
    if (!this.#connection.isOpen) return Promise.reject(this.#connection.ended ?? dropped());
    this.#connection.send(message instanceof ArrayBuffer ? message : JSON.stringify(message));
    return new Promise((resolve, reject) => {
      if (this.#awaited.push({ resolve, reject }) === 1) this.#connection.expect(true, SILENCE_MS);
    });
  }

  close(error = new FollowspotError("closed", "the connection was closed")) {
    this.#connection.end(error);
  }

  #receive(data) {
    const { resolve, reject } = this.#awaited.shift();
    const reply = typeof data === "string" ? JSON.parse(data) : data;
    this.#connection.expect(this.#awaited.length > 0, SILENCE_MS);
    if (reply.type !== "error") resolve(reply);
    else reject(new FollowspotError(reply.code, reply.message, reply.code === "over_capacity"));
  }

  #abandon(error) {
    for (const { reject } of this.#awaited.splice(0)) reject(error);
  }
}

export const dropped = () => new FollowspotError("dropped", "the connection dropped", true);
