// The record of a run: every reading, for the trails, the timeline and the download.
// A reading is {target, tracker, box, score, status}.

const TRAIL_S = 1.5;
const COLUMNS = "frame,target,x,y,w,h,score,status,time_s,tracker,label";

export class Track {
  #frames = [];

  get empty() {
    return this.#frames.length === 0;
  }

  /** The newest frame may be added again, with a box that was just drawn on it. */
  add({ number, timeS, readings }) {
    if (this.#frames.at(-1)?.number === number) this.#frames.pop();
    if (readings.length) this.#frames.push({ number, timeS, readings });
  }

  /** The frames of the last `spanS` seconds, oldest first. */
  recent(spanS) {
    const earliestS = this.#frames.at(-1)?.timeS - spanS;
    return this.#frames.slice(this.#frames.findLastIndex(({ timeS }) => timeS < earliestS) + 1);
  }

  /** The centres that led to a reading, since its target was last placed or found. */
  trail({ target, tracker }) {
    const points = [];
    for (const { number, readings } of this.recent(TRAIL_S).reverse()) {
      const earlier = readings.find((each) => each.target === target && each.tracker === tracker);
      if (!earlier || earlier.status === "lost" || number < target.placedAt) break;
      const [x, y, w, h] = earlier.box;
      points.unshift([x + w / 2, y + h / 2]);
    }
    return points;
  }

  csv() {
    const lines = this.#frames.flatMap(({ number, timeS, readings }) =>
      readings.map(({ target, tracker, box, score, status }) => {
        const cells = [number, target.number, ...box.map((value) => value.toFixed(2))];
        cells.push(score.toFixed(3), status, timeS.toFixed(3), tracker, textCell(target.label));
        return cells.join(",");
      }),
    );
    return `${[COLUMNS, ...lines].join("\n")}\n`;
  }
}

/** Quoted, and with a leading apostrophe where a spreadsheet would see a formula. */
function textCell(text) {
  const inert = /^\s*[=+\-@]|^[\t\r]/.test(text) ? `'${text}` : text;
  return `"${inert.replaceAll('"', '""')}"`;
}
