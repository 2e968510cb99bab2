// The picture with its marks, once for each tracker being compared.

import { BoxDrawer } from "./boxdraw.js";
import { fromTemplate } from "./dom.js";
import { drawMarks } from "./marks.js";

const penOf = (picture) => picture.getContext("2d", { alpha: false });

export class Stages {
  #container;
  #handlers;
  #panes = new Map();
  #sizeWh = null;
  #marks = [];
  readOnly = false;

  /** `handlers` are a BoxDrawer's: `onStart`, `onBox`, `onMiss` and `onCancel`. */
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
  show({ bitmap, pixelAspect = 1 }, marks) {
    const { width, height } = bitmap;
    this.#sizeWh = [width, height];
    this.#container.style.setProperty("--aspect", (pixelAspect * width) / height);
    for (const { picture } of this.#panes.values()) {
      if (picture.width !== width || picture.height !== height) {
        Object.assign(picture, { width, height });
      }
      penOf(picture).drawImage(bitmap, 0, 0);
    }
    this.mark(marks);
  }

  /** Until the next frame there is nothing to draw a box on. */
  clear() {
    this.#sizeWh = null;
    for (const { picture } of this.#panes.values()) penOf(picture).reset();
    this.mark([]);
  }

  mark(marks) {
    this.#marks = marks;
    for (const [name, { overlay }] of this.#panes) {
      const own = marks.filter(({ tracker }) => this.#panes.size === 1 || tracker === name);
      drawMarks(overlay, this.#sizeWh, own);
    }
  }

  /** A finger draws only once a box has been asked for, and otherwise scrolls. */
  set awaitingBox(awaiting) {
    for (const { drawer } of this.#panes.values()) if (drawer) drawer.touchDraws = awaiting;
  }

  beginBox(box) {
    const [first] = this.#panes.values();
    first?.drawer?.begin(box);
  }

  reveal() {
    this.#container.firstElementChild.scrollIntoView({ block: "nearest" });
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
    if (drawer) drawer.touchDraws = false;
    return { figure, picture, overlay, drawer };
  }
}
