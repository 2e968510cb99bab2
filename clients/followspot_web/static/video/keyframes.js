// What a person has marked in a video, with undo. It stands in for a Follower.
// A target's `keyframes` are {frame, box} in order, and a box of null says that it is absent.

import { colourOf } from "../marks.js";

const MAX_UNDOS = 200;

const rounded = (box) => box.map((value) => Math.round(value * 100) / 100);

export class Keyframes {
  targets = [];
  #known = new Map(); // by number, so that a target is the same object after an undo
  #past = [];
  #future = [];
  #onChange;

  /** `marks` is what the getter of that name gave. `onChange()` hears every change. */
  constructor(marks, onChange) {
    this.adopt(marks);
    this.#onChange = onChange;
  }

  /** Plain data: each target's {number, label, keyframes}. */
  get marks() {
    return this.targets.map(({ number, label, keyframes }) => ({ number, label, keyframes }));
  }

  get canUndo() {
    return this.#past.length > 0;
  }

  get canRedo() {
    return this.#future.length > 0;
  }

  async add(frame, box) {
    const number = Math.max(-1, ...this.targets.map((target) => target.number)) + 1;
    const keyframes = [{ frame: frame.number, box: rounded(box) }];
    this.replace([...this.marks, { number, label: null, keyframes }]);
    return this.targets.at(-1);
  }

  async correct(target, frame, box) {
    this.#setKeyframes(target, frame, [{ frame: frame.number, box: rounded(box) }]);
  }

  async markAbsent(target, frame) {
    this.#setKeyframes(target, frame, [{ frame: frame.number, box: null }]);
  }

  async deleteKeyframe(target, frame) {
    this.#setKeyframes(target, frame, []);
  }

  async label(target, label) {
    this.#update(target, { label });
  }

  /** Gives a function that brings the target back. */
  async remove(target) {
    const { number, label, keyframes } = target;
    this.replace(this.marks.filter((mark) => mark.number !== number));
    return async () => this.replace([...this.marks, { number, label, keyframes }]);
  }

  replace(marks) {
    this.#past = [...this.#past.slice(1 - MAX_UNDOS), this.marks];
    this.#future = [];
    this.adopt(marks);
    this.#onChange();
  }

  /** Gives the {target, frame} where the keyframes changed, if there is such a place. */
  undo() {
    return this.#travel(this.#past, this.#future);
  }

  redo() {
    return this.#travel(this.#future, this.#past);
  }

  /** Takes over marks as they are, with no step to undo. */
  adopt(marks) {
    const targetOf = (mark) => {
      const { number } = mark;
      if (!this.#known.has(number)) this.#known.set(number, { colour: colourOf(number) });
      return Object.assign(this.#known.get(number), mark);
    };
    this.targets = [...new Set(marks.map(targetOf))].sort((a, b) => a.number - b.number);
  }

  #setKeyframes(target, { number }, own) {
    const others = target.keyframes.filter(({ frame }) => frame !== number);
    const keyframes = [...others, ...own].sort((a, b) => a.frame - b.frame);
    if (!keyframes.some(({ box }) => box)) {
      throw new Error("That is the target's only box. Draw another first, or remove the target.");
    }
    this.#update(target, { keyframes });
  }

  #update({ number }, fields) {
    this.replace(
      this.marks.map((mark) => (mark.number === number ? { ...mark, ...fields } : mark)),
    );
  }

  #travel(from, to) {
    if (from.length === 0) return null;
    const before = new Map(this.targets.map((target) => [target, new Set(target.keyframes)]));
    to.push(this.marks);
    this.adopt(from.pop());
    this.#onChange();
    for (const target of this.targets) {
      const [old, now] = [before.get(target) ?? new Set(), new Set(target.keyframes)];
      const changed = [...old, ...now].find((keyframe) => old.has(keyframe) !== now.has(keyframe));
      if (changed) return { target, frame: changed.frame };
    }
    return null;
  }
}
