// How targets look, and drawing them over a frame.

const COLOURS = ["#ffc857", "#56d4ff", "#ff8fc7", "#7ee787", "#c4a7ff", "#ff9d5c"];
const INK = "#10131b";
const [TAG_HEIGHT, SMALL_TAG_HEIGHT] = [20, 15];
const SMALL_PANE_PX = 480;
const MAX_TAG_SHARE = 0.4; // of the pane's width

/** Each status differs in symbol, word and line, so that colour is never needed to tell. */
export const STATUSES = {
  tracking: { text: "● Tracking", dash: [] },
  occluded: { text: "◐ Occluded", dash: [9, 6] },
  lost: { text: "✕ Lost", dash: [2, 6] },
  keyframe: { text: "◆ Keyframe", dash: [] },
  interpolated: { text: "◌ Filled in", dash: [9, 6] },
  absent: { text: "∅ Absent" },
  pending: { text: "… Waiting" },
  unplaced: { text: "! Needs a box" },
};

/** A key of STATUSES. Where a box came from says more than its status, unless it was tracked. */
export const standingOf = ({ status, origin }) => (origin in STATUSES ? origin : status);

export const nameOf = ({ label, number }) => label || `Target ${number}`;

export const colourOf = (number) => COLOURS[number % COLOURS.length];

/** A cleared context whose units are CSS pixels, with the canvas's size in them. */
export function freshPen(canvas) {
  const [width, height] = [canvas.clientWidth, canvas.clientHeight];
  const [columns, rows] = [width, height].map((side) => Math.round(side * devicePixelRatio));
  if (canvas.width !== columns || canvas.height !== rows) {
    Object.assign(canvas, { width: columns, height: rows });
  }
  const pen = canvas.getContext("2d");
  pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  pen.clearRect(0, 0, width, height);
  pen.font = "600 12px Inter, system-ui, sans-serif";
  pen.textBaseline = "middle";
  pen.lineJoin = "round";
  return { pen, width, height };
}

/** The text, or as much of its start as fits. */
export function shortened(pen, text, width) {
  if (pen.measureText(text).width <= width) return text;
  const letters = [...text];
  while (letters.length && pen.measureText(`${letters.join("")}…`).width > width) letters.pop();
  return `${letters.join("")}…`;
}

/** Draw marks, each {box, status, label, colour, trail}, for a frame of `sizeWh` pixels. */
export function drawMarks(canvas, sizeWh, marks) {
  const { pen, width, height } = freshPen(canvas);
  const scaled = (xys) =>
    xys.map((value, at) => (value * [width, height][at % 2]) / sizeWh[at % 2]);
  if (width < SMALL_PANE_PX) pen.font = pen.font.replace("12px", "10px");
  for (const mark of marks) drawTrail(pen, mark.trail.map(scaled), mark.colour);
  for (const mark of marks) drawBox(pen, scaled(mark.box), mark);
  for (const mark of marks) drawTag(pen, scaled(mark.box), mark, width);
}

function drawTrail(pen, points, colour) {
  pen.strokeStyle = colour;
  pen.lineWidth = 2;
  for (let index = 1; index < points.length; index++) {
    pen.globalAlpha = (0.9 * index) / points.length;
    pen.beginPath();
    pen.moveTo(...points[index - 1]);
    pen.lineTo(...points[index]);
    pen.stroke();
  }
  pen.globalAlpha = 1;
}

function drawBox(pen, box, { status, colour }) {
  pen.setLineDash(STATUSES[status].dash);
  for (const [strokeStyle, lineWidth] of [
    ["#00000080", 4],
    [colour, 2],
  ]) {
    Object.assign(pen, { strokeStyle, lineWidth });
    pen.strokeRect(...box);
  }
  pen.setLineDash([]);
}

function drawTag(pen, [x, y, , h], { status, label, colour }, width) {
  const isSmall = width < SMALL_PANE_PX;
  const tagHeight = isSmall ? SMALL_TAG_HEIGHT : TAG_HEIGHT;
  const name = shortened(pen, label, MAX_TAG_SHARE * width);
  const standing = isSmall ? STATUSES[status].text[0] : STATUSES[status].text;
  const text = status === "tracking" ? name : `${name}  ${standing}`;
  const tagWidth = Math.min(pen.measureText(text).width + 12, width);
  const left = Math.max(0, Math.min(x - 1, width - tagWidth));
  const top = y > tagHeight + 3 ? y - tagHeight - 3 : Math.max(y + h + 3, 0);
  pen.fillStyle = colour;
  pen.beginPath();
  pen.roundRect(left, top, tagWidth, tagHeight, 4);
  pen.fill();
  pen.fillStyle = INK;
  pen.fillText(text, left + 6, top + tagHeight / 2 + 0.5, tagWidth - 12);
}
