// The picture with its marks, once for each tracker being compared.

import { BoxDrawer } from "./boxdraw.js";
import { fromTemplate } from "./dom.js";
import { drawMarks } from "./marks.js";

export class Stages {
  #container;
  #handlers;
  #panes = new Map();
  #sizeWh = null;
  #marks = [];
  readOnly = false;

  /** `handlers` are a BoxDrawer's: `onStart`, `onBox` and `onCancel`. */
  constructor(container, handlers) {
    this.#container = container;
    this.#handlers = { ...handlers, size: () => this.#sizeWh };
    container.style.setProperty("--aspect", 16 / 9);
    new ResizeObserver(() => this.mark(this.#marks)).observe(container);
  }

  setTrackers(trackers) {
    const panes = trackers.map((name) => [name, this.#panes.get(name) ?? this.#newPane(name)]);
    this.#panes = new Map(panes);
    this.#container.replaceChildren(...panes.map(([, pane]) => pane.figure));
  }

  /** Show a frame and its marks in one go, so that boxes never lag behind the picture. */
  show(bitmap, marks) {
    const { width, height } = bitmap;
    if (width !== this.#sizeWh?.[0] || height !== this.#sizeWh?.[1]) {
      this.#sizeWh = [width, height];
      this.#container.style.setProperty("--aspect", width / height);
    }
    for (const { picture } of this.#panes.values()) {
      if (picture.width !== width || picture.height !== height) {
        Object.assign(picture, { width, height });
      }
      picture.getContext("2d", { alpha: false }).drawImage(bitmap, 0, 0);
    }
    this.mark(marks);
  }

  /** Until the next frame there is nothing to draw a box on. */
  clear() {
    this.#sizeWh = null;
    this.mark([]);
  }

  mark(marks) {
    this.#marks = marks;
    for (const [name, { overlay }] of this.#panes) {
      const own = marks.filter(({ tracker }) => this.#panes.size === 1 || tracker === name);
      drawMarks(overlay, this.#sizeWh?.[0], own);
    }
  }

  beginBox(box) {
    const [first] = this.#panes.values();
    first?.drawer?.begin(box);
  }

  cancelBox() {
    for (const { drawer } of this.#panes.values()) drawer?.cancel();
  }

  #newPane(name) {
    const figure = fromTemplate("stage-template");
    const surface = figure.querySelector(".stage");
    const [picture, overlay] = figure.querySelectorAll("canvas");
    const advice = this.readOnly ? "" : " Drag a box, or press Enter to place one.";
    surface.ariaLabel = `Picture, tracked by ${name}.${advice}`;
    figure.querySelector("figcaption").textContent = name;
    const drawer = this.readOnly ? null : new BoxDrawer(surface, this.#handlers);
    return { figure, picture, overlay, drawer };
  }
}
