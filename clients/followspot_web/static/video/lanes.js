// The timeline's picture: a ruler, and a lane for each target along the video.

import { clamp } from "../dom.js";
import { freshPen, nameOf, shortened } from "../marks.js";

const [RULER_PX, LANE_PX, BAR_PX, MARGIN_PX] = [24, 28, 14, 8];
const [NAMES_PX, NARROW_NAMES_PX, NARROW_PX] = [120, 34, 520];
const MIN_TICK_GAP_PX = 64;
const [DIAMOND_PX, SWATCH_PX] = [6, 20];
const SNAP_PX = 7;
const MIN_SPAN_FRAMES = 30;
const [TEXT, MUTED, LINE, EMPTY, INK] = ["#e9ecf4", "#9aa3b8", "#2d3447", "#0d0f16", "#10131b"];

/** Each kind differs in shape too, so that colour is never needed to tell. */
const LOOKS = {
  sure: { colour: "#3d9970", height: 0.45 },
  doubtful: { colour: "#ffc857", height: 1 },
  lost: { colour: "#ff6b6b", height: 1, hatched: true },
  absent: { colour: "#6b748a", height: 0.12 },
};

export class Lanes {
  #canvas;
  #first = 0; // the frames in view
  #span = Infinity;
  #count = 1;
  #position = 0;
  #lanes = [];

