// Where each tracker last saw a target: what a tracker starts from when nobody draws it a box.
// A sighting is {frame, box}, so a box is only ever used with its own picture.

const CLEAR_SCORE = 0.9; // below it, the last frames before a cover show mostly the cover

export class Sightings {
  #present = new Map();
  #clear = new Map();

  note(frame, { tracker, box, score, status }) {
    const sighting = status === "tracking" ? { frame, box } : null;
    this.#present.set(tracker, sighting);
    if (sighting && score >= CLEAR_SCORE) this.#clear.set(tracker, sighting);
  }

  /** A tracker goes on from its own sighting. Only one that has never run takes another's. */
  startFor(tracker) {
    const sources = this.#clear.has(tracker) ? [tracker] : [...this.#clear.keys()];
    return [this.#present, this.#clear]
      .flatMap((sightings) => sources.map((source) => sightings.get(source)))
      .find(Boolean);
  }

  keepOnly(trackers) {
    const leaving = [...this.#clear.keys()].filter((tracker) => !trackers.includes(tracker));
    for (const tracker of leaving) this.#clear.delete(tracker);
  }
}
