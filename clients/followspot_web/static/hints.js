// The line under the picture, which says what to do next.

import { nameOf } from "./marks.js";

const byTouch = matchMedia("(pointer: coarse)");

/** `role` is the page's, and `isAway` says that the server cannot be reached. */
export function hintFor(run, editor, { role, isVideo, isAway }) {
  const isJoined = role !== "own";
  const { targets } = run.follower;
  const drag = byTouch.matches ? "Tap Add target, then drag" : "Drag";
  const unplaced = targets.find((target) => target.unplaced?.size);
  if (isJoined && run.ended) {
    return role === "first" ? "Go back to the terminal." : "The session has ended.";
  }
  if (isJoined && !run.shown) return "Waiting for the first picture…";
  if (role === "watcher") return run.paused ? "The session goes on while the picture waits." : "";
  if (editor.awaited) return `Draw the right box around ${nameOf(editor.awaited)}.`;
  if (editor.isDrawing) return "Draw a box around the object.";
  if (run.ended) return "The source has ended.";
  if (isAway) return "Tracking goes on when the server is back.";
  if (unplaced) return `${nameOf(unplaced)} needs a box: press Correct, and draw it.`;
  if (isVideo && targets.length === 0) return `${drag} a box where the object is clearest.`;
  if (targets.length === 0) return `${drag} a box around something to follow it.`;
  if (isVideo) return "Where a box is wrong, press Correct and draw it again.";
  if (role === "first") return `${drag} another box, or start tracking.`;
  return `${drag} a box to follow something else.`;
}
