// The targets of one live source, kept in step with a session. A target that is being compared is
// several on the server, one for each tracker: `ids` maps a tracker's name to that one's id.

import { sleep } from "./dom.js";
import { colourOf } from "./marks.js";
import { dataUrl } from "./protocol.js";
import { Sightings } from "./sightings.js";
import { drawnReading } from "./track.js";

const REOPEN_MS = 1000;

const isSessionGone = (error) => ["session_not_found", "session_expired"].includes(error?.code);

export class Follower {
  targets = [];
  #server;
  #mode;
  #handlers;
  #session;
  #trackers;
  #everListed = [];
  #changes = Promise.resolve();
  #closed = false;

  /**
   * `handlers`: `onState(state)` for the connection, `onError(error)`, and for a box in turn
   * `onDrawn(frame, reading)`, `onPlaced(frameNumber, reading)` once it has caught up, and
   * `onRedrawn(redrawing)`, as `Track.redraw` takes it.
   */
  constructor(server, mode, trackers, handlers) {
    this.#server = server;
    this.#mode = mode;
    this.#trackers = trackers;
    this.#handlers = handlers;
    this.#session = this.#open();
  }

  /** Gives the frame its `readings` and `trackMs`, unless the server skipped it. */
  track(frame) {
    return this.#withSession(async (session) => {
      const { number, timeS: timestampS, jpeg } = frame;
      const reply = await session.sendFrame(jpeg, { frame: number, timestampS });
      if (reply.type !== "result") return;
      const readings = reply.targets.flatMap((result) => this.#readingsOf(result));
      Object.assign(frame, { session, readings, trackMs: reply.timing_ms.track });
      for (const reading of readings) reading.target.sightings.note(frame, reading);
    });
  }

  async add(frame, box, label = null) {
    const number = this.#everListed.length;
    const target = { number, label, colour: colourOf(number) };
    Object.assign(target, { ids: new Map(), unplaced: new Set(), sightings: new Sightings() });
    this.targets.push(target);
    this.#everListed.push(target);
    await this.correct(target, frame, box).catch((error) => {
      if (target.ids.size === 0) this.#unlist(target);
      if (target.removed && this.#everListed.at(-1) === target) this.#everListed.pop();
      throw error;
    });
    return target;
  }

  correct(target, frame, box) {
    for (const tracker of this.#trackers) {
      this.#handlers.onDrawn(frame, drawnReading(target, tracker, box));
    }
    return this.#inTurn(async (session) => {
      for (const tracker of target.removed ? [] : this.#trackers) {
        const caughtUp = await this.#place(session, target, tracker, { frame, box });
        this.#handlers.onRedrawn({ target, tracker, box, number: frame.number, caughtUp });
      }
    });
  }

  label(target, label) {
    target.label = label;
    return this.#inTurn(async (session) => {
      for (const id of target.ids.values())
        await session.command({ type: "label", target: id, label });
    });
  }

  /** Gives a function that brings the target back. */
  async remove(target) {
    this.#unlist(target);
    this.#inTurn((session) => this.#drop(session, target, [])).catch(this.#handlers.onError);
    return () => {
      target.removed = false;
      this.targets = [...this.targets, target].sort((a, b) => a.number - b.number);
      return this.#inTurn((session) => this.#fillIn(session));
    };
  }

  setTrackers(trackers) {
    return this.#inTurn(async (session) => {
      this.#trackers = trackers;
      await this.#fillIn(session);
      for (const target of this.targets) {
        await this.#drop(session, target, trackers);
        target.sightings.keepOnly(trackers);
      }
    });
  }

  /** What each tracker remembers of a target, as [tracker, insight] pairs. */
  insights(target) {
    return this.#inTurn((session) => {
      const inspect = async ([name, id]) => [
        name,
        await session.command({ type: "inspect", target: id }),
      ];
      return Promise.all([...target.ids].map(inspect));
    });
  }

  async close() {
    this.#closed = true;
    (await this.#session.catch(() => null))?.close();
  }

  /** A session that has every target, before any frame reaches it. */
  async #open() {
    const onState = (state, error) => this.#stateChanged(state, error);
    for (;;) {
      try {
        const session = await this.#server.open({ targets: [] }, { mode: this.#mode, onState });
        await this.#fillIn(session).catch(() => {}); // it has gone too, and the next is on its way
        return session;
      } catch (error) {
        if (!error.retryable || this.#closed) throw error;
        this.#handlers.onState("reconnecting", error);
        await sleep(REOPEN_MS);
      }
    }
  }

  /** A server that keeps sessions in memory forgets them when it restarts: start another. */
  #stateChanged(state, error) {
    if (this.#closed) return;
    if (!isSessionGone(error)) return this.#handlers.onState(state, error);
    for (const target of this.#everListed) target.ids.clear();
    this.#session = this.#open();
  }

  /** Starts each tracker that lacks a target from where that was last seen. */
  async #fillIn(session) {
    for (const target of this.targets) {
      for (const tracker of this.#trackers.filter((name) => !target.ids.has(name))) {
        const sighting = target.sightings.startFor(tracker);
        if (!sighting) continue; // its first box is still on the way
        await this.#place(session, target, tracker, sighting).catch((error) => {
          if (isSessionGone(error)) throw error;
          target.unplaced.add(tracker);
        });
      }
    }
  }

  /** Gives the target's state on the newest frame, with that frame's `number`. */
  async #place(session, target, tracker, { frame, box }) {
    const change = target.ids.has(tracker)
      ? { type: "correct", target: target.ids.get(tracker) }
      : { type: "add", tracker, label: target.label };
    const catchesUp = frame.session === session;
    const placement = { box, image: await dataUrl(frame.jpeg) };
    if (catchesUp) placement.frame = frame.number;
    const ack = await session.command({ ...change, ...placement });
    target.ids.set(tracker, ack.target.id);
    target.unplaced.delete(tracker);
    target.sightings.note(frame, drawnReading(target, tracker, box));
    target.placedAt = catchesUp ? ack.next_frame - 1 : frame.number;
    for (const reading of catchesUp ? this.#readingsOf(ack.target) : []) {
      this.#handlers.onPlaced(target.placedAt, reading);
    }
    return { ...ack.target, number: target.placedAt };
  }

  #unlist(target) {
    target.removed = true;
    this.targets = this.targets.filter((other) => other !== target);
  }

  async #drop(session, target, keptTrackers) {
    for (const [tracker, id] of target.ids) {
      if (keptTrackers.includes(tracker)) continue;
      target.ids.delete(tracker);
      await session.command({ type: "remove", target: id });
    }
  }

  #readingsOf({ id, box, score, status, velocity }) {
    return this.targets.flatMap((target) =>
      [...target.ids]
        .filter(([, serverId]) => serverId === id)
        .map(([tracker]) => ({ target, tracker, box, score, status, velocity })),
    );
  }

  /** Work that loses its session is done again on the next. */
  async #withSession(work) {
    for (;;) {
      try {
        return await work(await this.#session);
      } catch (error) {
        if (!isSessionGone(error) || this.#closed) throw error;
      }
    }
  }

  /** Changes run one after another, so that each knows the ids that the last was given. */
  #inTurn(change) {
    const done = this.#changes.then(() => this.#withSession(change));
    this.#changes = done.catch(() => {});
    return done;
  }
}
