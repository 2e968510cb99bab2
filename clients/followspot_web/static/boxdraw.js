// Drawing a box on a picture, by mouse, touch, pen or keyboard. Needs no stylesheet.

const [MIN_SIDE_CSS_PX, CLICK_CSS_PX] = [4, 12];
const KEY_STEP = 0.01; // of the picture's width
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

export class BoxDrawer {
  #surface;
  #handlers;
  #band = document.createElement("div");
  #box = null;
  #drag = null;
  #touchDraws;

  /**
   * @param {HTMLElement} surface A positioned element that the picture fills exactly.
   * @param {object} handlers `size()` gives the picture's [width, height], or null while there is
   *   none. `onBox([x, y, w, h])` gets each finished box, in those pixels. `onStart()`,
   *   `onCancel()` and `onMiss(isFlat)` are optional. A miss is a click or a drag along one line,
   *   and without `onMiss` it cancels.
   */
  constructor(surface, handlers) {
    this.#surface = surface;
    this.#handlers = handlers;
    this.#band.hidden = true;
    Object.assign(this.#band.style, {
      position: "absolute",
      outline: "2px dashed #fff",
      boxShadow: "0 0 0 200vmax rgb(0 0 0 / 45%)",
      pointerEvents: "none",
    });
    Object.assign(surface.style, { userSelect: "none", overflow: "hidden" });
    this.touchDraws = true;
    surface.tabIndex = 0;
    surface.append(this.#band);
    surface.addEventListener("pointerdown", (event) => this.#press(event));
    surface.addEventListener("pointermove", (event) => this.#move(event));
    surface.addEventListener("pointerup", (event) => this.#release(event));
    surface.addEventListener("pointercancel", () => this.cancel());
    surface.addEventListener("dragstart", (event) => event.preventDefault());
    surface.addEventListener("keydown", (event) => this.#key(event));
    surface.addEventListener("blur", () => this.cancel());
  }

  /** While this is false, a finger on the picture scrolls the page. */
  set touchDraws(draws) {
    this.#touchDraws = draws;
    this.#surface.style.touchAction = draws ? "none" : "";
  }

  /** Start a box for the arrow keys to place, at `box` or in the middle. */
  begin(box) {
    const size = this.#handlers.size();
    if (!size) return;
    const [width, height] = size;
    const side = Math.round(Math.min(width, height) / 5);
    this.#surface.focus();
    this.#start();
    this.#show(box ?? [(width - side) / 2, (height - side) / 2, side, side]);
  }

  cancel() {
    if (!this.#box) return;
    this.#clear();
    this.#handlers.onCancel?.();
  }

  #start() {
    if (!this.#box) this.#handlers.onStart?.();
  }

  #finish() {
    const box = this.#box;
    this.#clear();
    this.#handlers.onBox(box);
  }

  #clear() {
    this.#box = this.#drag = null;
    this.#band.hidden = true;
  }

  #show(box) {
    const [width, height] = this.#handlers.size();
    const [w, h] = [Math.min(box[2], width), Math.min(box[3], height)];
    const [x, y] = [clamp(box[0], 0, width - w), clamp(box[1], 0, height - h)];
    this.#box = [x, y, w, h];
    this.#band.hidden = false;
    Object.assign(this.#band.style, {
      left: `${(100 * x) / width}%`,
      top: `${(100 * y) / height}%`,
      width: `${(100 * w) / width}%`,
      height: `${(100 * h) / height}%`,
    });
  }

  #pixelUnder(event) {
    const [width, height] = this.#handlers.size();
    const bounds = this.#surface.getBoundingClientRect();
    return [
      clamp((event.clientX - bounds.left) / bounds.width, 0, 1) * width,
      clamp((event.clientY - bounds.top) / bounds.height, 0, 1) * height,
    ];
  }

  #press(event) {
    if (event.button !== 0 || !event.isPrimary || !this.#handlers.size()) return;
    if (event.pointerType === "touch" && !this.#touchDraws) return;
    this.#surface.setPointerCapture(event.pointerId);
    this.#start();
    this.#drag = { pointerId: event.pointerId, corner: this.#pixelUnder(event) };
    this.#move(event);
  }

  #move(event) {
    if (event.pointerId !== this.#drag?.pointerId) return;
    const [x0, y0] = this.#drag.corner;
    const [x1, y1] = this.#pixelUnder(event);
    this.#show([Math.min(x0, x1), Math.min(y0, y1), Math.abs(x1 - x0), Math.abs(y1 - y0)]);
  }

  #release(event) {
    if (event.pointerId !== this.#drag?.pointerId) return;
    this.#move(event);
    const cssPerPixel = this.#surface.clientWidth / this.#handlers.size()[0];
    const sides = this.#box.slice(2).map((side) => side * cssPerPixel);
    if (Math.min(...sides) >= MIN_SIDE_CSS_PX) return this.#finish();
    this.#clear();
    (this.#handlers.onMiss ?? this.#handlers.onCancel)?.(Math.max(...sides) > CLICK_CSS_PX);
  }

  #key(event) {
    if (event.key === "Enter") {
      if (this.#box) this.#finish();
      else this.begin();
    } else if (event.key === "Escape" && this.#box) this.cancel();
    else if (event.key in ARROWS && this.#box) this.#nudge(ARROWS[event.key], event.shiftKey);
    else return;
    event.preventDefault();
    event.stopPropagation();
  }

  #nudge([right, down], resize) {
    const step = Math.max(1, Math.round(this.#handlers.size()[0] * KEY_STEP));
    const [x, y, w, h] = this.#box;
    const [dx, dy] = [right * step, down * step];
    this.#show(
      resize ? [x, y, Math.max(w + dx, step), Math.max(h + dy, step)] : [x + dx, y + dy, w, h],
    );
  }
}
