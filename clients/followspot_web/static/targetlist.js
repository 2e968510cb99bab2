// The list of targets: each one's label, controls and latest readings.

import { fromTemplate, setText } from "./dom.js";
import { STATUSES } from "./marks.js";

export class TargetList {
  #list;
  #handlers;
  #rows = new Map();

  /** `handlers`: `onSelect(target)`, `onCorrect(target, event)`, `onLabel(target, text)`, `onRemove(target)`. */
  constructor(list, handlers) {
    this.#list = list;
    this.#handlers = handlers;
  }

  /** Rows are kept between calls, so that focus and half-typed labels survive. */
  setTargets(targets, { selected, correcting, readOnly }) {
    for (const [target, row] of this.#rows) {
      if (targets.includes(target)) continue;
      this.#rows.delete(target);
      row.remove();
    }
    for (const target of targets) {
      const row = this.#rows.get(target) ?? this.#addRow(target);
      row.querySelector(".swatch").ariaPressed = target === selected;
      row.querySelector(".correct").ariaPressed = target === correcting;
      const label = Object.assign(row.querySelector(".label"), { readOnly });
      if (label !== document.activeElement) label.value = target.label;
    }
  }

  setReadings(readings) {
    for (const [target, row] of this.#rows) {
      const own = readings.filter((reading) => reading.target === target);
      const lines = row.querySelector(".readings");
      if (lines.children.length !== own.length) {
        lines.replaceChildren(...own.map(() => fromTemplate("reading-template")));
      }
      own.forEach((reading, index) => showReading(lines.children[index], reading));
    }
  }

  #addRow(target) {
    const row = fromTemplate("target-template");
    const { onSelect, onLabel, onCorrect, onRemove } = this.#handlers;
    const [swatch, label, correct, remove] = row.children;
    const name = `target ${target.number}`;
    row.style.setProperty("--colour", target.colour);
    swatch.textContent = target.number;
    Object.assign(swatch, { ariaLabel: `Inspect ${name}`, onclick: () => onSelect(target) });
    Object.assign(correct, { ariaLabel: `Correct ${name}`, onclick: (e) => onCorrect(target, e) });
    Object.assign(remove, { ariaLabel: `Remove ${name}`, onclick: () => onRemove(target) });
    label.ariaLabel = `Label of ${name}`;
    label.onchange = () => onLabel(target, label.value);
    this.#rows.set(target, row);
    this.#list.append(row);
    return row;
  }
}

function showReading(line, { tracker, status, score }) {
  const [trackerCell, statusCell, bar, scoreCell] = line.children;
  setText(trackerCell, tracker);
  setText(statusCell, STATUSES[status].text);
  setText(scoreCell, score.toFixed(2));
  statusCell.dataset.status = status;
  bar.firstChild.style.scale = `${score} 1`;
}
