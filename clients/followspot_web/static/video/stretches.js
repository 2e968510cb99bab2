// Has the server track each stretch between two keyframes, and keeps what it found. A stretch
// depends on its two ends alone, so a change of keyframes leaves all others as they are.

const MAX_UNUSED = 100; // kept for undo
const MAX_BEGUN = 8; // the server keeps only so many trackers waiting
const TURN_FRAMES = 300;

class Stretch {
  /** By frame number less `first`. They are its passes' own until the stretch is done. */
  points = [];
  count = 0;
  state = "pending"; // then "done" or "failed"
  #runs = null;

  constructor(tracker, before, after) {
    this.request = { type: "track", tracker, before, after };
    this.key = JSON.stringify([tracker, before, after]);
    this.first = before?.frame ?? 0;
    this.end = after?.frame ?? Infinity;
    this.lastKeyframe = (after ?? before).frame;
  }

  take(points, done) {
    if (done) [this.points, this.state] = [[], "done"];
    for (const point of points) {
      if (point.frame < this.end) this.points[point.frame - this.first] = point;
    }
    this.count += points.length;
    this.#runs = null;
  }

  /** Neighbouring frames of one kind, as {kind, first, last}. */
  get runs() {
    if (this.#runs) return this.#runs;
    const runs = (this.#runs = []);
    this.points.forEach((point) => {
      const [kind, run] = [kindOf(point), runs.at(-1)];
      if (run?.kind === kind && run.last === point.frame - 1) run.last++;
      else runs.push({ kind, first: point.frame, last: point.frame });
    });
    return runs;
  }

  /** How many of the steps that it takes are still to come, roughly. */
  stepsLeft(frameCount) {
    const passes = [this.request.before, this.request.after].filter((end) => end?.box).length;
    const steps = passes * (Math.min(this.end, frameCount) - this.first);
    return this.state === "pending" ? Math.max(steps - this.count, 1) : 0;
  }
}

function kindOf({ box, status, doubtful }) {
  if (!box) return "absent";
  return status === "lost" ? "lost" : doubtful ? "doubtful" : "sure";
}

/** One target's stretches under one tracker, in order. */
class Lane {
  constructor(target, tracker, stretches) {
    Object.assign(this, { target, tracker, stretches });
  }

  stretchAt(frame) {
    let [low, high] = [0, this.stretches.length - 1];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (this.stretches[middle].end <= frame) low = middle + 1;
      else high = middle;
    }
    return this.stretches[low];
  }

  /** Null while the frame has not been tracked. A keyframe's own is known at once. */
  readingAt(frame) {
    const { points, first, request } = this.stretchAt(frame);
    const isKeyframe = request.before?.frame === frame;
    const point = points[frame - first] ?? (isKeyframe ? givenBy(request.before) : null);
    const origin = isKeyframe && point.box ? "keyframe" : point?.origin;
    return point && { ...point, origin, isKeyframe, target: this.target, tracker: this.tracker };
  }
}

function givenBy({ box }) {
  return box
    ? { box, score: 1, status: "tracking" }
    : { box, score: 0, status: "lost", origin: "absent" };
}

export class Stretches {
  lanes = [];
  /** The frame around which the work goes first. */
  focus = 0;
  #recording;
  #handlers;
  #known = new Map();
  #pending = [];
  #working = null;

  /** `handlers`: `stored(key)` gives earlier points, `onPoints(stretch)`, `onError(error)`. */
  constructor(recording, handlers) {
    this.#recording = recording;
    this.#handlers = handlers;
  }

  get isBusy() {
    return this.#pending.length > 0;
  }

  get stepsLeft() {
    const frameCount = this.#recording.expectedCount;
    return this.#pending.reduce((sum, stretch) => sum + stretch.stepsLeft(frameCount), 0);
  }

  /** Those that the lanes are made of. */
  get used() {
    return this.lanes.flatMap(({ stretches }) => stretches);
  }

  async finished() {
    while (this.#working) await this.#working;
  }

  plan(targets, trackers) {
    const laneOf = (target, tracker) => {
      const ends = [null, ...target.keyframes, null].slice(target.keyframes[0].frame ? 0 : 1);
      const pairs = ends.slice(1).map((after, at) => new Stretch(tracker, ends[at], after));
      return new Lane(
        target,
        tracker,
        pairs.map((stretch) => this.#intern(stretch)),
      );
    };
    this.lanes = targets.flatMap((target) => trackers.map((tracker) => laneOf(target, tracker)));
    const used = new Set(this.used);
    const unused = [...this.#known.values()].filter((stretch) => !used.has(stretch));
    for (const { key } of unused.slice(0, -MAX_UNUSED)) this.#known.delete(key);
    this.#pending = [...used].filter(({ state }) => state === "pending");
    if (this.isBusy) this.#working ??= this.#work();
  }

  #intern(fresh) {
    const known = this.#known.get(fresh.key);
    const stretch = known?.state === "done" || this.#pending.includes(known) ? known : fresh;
    const stored = stretch === fresh && this.#handlers.stored(fresh.key);
    if (stored) stretch.take(stored, true);
    this.#known.delete(stretch.key);
    this.#known.set(stretch.key, stretch);
    return stretch;
  }

  async #work() {
    for (let stretch = null; this.isBusy;) {
      stretch = this.#mostWanted(stretch);
      try {
        const request = { ...stretch.request, received: stretch.count };
        const { points, done } = await this.#recording.request(request, stretch.lastKeyframe);
        stretch.take(points, done);
      } catch (error) {
        stretch.state = "failed";
        this.#handlers.onError(error);
      }
      this.#pending = this.#pending.filter(({ state }) => state === "pending");
      this.#handlers.onPoints(stretch);
    }
    this.#working = null;
  }

  /** Long ones take turns, so that every target is soon known near the focus. */
  #mostWanted(current) {
    const begun = this.#pending.filter(({ count }) => count > 0);
    const rank = (stretch) => {
      const distance = Math.max(stretch.first - this.focus, this.focus - stretch.end + 1, 0);
      const turn = Math.floor((distance + stretch.count) / TURN_FRAMES);
      const isScanned = this.#recording.hasReached(stretch.lastKeyframe);
      return (isScanned ? turn : 2 ** 32) - (stretch === current ? 1 : 1 / (2 + distance));
    };
    const candidates = begun.length >= MAX_BEGUN ? begun : this.#pending;
    return candidates.reduce((best, stretch) => (rank(stretch) < rank(best) ? stretch : best));
  }
}
