// Joins the page's controls and views to the current run.

import { answerTo, byId, element, onChosen, setText } from "./dom.js";
import { Editor } from "./editor.js";
import { hintFor } from "./hints.js";
import { showInsights } from "./insight.js";
import { JoinedRun } from "./joined.js";
import { logIn } from "./login.js";
import { nameOf } from "./marks.js";
import { Meters } from "./meters.js";
import { dismiss, inform, report } from "./notice.js";
import { Run } from "./run.js";
import { sceneBoxes } from "./scene.js";
import { drawScores } from "./scores.js";
import { openCamera, openScene, openScreen } from "./sources.js";
import { Stages } from "./stages.js";
import { TargetList } from "./targetlist.js";
import { VideoRun } from "./video/run.js";
import { forgetVideo, storedPlace, storedVideo, storePlace } from "./video/storage.js";
import { Timeline } from "./video/timeline.js";

const PANELS_EVERY_MS = 100;
const INSIGHT_EVERY_MS = 700;
const SOURCES = { scene: openScene, webcam: openCamera, screen: openScreen };
const CONNECTION = { open: "Connected", reconnecting: "Reconnecting…", closed: "Disconnected" };
const ROLES = {
  operator: "You can change this session's targets",
  watcher: "Watching only",
  first: "The first frame",
};

// A link names a session after the #, which reaches no server's log.
const link = new URLSearchParams(location.hash.slice(1));
const joinedId = encodeURIComponent(link.get("session") ?? link.get("watch") ?? "");
const controlling = link.has("first") ? "first" : "operator";
const role = !joinedId ? "own" : link.has("session") ? controlling : "watcher";
const readOnly = role === "watcher";

const meters = new Meters();
const stages = new Stages(byId("stages"), {
  onStart: () => editor.startBox(),
  onBox: (box) => editor.placeBox(box),
  onMiss: (isFlat) => editor.missBox(isFlat),
  onCancel: () => editor.dropBox(),
});
const editor = new Editor(stages, showAll);
const timeline = new Timeline(editor, showAll);
const targetList = new TargetList(byId("targets"), {
  onSelect: (target) => editor.select(target),
  onCorrect: (target, event) => editor.toggleCorrection(target, event),
  onLabel: (target, label) => editor.label(target, label),
  onAbsent: (target) => editor.markAbsent(target),
  onUnkey: (target) => editor.deleteKeyframe(target),
  onRemove: (target) => {
    byId("add").focus({ preventScroll: true });
    editor.remove(target);
  },
});

let server, trackers, weights, run, opening, restart, recentFile;
let downloading = null; // what the download button says meanwhile

const isVideo = () => run instanceof VideoRun;

// Sources

const runHandlers = {
  onShow: showFrame,
  onMarks: showMarks,
  onTracked: (frame) => meters.add(performance.now() - frame.capturedMs, frame.trackMs),
  onState: showConnection,
  onEnd: showPanels,
  onError: report,
};

/** The run before goes on until the next has started, and for good if that fails. */
async function switchTo(next, source, start) {
  if (run?.hasUnsavedWork && (await answerTo(byId("leave-dialog"))) !== "discard") return false;
  opening?.close();
  opening = next;
  try {
    await start();
  } catch (error) {
    next.close();
    throw error;
  } finally {
    if (opening === next) opening = null;
  }
  // Another source can be chosen while the browser asks for permission.
  if (next.isClosed) return next.close();
  editor.cancel();
  stages.clear();
  dismiss();
  run?.close();
  editor.run = run = next;
  timeline.run = isVideo() ? run : null;
  document.body.dataset.source = source;
  for (const button of byId("sources").querySelectorAll("[data-source]")) {
    button.ariaPressed = button.dataset.source === source;
  }
  if (byId("format").selectedOptions[0].matches(".for-video")) byId("format").value = "csv";
  for (const option of byId("format").querySelectorAll(".for-video")) option.disabled = !isVideo();
  showAll();
  return true;
}

function joinSession() {
  const next = new JoinedRun(runHandlers);
  return switchTo(next, "session", () => next.start(server, joinedId));
}

async function useSource(name) {
  const next = new Run(name, runHandlers);
  if (!(await switchTo(next, name, () => next.start(SOURCES[name], server, trackers)))) return;
  restart = () => useSource(name);
  next.paused = false;
  if (name === "scene") await followBalloon(next);
}

