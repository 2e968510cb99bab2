// Changing a run's targets: which is selected, and what the next box is for.

import { nameOf } from "./marks.js";
import { dismiss, inform, report } from "./notice.js";

const FLAT_BOX = "That box is too thin. Drag from one corner of the object to the opposite one.";
const MIN_SIDE_PX = 4; // of the picture, as the trackers ask

export class Editor {
  run = null;
  /** A box has been asked for by a button, and is for this target: null is a new one. */
  awaited = undefined;
  #selected = null;
  #stages;
  #onChange;
  #release = null; // set while the picture is held still

  /** `onChange()` is called whenever there is something new to show. */
  constructor(stages, onChange) {
    this.#stages = stages;
    this.#onChange = onChange;
  }

  get selected() {
    const targets = this.run?.follower.targets ?? [];
    return targets.includes(this.#selected) ? this.#selected : targets[0];
  }

  get isAdding() {
    return this.awaited === null;
  }

  get isDrawing() {
    return this.#release !== null;
  }

  select(target) {
    this.#selected = target ?? this.#selected;
  }

  // What a BoxDrawer tells

  startBox() {
    const release = this.#release;
    this.#release = this.run.hold();
    release?.();
  }

  missBox(isFlat) {
    if (isFlat) report(new Error(FLAT_BOX));
    if (this.awaited === undefined) this.dropBox();
  }

  dropBox() {
    this.#takeRelease()?.();
    this.#onChange();
  }

  async placeBox(box) {
    if (Math.min(box[2], box[3]) < MIN_SIDE_PX) return this.missBox(true);
    const { follower, shown } = this.run;
    const [target, release] = [this.awaited, this.#takeRelease()];
    dismiss();
    await this.#change(async () => {
      if (target) await follower.correct(target, shown, box);
      else this.#selected = await follower.add(shown, box);
    });
    release?.();
  }

  // Buttons

  cancel() {
    this.#stages.cancelBox();
    this.dropBox();
  }

  toggleAdding(event) {
    this.#toggle(null, event);
  }

  toggleCorrection(target, event) {
    this.select(target);
    this.#toggle(target, event);
  }

  label(target, label) {
    dismiss();
    this.#change(() => this.run.follower.label(target, label));
  }

  markAbsent(target) {
    this.#changeShown(target, "markAbsent");
  }

  deleteKeyframe(target) {
    const isOnShow = ({ frame }) => frame === this.run.shown.number;
    if (target.keyframes.some(isOnShow)) this.#changeShown(target, "deleteKeyframe");
  }

  remove(target) {
    const { run } = this;
    this.cancel();
    this.#change(async () => {
      const bringBack = await run.follower.remove(target, run.shown);
      const undo = bringBack && { name: "Undo", run: () => this.#change(bringBack) };
      inform(`Removed ${nameOf(target)}.`, undo);
    });
  }

  /** A button that was pressed by keyboard has no click count, and gets a box to steer. */
  #toggle(target, event) {
    const wasAwaited = this.awaited === target;
    this.cancel();
    if (wasAwaited || !this.run?.shown) return;
    this.startBox();
    this.awaited = target;
    this.#stages.awaitingBox = true;
    const reading = this.run.shown.readings.find((each) => each.target === target);
    if (event?.detail === 0) this.#stages.beginBox(reading?.box);
    else this.#stages.reveal();
    this.#onChange();
  }

  #takeRelease() {
    const release = this.#release;
    [this.#release, this.awaited] = [null, undefined];
    this.#stages.awaitingBox = false;
    return release;
  }

  #changeShown(target, change) {
    this.cancel();
    this.select(target);
    dismiss();
    this.run.paused = true;
    this.#change(() => this.run.follower[change](target, this.run.shown));
  }

  async #change(make) {
    const made = make().catch(report);
    this.#onChange();
    await made;
    this.#onChange();
  }
}
