// The record of a live run: every reading, for the trails, the scores and the download.
// A reading is {target, tracker, box, score, status}, and perhaps `velocity` and `origin`.

export const TRAIL_S = 1.5;

const isLike = (one) => (other) => one.target === other.target && one.tracker === other.tracker;

export const withReading = (readings, reading) => [
  ...readings.filter((other) => !isLike(reading)(other)),
  reading,
];

export function drawnReading(target, tracker, box) {
  return { target, tracker, box, score: 1, status: "tracking" };
}

export const centreOf = ([x, y, w, h]) => [x + w / 2, y + h / 2];

export class Track {
  #frames = [];
  #targets = new Set();
  #redrawings = [];

  get empty() {
    return [...this.#targets].every(({ removed }) => removed);
  }

  get frameCount() {
    return this.#frames.at(-1).number + 1;
  }

  /** The newest frame may be added again, with a box that was just drawn on it. */
  add({ number, timeS, sizeWh, readings }) {
    if (this.#frames.at(-1)?.number === number) this.#frames.pop();
    this.#frames.push({ number, timeS, sizeWh, readings });
    for (const { target } of readings) this.#targets.add(target);
  }

  /**
   * A box was drawn on a past frame: {target, tracker, number, box, caughtUp}. The last is the
   * target's state on the newest frame, with that frame's `number`. The frames in between
   * were answered before the server knew of it.
   */
  redraw(redrawing) {
    this.#redrawings.push(redrawing);
  }

  /** The frames of the `spanS` seconds up to `last`, oldest first. */
  recent(spanS, last = this.#frames.at(-1)) {
    const after = (isEarlier) => this.#frames.findLastIndex(isEarlier) + 1;
    return this.#frames.slice(
      after(({ timeS }) => timeS < last.timeS - spanS),
      after(({ number }) => number <= last.number),
    );
  }

  /** The centres that led to a reading on a frame, since its target was last placed or found. */
  trail(reading, frame) {
    const points = [];
    for (const { number, readings } of this.recent(TRAIL_S, frame).reverse()) {
      const earlier = readings.find(isLike(reading));
      if (!earlier || earlier.status === "lost" || number < reading.target.placedAt) break;
      points.unshift(centreOf(earlier.box));
    }
    return points;
  }

  /** The frames that have a box, as they stand after all corrections and removals. */
  frames() {
    const corrected = (frame) => {
      const mend = (readings, redrawing) => {
        const reading = redrawnOn(frame.number, redrawing);
        return reading ? withReading(readings, reading) : readings;
      };
      const readings = this.#redrawings.reduce(mend, frame.readings);
      return { ...frame, readings: readings.filter(({ target }) => !target.removed) };
    };
    return this.#frames.map(corrected).filter(({ readings }) => readings.length);
  }
}

/** The server tells only where catching up ended, so the way there is marked as filled in. */
function redrawnOn(number, { target, tracker, box, caughtUp, number: drawnOn }) {
  if (number === drawnOn) return drawnReading(target, tracker, box);
  if (number < drawnOn || number > caughtUp.number) return null;
  if (number === caughtUp.number) return { ...caughtUp, target, tracker };
  const share = (number - drawnOn) / (caughtUp.number - drawnOn);
  const between = box.map((value, at) => value + share * (caughtUp.box[at] - value));
  return { target, tracker, box: between, score: 0, status: "occluded", origin: "interpolated" };
}
