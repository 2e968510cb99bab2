// Each target's recent scores as a line, hatched underneath while it was not tracking.

import { freshPen } from "./marks.js";

const SPAN_S = 10;
const AXIS_PX = 26;
const MARGIN_PX = 7;
const HATCH_PX = 5;

/** Further trackers' lines are dashed, in the order of `trackers`. */
const DASHES = [[], [7, 4], [2, 3], [9, 3, 2, 3]];

export function drawScores(canvas, track, trackers) {
  const { pen, width, height } = freshPen(canvas);
  const frames = track.recent(SPAN_S);
  const x = (timeS) => width - ((frames.at(-1).timeS - timeS) / SPAN_S) * (width - AXIS_PX);
  const y = (score) => height - MARGIN_PX - score * (height - 2 * MARGIN_PX);
  for (const score of [0, 0.5, 1]) {
    pen.fillStyle = "#9aa3b8";
    pen.fillText(score, 0, y(score));
    pen.fillStyle = "#2d3447";
    pen.fillRect(AXIS_PX, Math.round(y(score)), width, 1);
  }
  const points = frames.flatMap(({ timeS, readings }) =>
    readings
      .filter(({ target }) => !target.removed)
      .map((reading) => ({ ...reading, x: x(timeS), y: y(reading.score) })),
  );
  const lines = Map.groupBy(points, ({ target, tracker }) => `${target.number} ${tracker}`);
  for (const line of lines.values()) {
    pen.strokeStyle = pen.fillStyle = line[0].target.colour;
    hatchDoubt(pen, line, y(1), y(0));
    strokeLine(pen, line, DASHES[trackers.indexOf(line[0].tracker)] ?? []);
  }
}

function strokeLine(pen, points, dash) {
  pen.lineWidth = 1.75;
  pen.setLineDash(dash);
  pen.beginPath();
  for (const { x, y } of points) pen.lineTo(x, y);
  pen.stroke();
}

function hatchDoubt(pen, points, top, bottom) {
  const doubtful = points.filter(({ status }) => status !== "tracking");
  pen.globalAlpha = 0.3;
  for (const column of new Set(doubtful.map(({ x }) => Math.round(x / HATCH_PX)))) {
    pen.fillRect(column * HATCH_PX, top, 1, bottom - top);
  }
  pen.globalAlpha = 1;
}