async function followBalloon(scene) {
  const release = scene.hold();
  const frame = await scene.firstFrame;
  await scene.follower.add(frame, sceneBoxes(frame.timeS)[0], "Balloon").finally(release);
}

async function useVideo(file, frame) {
  const next = new VideoRun(runHandlers);
  const start = () => next.start(server, file, { trackers, weights, frame });
  if (!(await switchTo(next, "video", start))) return;
  restart = () => useVideo(file, next.player.position);
  showRecent(file);
  await next.recording.reach(Infinity);
  if (run === next && next.damage) report(new Error(`${file.name}: ${next.damage}.`));
}

function showRecent(file) {
  recentFile = file;
  byId("recent").hidden = !file;
  const button = byId("recent").firstElementChild;
  button.textContent = button.title = file?.name ?? "";
}

async function closeVideo() {
  if (isVideo()) await useSource("scene");
  if (isVideo()) return;
  showRecent(null);
  await forgetVideo();
}

/** After a reload, a tab is back on the frame of the video that it had. */
async function resume(catalogue) {
  const [place, video] = [storedPlace(), await storedVideo()];
  showRecent(video?.file);
  if (place && place.sha256 === video?.sha256 && video.file) {
    const offered = catalogue.trackers.map(({ name }) => name);
    if (place.trackers.every((name) => offered.includes(name))) showTrackers(place.trackers);
    await useVideo(video.file, place.frame).catch(report);
  }
  if (run || opening) return;
  await useSource("scene");
  const choose = { name: "Choose…", run: () => byId("file").click() };
  if (place) inform(`Choose ${place.name} again to go on. Its keyframes are kept.`, choose);
}

function notePlace() {
  if (!run || joinedId) return;
  const { file, recording, player } = run;
  const place = isVideo() && { sha256: recording.sha256, name: file.name, frame: player.position };
  storePlace(place ? { ...place, trackers } : null);
}

function togglePlay() {
  if (!run || byId("play").disabled || role === "first") return;
  if (run.ended) restart().catch(report);
  else run.paused = !run.paused;
  showPanels();
}

function toggleTracker(name) {
  const chosen = trackers.includes(name) ? trackers.filter((t) => t !== name) : [...trackers, name];
  if (chosen.length === 0) return;
  editor.cancel();
  showTrackers(chosen);
  run?.setTrackers(chosen).catch(report).then(showAll);
  showAll();
}

async function downloadTrack() {
  const onProgress = (share) => (downloading = `Writing… ${Math.floor(100 * share)}%`);
  downloading = "Waiting…";
  showPanels();
  try {
    await run.download(server, byId("format").value, onProgress);
  } catch ({ code, message }) {
    report({ code, message: `The download failed: ${message}. Your work is kept.` });
  }
  downloading = null;
  showPanels();
}

// Views

/** One for each target and tracker, with no box where there is none yet. */
function currentReadings() {
  const known = run.shown?.readings ?? [];
  return run.follower.targets.flatMap((target) =>
    (joinedId ? [target.tracker] : trackers).map((tracker) => {
      const status = target.unplaced?.has(tracker) ? "unplaced" : "pending";
      const isOwn = (reading) => reading.target === target && reading.tracker === tracker;
      return known.find(isOwn) ?? { target, tracker, status };
    }),
  );
}

function currentMarks() {
  const readings = currentReadings().filter(({ box }) => box);
  return readings.map((reading) => {
    const { target } = reading;
    return { ...reading, label: nameOf(target), colour: target.colour, trail: run.trail(reading) };
  });
}

function showFrame() {
  if (!run?.shown) return;
  stages.show(run.shown, currentMarks());
  timeline.showPosition();
}

function showMarks() {
  if (run?.shown) stages.mark(currentMarks());
}

function showPanels() {
  setText(byId("opening"), opening?.progressText ?? "");
  if (!run) return;
  const { targets } = run.follower;
  const { selected, awaited: correcting } = editor;
  const isAway = byId("connection").dataset.state === "reconnecting";
  targetList.show(targets, currentReadings(), { selected, correcting, readOnly });
  if (isVideo()) timeline.show();
  else drawScores(byId("scores"), run.track, trackers);
  meters.show();
  setText(byId("hint"), hintFor(run, editor, { role, isVideo: isVideo(), isAway }));
  setText(byId("play"), run.ended && !joinedId ? "Restart" : run.paused ? "Play" : "Pause");
  setText(byId("add"), editor.isAdding ? "Cancel" : "Add target");
  setText(byId("download"), downloading ?? "Download track");
  byId("download").disabled = !run.canDownload || downloading !== null;
  byId("done").disabled = run.ended || targets.length === 0;
  byId("play").disabled = byId("add").disabled = Boolean(joinedId) && run.ended;
}

