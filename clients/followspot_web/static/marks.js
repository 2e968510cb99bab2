// How targets look, and drawing them over a frame.

const COLOURS = ["#ffc857", "#56d4ff", "#ff8fc7", "#7ee787", "#c4a7ff", "#ff9d5c"];
const INK = "#10131b";
const TAG_HEIGHT = 20;

/** Each status differs in symbol, word and line, so that colour is never needed to tell. */
export const STATUSES = {
  tracking: { text: "● Tracking", dash: [] },
  occluded: { text: "◐ Occluded", dash: [9, 6] },
  lost: { text: "✕ Lost", dash: [2, 6] },
};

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

/** Draw marks, each {box, status, label, colour, trail}, for a frame `frameWidth` pixels wide. */
export function drawMarks(canvas, frameWidth, marks) {
  const { pen, width } = freshPen(canvas);
  const scaled = (values) => values.map((value) => (value * width) / frameWidth);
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
  const text = status === "tracking" ? label : `${label}  ${STATUSES[status].text}`;
  const tagWidth = Math.min(pen.measureText(text).width + 12, width);
  const left = Math.max(0, Math.min(x - 1, width - tagWidth));
  const top = y > TAG_HEIGHT + 3 ? y - TAG_HEIGHT - 3 : Math.max(y + h + 3, 0);
  pen.fillStyle = colour;
  pen.beginPath();
  pen.roundRect(left, top, tagWidth, TAG_HEIGHT, 4);
  pen.fill();
  pen.fillStyle = INK;
  pen.fillText(text, left + 6, top + TAG_HEIGHT / 2 + 0.5, tagWidth - 12);
}
