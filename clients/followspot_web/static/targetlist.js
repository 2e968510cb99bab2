// The list of targets: each one's label, controls and latest readings.

import { fromTemplate, onTyped, setText } from "./dom.js";
import { STATUSES, standingOf } from "./marks.js";

export class TargetList {
  #list;
  #handlers;
  #rows = new Map();

  /**
   * `handlers`, each of which takes the target first: `onSelect`, `onCorrect(_, event)`,
   * `onLabel(_, text)`, `onRemove`, and for a video `onAbsent` and `onUnkey`.
   */
  constructor(list, handlers) {
    this.#list = list;
    this.#handlers = handlers;
  }

  /** Rows are kept between calls, so that focus and half-typed labels survive. */
  show(targets, readings, { selected, correcting, readOnly }) {
    for (const [target, row] of this.#rows) {
      if (targets.includes(target)) continue;
      this.#rows.delete(target);
      row.remove();
    }
    targets.forEach((target, index) => {
      const row = this.#rows.get(target) ?? this.#addRow(target, index);
      const own = readings.filter((reading) => reading.target === target);
      row.querySelector(".swatch").ariaPressed = target === selected;
      row.querySelector(".correct").ariaPressed = target === correcting;
      row.querySelector(".unkey").disabled = !own[0]?.isKeyframe;
      row.querySelector(".absent").disabled = own[0]?.isKeyframe && !own[0].box;
      const label = Object.assign(row.querySelector(".label"), { readOnly });
      if (label !== document.activeElement) label.value = label.title = target.label ?? "";
      showReadings(row.querySelector(".readings"), own);
    });
  }

  #addRow(target, index) {
    const row = fromTemplate("target-template");
    const { onSelect, onLabel, onCorrect, onRemove, onAbsent, onUnkey } = this.#handlers;
    const name = `target ${target.number}`;
    const wire = (part, ariaLabel, properties) =>
      Object.assign(row.querySelector(`.${part}`), { ariaLabel }, properties);
    // The second click of a double one would hit the row that has moved up, or undo the first.
    const onClick = (handler) => ({
      onclick: (event) => event.detail > 1 || handler(target, event),
    });
    row.style.setProperty("--colour", target.colour);
    wire("swatch", `Select ${name}`, { ...onClick(onSelect), textContent: target.number });
    wire("correct", `Correct ${name}`, onClick(onCorrect));
    wire("remove", `Remove ${name}`, onClick(onRemove));
    wire("absent", `Mark ${name} absent`, onClick(onAbsent));
    wire("unkey", `Delete keyframe of ${name}`, onClick(onUnkey));
    const field = wire("label", `Label of ${name}`, { placeholder: `Target ${target.number}` });
    onTyped(field, (text) => {
      const label =
        text
          .toWellFormed()
          .replace(/\p{Cc}/gu, " ")
          .trim() || null;
      if (label !== target.label) onLabel(target, label);
    });
    this.#rows.set(target, row);
    this.#list.insertBefore(row, this.#list.children[index] ?? null);
    return row;
  }
}

function showReadings(lines, readings) {
  if (lines.children.length !== readings.length) {
    lines.replaceChildren(...readings.map(() => fromTemplate("reading-template")));
  }
  readings.forEach((reading, index) => {
    const [trackerCell, statusCell, bar, scoreCell] = lines.children[index].children;
    const { tracker, box, score } = reading;
    setText(trackerCell, tracker);
    setText(statusCell, STATUSES[standingOf(reading)].text);
    setText(scoreCell, box ? score.toFixed(2) : "");
    statusCell.dataset.status = standingOf(reading);
    bar.firstChild.style.scale = `${box ? score : 0} 1`;
  });
}