function showAll() {
  showFrame();
  showPanels();
}

async function showInsightsForever() {
  const target = isVideo() ? null : editor.selected;
  // A refusal here means that the target or session has just gone, and the next round will know.
  const insights = target ? await run.follower.insights(target).catch(() => []) : [];
  await showInsights(byId("insights"), insights);
  setText(byId("insight-of"), target ? nameOf(target) : "");
  setTimeout(showInsightsForever, INSIGHT_EVERY_MS);
}

function showTrackers(chosen) {
  trackers = chosen;
  stages.setTrackers(chosen);
  for (const chip of byId("trackers").children) chip.ariaPressed = chosen.includes(chip.value);
}

function showConnection(state, error) {
  const waiting = state === "reconnecting" && error;
  byId("connection").dataset.state = state;
  setText(byId("connection"), waiting ? `Waiting: ${error.message}` : CONNECTION[state]);
}

// Start

/** Space pauses whichever button was pressed last. Enter is what presses a button. */
function pressKey(event) {
  if (event.target.closest("input, select, dialog")) return;
  const isDown = event.type === "keydown";
  if (event.key === " ") {
    event.preventDefault();
    if (isDown && !event.repeat) togglePlay();
  } else if (isDown && event.key === "Escape") editor.cancel();
  else if (isDown && timeline.pressKey(event)) {
    event.preventDefault();
    showPanels();
  }
}

function setUpJoining(state) {
  showTrackers([state.tracker]);
  byId("share").href = `#watch=${state.watch_id}`;
  byId("done").onclick = () => run.follower.endSession().catch(report);
  restart = joinSession;
}

function setUpSources(catalogue) {
  for (const { name, description } of catalogue.trackers) {
    const chip = { value: name, textContent: name, title: description };
    byId("trackers").append(element("button", { ...chip, onclick: () => toggleTracker(name) }));
  }
  showTrackers([catalogue.default]);
  weights = catalogue.trackers.map((tracker) => tracker.weights_sha256).join();
  const choices = {
    file: () => byId("file").click(),
    video: () => isVideo() || useVideo(recentFile),
  };
  for (const button of byId("sources").querySelectorAll("[data-source]")) {
    const { source } = button.dataset;
    const choose = async () => (choices[source] ?? useSource)(source);
    button.onclick = () => choose().catch(report);
  }
  byId("forget").onclick = () => closeVideo().catch(report);
  onChosen(byId("file"), (file) => useVideo(file).catch(report));
  restart = () => resume(catalogue);
}

async function start() {
  const path = joinedId ? `sessions/${joinedId}/watch` : "trackers";
  const login = await logIn(path, (error) => showConnection("reconnecting", error));
  server = login.server;
  (joinedId ? setUpJoining : setUpSources)(login.answer);
  byId("play").onclick = togglePlay;
  byId("add").onclick = (event) => editor.toggleAdding(event);
  byId("download").onclick = downloadTrack;
  for (const button of document.querySelectorAll("nav button, #play, #add"))
    button.disabled = false;
  addEventListener("keydown", pressKey);
  addEventListener("keyup", pressKey);
  addEventListener("beforeunload", (event) => run?.hasUnsavedWork && event.preventDefault());
  addEventListener("visibilitychange", notePlace); // a phone may discard a hidden tab unannounced
  addEventListener("pagehide", notePlace);
  addEventListener("pagehide", () => run?.close());
  addEventListener("pageshow", ({ persisted }) => persisted && restart().catch(report));
  setInterval(showPanels, PANELS_EVERY_MS);
  if (!readOnly) showInsightsForever();
  await restart();
}

document.querySelector("[data-source=screen]").hidden = !navigator.mediaDevices?.getDisplayMedia;
document.body.dataset.role = role;
byId("role").textContent = ROLES[role] ?? "";
stages.readOnly = readOnly;
addEventListener("hashchange", () => location.reload());
start().catch((error) => {
  showConnection("closed");
  report(error);
});
