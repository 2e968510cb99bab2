// The targets of one source, kept in step with a session. A target that is being compared is
// several on the server, one for each tracker: `ids` maps a tracker's name to that one's id.

import { colourOf } from "./marks.js";
import { dataUrl } from "./protocol.js";

const SESSION_GONE = ["session_not_found", "session_expired"];
const REOPEN_MS = 1000;

export class Follower {
  targets = [];
  #server;
  #mode;
  #handlers;
  #session;
  #trackers;
  #numbered = 0;
  #changes = Promise.resolve();
  #lastTracked = null;
  #closed = false;

  /**
   * `handlers`: `onState(state)` for the connection, `onError(error)`, and
   * `onPlaced(frameNumber, reading)` when a box has been drawn and has caught up.
   */
  constructor(server, mode, trackers, handlers) {
    this.#server = server;
    this.#mode = mode;
    this.#trackers = trackers;
    this.#handlers = handlers;
    this.#session = this.#open();
  }

  /** Gives the frame its `readings` and `trackMs`, unless the server skipped it. */
  async track(frame) {
    const session = await this.#session;
    const { number, timeS: timestampS, jpeg } = frame;
    const reply = await session.sendFrame(jpeg, { frame: number, timestampS }).catch((error) => {
      if (!SESSION_GONE.includes(error.code)) throw error;
      return { type: "skipped" };
    });
    if (reply.type !== "result") return;
    const readings = reply.targets.flatMap((result) => this.#readingsOf(result));
    this.#lastTracked = Object.assign(frame, { session, readings, trackMs: reply.timing_ms.track });
  }

  add(frame, box, label) {
    return this.#inTurn(async () => {
      const number = this.#numbered;
      const target = { number, colour: colourOf(number), ids: new Map() };
      target.label = label ?? `Target ${number}`;
      await this.#place(target, this.#trackers, frame, box);
      return target;
    });
  }

  correct(target, frame, box) {
    return this.#inTurn(async () => {
      if (this.targets.includes(target)) await this.#place(target, this.#trackers, frame, box);
    });
  }

  label(target, label) {
    target.label = label;
    return this.#inTurn(async () => {
      for (const id of target.ids.values())
        await this.#command({ type: "label", target: id, label });
    });
  }

  remove(target) {
    this.targets = this.targets.filter((other) => other !== target);
    return this.#inTurn(() => this.#drop(target, [...target.ids.keys()]));
  }

  /** A tracker that joins starts from where the others have each target in view. */
  setTrackers(trackers) {
    return this.#inTurn(async () => {
      this.#trackers = trackers;
      try {
        await this.#fillIn(this.#lastTracked);
      } finally {
        for (const target of this.targets) {
          await this.#drop(
            target,
            [...target.ids.keys()].filter((name) => !trackers.includes(name)),
          );
        }
      }
    });
  }

  /** What each tracker remembers of a target, as [tracker, insight] pairs. */
  insights(target) {
    const inspect = async ([name, id]) => [
      name,
      await this.#command({ type: "inspect", target: id }),
    ];
    return this.#inTurn(() => Promise.all([...target.ids].map(inspect)));
  }

  async close() {
    this.#closed = true;
    (await this.#session.catch(() => null))?.close();
  }

  async #open() {
    const onState = (state, error) => this.#stateChanged(state, error);
    for (;;) {
      try {
        return await this.#server.open({ targets: [] }, { mode: this.#mode, onState });
      } catch (error) {
        if (!error.retryable || this.#closed) throw error;
        this.#handlers.onState("reconnecting", error);
        await new Promise((resume) => setTimeout(resume, REOPEN_MS));
      }
    }
  }

  /** A server that keeps sessions in memory forgets them when it restarts: start another. */
  #stateChanged(state, error) {
    if (this.#closed) return;
    if (!SESSION_GONE.includes(error?.code)) return this.#handlers.onState(state, error);
    const frame = this.#lastTracked;
    for (const target of this.targets) target.ids.clear();
    this.#session = this.#open();
    this.#inTurn(() => this.#fillIn(frame)).catch(this.#handlers.onError);
  }

  async #fillIn(frame) {
    for (const target of this.targets) {
      const seen = frame?.readings.find(
        (each) => each.target === target && each.status === "tracking",
      );
      const missing = this.#trackers.filter((name) => !target.ids.has(name));
      if (seen) await this.#place(target, missing, frame, seen.box);
    }
  }

  async #place(target, trackers, frame, box) {
    const placement = { box, image: await dataUrl(frame.jpeg) };
    if (frame.session === (await this.#session)) placement.frame = frame.number;
    for (const tracker of trackers) {
      const change = target.ids.has(tracker)
        ? { type: "correct", target: target.ids.get(tracker) }
        : { type: "add", tracker, label: target.label };
      const ack = await this.#command({ ...change, ...placement });
      if (target.number === this.#numbered) {
        this.#numbered++;
        this.targets.push(target);
      }
      target.ids.set(tracker, ack.target.id);
      target.placedAt = ack.next_frame - 1;
      for (const reading of this.#readingsOf(ack.target)) {
        this.#handlers.onPlaced(target.placedAt, reading);
      }
    }
  }

  async #drop(target, trackers) {
    for (const tracker of trackers) {
      const id = target.ids.get(tracker);
      target.ids.delete(tracker);
      await this.#command({ type: "remove", target: id });
    }
  }

  #readingsOf({ id, box, score, status }) {
    return this.targets.flatMap((target) =>
      [...target.ids]
        .filter(([, serverId]) => serverId === id)
        .map(([tracker]) => ({ target, tracker, box, score, status })),
    );
  }

  async #command(fields) {
    return (await this.#session).command(fields);
  }

  /** Changes run one after another, so that each knows the ids that the last was given. */
  #inTurn(change) {
    const done = this.#changes.then(change);
    this.#changes = done.catch(() => {});
    return done;
  }
}