  /** `onPick(frame, target)` hears a press or a drag. A drag names no target. */
  constructor(canvas, onPick) {
    this.#canvas = canvas;
    canvas.onpointerdown = (event) => {
      if (event.button !== 0) return;
      const lane = this.#lanes[Math.floor((event.offsetY - RULER_PX) / LANE_PX)];
      if (event.offsetX < this.#left - MARGIN_PX) return onPick(this.#position, lane?.target);
      canvas.setPointerCapture(event.pointerId);
      onPick(this.#keyframeNear(lane, event.offsetX) ?? this.#frameAt(event.offsetX), lane?.target);
    };
    canvas.onpointermove = (event) => {
      const hasMoved = event.movementX !== 0;
      if (hasMoved && canvas.hasPointerCapture(event.pointerId))
        onPick(this.#frameAt(event.offsetX));
    };
    canvas.addEventListener("wheel", (event) => this.#wheel(event), { passive: false });
  }

  get canZoomIn() {
    return this.#visible > MIN_SPAN_FRAMES;
  }

  get canZoomOut() {
    return this.#visible < this.#count;
  }

  showWhole() {
    [this.#first, this.#span] = [0, Infinity];
  }

  /** Above 1 shows fewer frames. `around` stays where it is. */
  zoom(factor, around = this.#position) {
    const span = Math.max(this.#visible / factor, MIN_SPAN_FRAMES);
    this.#first = around - ((around - this.#first) * span) / this.#visible;
    this.#span = span >= this.#count ? Infinity : span;
  }

  draw(lanes, { count, position, selected, showTrackers }) {
    const isOutOfView = position < this.#first || position >= this.#first + this.#visible;
    if (position !== this.#position && isOutOfView) this.#first = position - this.#visible / 4;
    [this.#lanes, this.#count, this.#position] = [lanes, count, position];
    this.#first = clamp(this.#first, 0, count - this.#visible);
    this.#canvas.style.height = `${RULER_PX + Math.max(lanes.length, 1) * LANE_PX}px`;
    const { pen, width, height } = freshPen(this.#canvas);
    lanes.forEach((lane, row) => this.#drawName(pen, lane, middleOf(row), selected, showTrackers));
    pen.save();
    pen.beginPath();
    pen.rect(this.#left - MARGIN_PX, 0, width, height);
    pen.clip();
    this.#drawRuler(pen);
    pen.fillStyle = EMPTY;
    for (let row = 0; row < Math.max(lanes.length, 1); row++) {
      pen.fillRect(this.#left, middleOf(row) - BAR_PX / 2 - 2, this.#width, BAR_PX + 4);
    }
    lanes.forEach((lane, row) => this.#drawRuns(pen, lane, middleOf(row)));
    this.#drawPlayhead(pen, height);
    lanes.forEach((lane, row) => this.#drawKeyframes(pen, lane.target, middleOf(row)));
    pen.restore();
  }

  get #visible() {
    return Math.min(this.#span, this.#count);
  }

  get #left() {
    return this.#canvas.clientWidth < NARROW_PX ? NARROW_NAMES_PX : NAMES_PX;
  }

  get #width() {
    return this.#canvas.clientWidth - this.#left - MARGIN_PX;
  }

  /** Of the frame's left edge. */
  #x(frame) {
    return this.#left + ((frame - this.#first) / this.#visible) * this.#width;
  }

  #frameAt(x) {
    return Math.floor(this.#first + ((x - this.#left) / this.#width) * this.#visible);
  }

  #keyframeNear(lane, x) {
    const distance = ({ frame }) => Math.abs(this.#x(frame + 0.5) - x);
    const near = lane?.target.keyframes.filter((keyframe) => distance(keyframe) <= SNAP_PX);
    return near?.sort((a, b) => distance(a) - distance(b))[0]?.frame;
  }

  /** A plain turn of the wheel is left to the page. A touchpad's pinch comes with Ctrl. */
  #wheel(event) {
    const sideways = event.shiftKey ? event.deltaX || event.deltaY : event.deltaX;
    if (event.ctrlKey) this.zoom(2 ** (-event.deltaY / 200), this.#frameAt(event.offsetX));
    else if (sideways) this.#first += (sideways / this.#width) * this.#visible;
    else return;
    event.preventDefault();
  }

  #drawName(pen, { target, tracker }, y, selected, showTrackers) {
    pen.fillStyle = target.colour;
    pen.beginPath();
    pen.roundRect(0, y - SWATCH_PX / 2, SWATCH_PX, SWATCH_PX, 5);
    pen.fill();
    Object.assign(pen, { fillStyle: INK, textAlign: "center" });
    pen.fillText(target.number, SWATCH_PX / 2, y + 0.5, SWATCH_PX - 2);
    Object.assign(pen, { fillStyle: target === selected ? TEXT : MUTED, textAlign: "start" });
    const [left, name] = [SWATCH_PX + MARGIN_PX, showTrackers ? tracker : nameOf(target)];
    const room = this.#left - left - MARGIN_PX;
    if (room > 0) pen.fillText(shortened(pen, name, room), left, y + 0.5);
  }

  #drawRuler(pen) {
    const least = Math.max((MIN_TICK_GAP_PX * this.#visible) / this.#width, 1);
    const decade = 10 ** Math.floor(Math.log10(least));
    const step = [1, 2, 5, 10].map((times) => times * decade).find((frames) => frames >= least);
    pen.font = pen.font.replace("600 12px", "11px");
    const end = this.#first + this.#visible;
    for (let frame = Math.ceil(this.#first / step) * step; frame < end; frame += step) {
      const x = Math.round(this.#x(frame + 0.5));
      pen.fillStyle = LINE;
      pen.fillRect(x, 4, 1, RULER_PX - 4);
      pen.fillStyle = MUTED;
      const fits = x + 5 + pen.measureText(frame).width < this.#canvas.clientWidth;
      if (fits) pen.fillText(frame, x + 5, 11);
    }
  }

  /** Doubts are drawn last, and at least two pixels wide, so that none hides in a long video. */
  #drawRuns(pen, { stretches }, y) {
    for (const kind of ["sure", "absent", "doubtful", "lost"]) {
      const { colour, height, hatched } = LOOKS[kind];
      for (const { runs, state } of stretches) {
        pen.globalAlpha = state === "done" ? 1 : 0.45;
        for (const { first, last } of runs.filter((run) => run.kind === kind)) {
          const left = Math.floor(Math.max(this.#x(first), this.#left));
          const right = Math.ceil(Math.min(this.#x(last + 1), this.#left + this.#width));
          if (right <= left) continue;
          pen.fillStyle = colour;
          pen.fillRect(left, y - (height * BAR_PX) / 2, Math.max(right - left, 2), height * BAR_PX);
          pen.fillStyle = INK;
          for (let x = left + 2; hatched && x < right - 1; x += 4)
            pen.fillRect(x, y - 7, 1, BAR_PX);
        }
      }
    }
    pen.globalAlpha = 1;
  }

  #drawKeyframes(pen, { keyframes }, y) {
    pen.lineWidth = 1.5;
    for (const { frame, box } of keyframes) {
      const x = this.#x(frame + 0.5);
      if (x < this.#left || x > this.#left + this.#width) continue;
      pen.beginPath();
      pen.moveTo(x - DIAMOND_PX, y);
      pen.lineTo(x, y - DIAMOND_PX);
      pen.lineTo(x + DIAMOND_PX, y);
      pen.lineTo(x, y + DIAMOND_PX);
      pen.closePath();
      [pen.fillStyle, pen.strokeStyle] = box ? [TEXT, INK] : [INK, TEXT];
      pen.fill();
      pen.stroke();
    }
  }

  #drawPlayhead(pen, height) {
    const x = this.#x(this.#position + 0.5);
    pen.fillStyle = TEXT;
    pen.fillRect(x - 1, RULER_PX - 6, 2, height);
    pen.beginPath();
    pen.moveTo(x - 6, RULER_PX - 8);
    pen.lineTo(x + 6, RULER_PX - 8);
    pen.lineTo(x, RULER_PX);
    pen.fill();
  }
}

const middleOf = (row) => RULER_PX + (row + 0.5) * LANE_PX;
