// The controls that only a video has: seeking, doubts, keyframes, undo and import.

import { byId, counted, onChosen, onTyped, setText } from "../dom.js";
import { dismiss, inform, report } from "../notice.js";
import { doubtsIn } from "./doubts.js";
import { Lanes } from "./lanes.js";

const LONG_STEP_FRAMES = 10;

export class Timeline {
  #run = null;
  #editor;
  #onChange;
  #lanes;
  #mostStepsLeft = 0;

  /** `onChange()` is called whenever there is something new to show. */
  constructor(editor, onChange) {
    this.#editor = editor;
    this.#onChange = onChange;
    this.#lanes = new Lanes(byId("lanes"), (frame, target) => this.#goTo({ frame, target }));
    const buttons = {
      "step-back": () => this.#step(-1),
      "step-on": () => this.#step(1),
      "doubt-back": () => this.#goTo(this.#doubt(-1)),
      "doubt-on": () => this.#goTo(this.#doubt(1)),
      "zoom-in": () => this.#lanes.zoom(2),
      "zoom-out": () => this.#lanes.zoom(1 / 2),
      undo: () => this.#travel("undo"),
      redo: () => this.#travel("redo"),
      import: () => byId("keyframe-file").click(),
    };
    for (const [id, act] of Object.entries(buttons)) {
      byId(id).onclick = () => {
        act();
        onChange();
      };
    }
    onChosen(byId("keyframe-file"), (file) => this.#import(file));
    const field = byId("frame");
    field.onfocus = () => {
      this.#run.player.pause();
      field.select();
    };
    onTyped(field, (text) => text && this.#goTo({ frame: Number(text) }));
  }

  /** A VideoRun, or null. */
  set run(run) {
    this.#run = run;
    this.#lanes.showWhole();
  }

  /** Gives whether the key means something here. */
  pressKey(event) {
    const { key, shiftKey, ctrlKey, metaKey, altKey } = event;
    const [editor, stride] = [this.#editor, shiftKey ? LONG_STEP_FRAMES : 1];
    const { selected } = editor;
    const withControl = {
      z: () => this.#travel(shiftKey ? "redo" : "undo"),
      y: () => this.#travel("redo"),
    };
    const plain = {
      arrowleft: () => this.#step(-stride),
      arrowright: () => this.#step(stride),
      home: () => this.#goTo({ frame: 0 }),
      end: () => this.#goTo({ frame: Infinity }),
      n: () => this.#goTo(this.#doubt(shiftKey ? -1 : 1)),
      k: () => this.#goTo(this.#keyframe(shiftKey ? -1 : 1)),
      c: () => selected && editor.toggleCorrection(selected),
      a: () => selected && editor.markAbsent(selected),
      delete: () => selected && editor.deleteKeyframe(selected),
      backspace: () => plain.delete(),
      "+": () => this.#lanes.zoom(2),
      "=": () => this.#lanes.zoom(2),
      "-": () => this.#lanes.zoom(1 / 2),
    };
    const act =
      this.#run && !altKey && (ctrlKey || metaKey ? withControl : plain)[key.toLowerCase()];
    if (act) act();
    return Boolean(act);
  }

  show() {
    if (!this.#run) return;
    const { stretches, follower, recording, player } = this.#run;
    const doubts = doubtsIn(stretches.lanes);
    const disabled = {
      "step-back": player.position === 0,
      "step-on": player.position === recording.frames.length - 1,
      "doubt-back": doubts.length === 0,
      "doubt-on": doubts.length === 0,
      "zoom-in": !this.#lanes.canZoomIn,
      "zoom-out": !this.#lanes.canZoomOut,
      undo: !follower.canUndo,
      redo: !follower.canRedo,
    };
    for (const [id, value] of Object.entries(disabled)) byId(id).disabled = value;
    const [state, summary] = this.#progress(doubts);
    byId("progress").dataset.state = state;
    setText(byId("progress"), summary);
    this.showPosition();
  }

  showPosition() {
    if (!this.#run) return;
    const { stretches, follower, recording, player } = this.#run;
    const { frames, expectedCount: count } = recording;
    const { number, timeS } = player.shown;
    const [field, lanes] = [byId("frame"), byId("lanes")];
    if (field !== document.activeElement) field.value = number;
    field.max = lanes.ariaValueMax = count - 1;
    lanes.ariaValueNow = number;
    setText(byId("last-frame"), `/ ${count - 1}`);
    setText(byId("time"), timeS === null ? "" : clockText(timeS - frames.find(Boolean).timeS));
    this.#lanes.draw(stretches.lanes, {
      count,
      position: player.position,
      selected: this.#editor.selected,
      showTrackers: stretches.lanes.length > follower.targets.length,
    });
  }

  #progress(doubts) {
    const { stretches, recording } = this.#run;
    const { stepsLeft } = stretches;
    this.#mostStepsLeft = stepsLeft && Math.max(this.#mostStepsLeft, stepsLeft);
    const busy = (text, share) => ["busy", `${text}… ${Math.floor(100 * share)}%`];
    if (recording.sent < 1) return busy("Sending the video", recording.sent);
    if (!recording.isComplete) {
      return busy("Reading the video", recording.frames.length / recording.expectedCount);
    }
    if (stretches.isBusy) return busy("Tracking", 1 - stepsLeft / this.#mostStepsLeft);
    if (stretches.lanes.length === 0) return ["empty", counted(recording.frames.length, "frame")];
    if (stretches.used.some(({ state }) => state === "failed"))
      return ["failed", "Not all tracked"];
    if (doubts.length === 0) return ["sure", "All tracked, nothing doubtful"];
    return ["doubtful", counted(doubts.length, "doubtful stretch", "doubtful stretches")];
  }

  #goTo(place) {
    if (!place) return;
    this.#editor.select(place.target);
    this.#run.player.seek(place.frame);
    this.showPosition();
  }

  #step(frames) {
    this.#goTo({ frame: this.#run.player.position + frames });
  }

  #doubt(direction) {
    const places = doubtsIn(this.#run.stretches.lanes);
    return this.#next(
      places.map(({ target, first }) => ({ target, frame: first })),
      direction,
    );
  }

  #keyframe(direction) {
    return this.#next(this.#editor.selected?.keyframes ?? [], direction);
  }

  /** Past the last of these places comes the first. */
  #next(places, direction) {
    const ordered = direction > 0 ? places : places.toReversed();
    const { position } = this.#run.player;
    return ordered.find(({ frame }) => direction * (frame - position) > 0) ?? ordered[0];
  }

  /** Goes to where the change was, so that it is seen. */
  #travel(way) {
    dismiss();
    this.#editor.cancel();
    this.#goTo(this.#run.follower[way]());
  }

  async #import(file) {
    const { follower } = this.#run;
    try {
      const warnings = await this.#run.importKeyframes(file);
      const summary = `Imported ${counted(follower.targets.length, "target")}`;
      const text = `${[summary, ...warnings].join("; ")}.`;
      inform(text, { name: "Undo", run: () => this.#travel("undo") });
    } catch ({ code, message }) {
      report({ code, message: `Cannot import ${file.name}: ${message}.` });
    }
    this.#onChange();
  }
}

function clockText(seconds) {
  const text = new Date(Math.round(1000 * Math.max(seconds, 0))).toISOString().slice(11, 23);
  return text.replace(/^00:/, "");
}
