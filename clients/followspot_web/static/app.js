// Joins the page's controls and views to the current run.

import { byId, element, saveFile, setText } from "./dom.js";
import { showInsights } from "./insight.js";
import { JoinedRun } from "./joined.js";
import { logIn } from "./login.js";
import { Meters } from "./meters.js";
import { Run } from "./run.js";
import { sceneBoxes } from "./scene.js";
import { openCamera, openFile, openScene, openScreen } from "./sources.js";
import { Stages } from "./stages.js";
import { TargetList } from "./targetlist.js";
import { drawTimeline } from "./timeline.js";
import { Track } from "./track.js";

const PANELS_EVERY_MS = 100;
const INSIGHT_EVERY_MS = 700;
const SOURCES = { scene: openScene, camera: openCamera, screen: openScreen };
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
  onStart: startBox,
  onBox: placeBox,
  onCancel: dropBox,
});
const targetList = new TargetList(byId("targets"), {
  onSelect: (target) => (selected = target),
  onCorrect: toggleCorrection,
  onLabel: (target, label) => change(run.follower.label(target, label)),
  onRemove: removeTarget,
});

let server, trackers, run, opening, restart, selected, correcting;
let releaseHold = null; // set while a box is being drawn
let lastTrack = new Track(); // stays there to download until a new run has something to show

// Sources

const runHandlers = {
  onShow: showFrame,
  onTracked: (frame) => meters.add(performance.now() - frame.capturedMs, frame.trackMs),
  onState: showConnection,
  onEnd: showPanels,
  onError: report,
};

async function joinSession() {
  const next = new JoinedRun(runHandlers);
  await next.start(server, joinedId);
  run = next;
}

async function useSource(name, openSource) {
  const next = new Run(runHandlers);
  opening = next;
  await next.start(openSource, server, trackers);
  // Another source can be chosen while the browser asks for permission.
  if (opening !== next) return next.close();
  cancelBox();
  stages.clear();
  run?.close();
  run = next;
  restart = () => useSource(name, openSource);
  byId("problem").hidden = true;
  for (const button of byId("sources").children)
    button.ariaPressed = button.dataset.source === name;
  next.paused = name === "file";
  if (name === "scene") await followBalloon(next);
}

async function followBalloon(scene) {
  const release = scene.hold();
  const frame = await scene.firstFrame;
  await change(scene.follower.add(frame, sceneBoxes(frame.timeS)[0], "Balloon"));
  release();
}

function chooseSource(name) {
  if (name === "file") byId("file").click();
  else useSource(name, SOURCES[name]).catch(report);
}

function chooseFile({ target: input }) {
  const [file] = input.files;
  input.value = "";
  if (file) useSource("file", (events) => openFile(events, file)).catch(report);
}

function togglePlay() {
  if (!run || byId("play").disabled || role === "first") return;
  if (run.ended) restart().catch(report);
  else run.paused = !run.paused;
  showPanels();
}

// Targets and trackers

async function change(pending) {
  showFrame();
  await pending.catch(report);
  showFrame();
  showPanels();
}

function startBox() {
  releaseHold ??= run.hold();
}

function dropBox() {
  releaseHold?.();
  releaseHold = correcting = null;
}

function cancelBox() {
  stages.cancelBox();
  dropBox();
}

async function placeBox(box) {
  const [{ follower, shown }, target, release] = [run, correcting, releaseHold];
  releaseHold = correcting = null;
  byId("problem").hidden = true;
  const add = async () => (selected = await follower.add(shown, box));
  await change(target ? follower.correct(target, shown, box) : add());
  release();
}

/** A button that was pressed by keyboard has no click count, and gets a box to steer. */
function askForBox(event, box) {
  if (!run?.shown) return;
  startBox();
  if (event.detail === 0) stages.beginBox(box);
  else byId("stages").scrollIntoView({ block: "nearest" });
  showPanels();
}

function toggleAdding(event) {
  const wasAdding = releaseHold && !correcting;
  cancelBox();
  if (!wasAdding) askForBox(event);
}

function toggleCorrection(target, event) {
  const wasCorrecting = correcting === target;
  cancelBox();
  if (wasCorrecting) return;
  selected = correcting = target;
  askForBox(event, run.shown.readings.find((reading) => reading.target === target)?.box);
}

function removeTarget(target) {
  cancelBox();
  byId("add").focus();
  change(run.follower.remove(target));
}

function toggleTracker(name) {
  const chosen = trackers.includes(name) ? trackers.filter((t) => t !== name) : [...trackers, name];
  if (chosen.length === 0) return;
  cancelBox();
  showTrackers(chosen);
  if (run) change(run.follower.setTrackers(chosen));
}

// Views

function currentReadings() {
  const current = ({ target, tracker }) =>
    run.follower.targets.includes(target) && (joinedId || trackers.includes(tracker));
  return run?.shown?.readings.filter(current) ?? [];
}

function showFrame() {
  if (!run?.shown) return;
  const marks = currentReadings().map((reading) => {
    const { label, colour } = reading.target;
    return { ...reading, label, colour, trail: run.track.trail(reading) };
  });
  stages.show(run.shown.bitmap, marks);
}

function showPanels() {
  if (!run) return;
  const { targets } = run.follower;
  if (!targets.includes(selected)) selected = targets[0];
  if (!run.track.empty) lastTrack = run.track;
  targetList.setTargets(targets, { selected, correcting, readOnly });
  targetList.setReadings(currentReadings());
  drawTimeline(byId("timeline"), run.track, trackers);
  meters.show();
  setText(byId("hint"), hint());
  setText(byId("play"), run.ended && !joinedId ? "Restart" : run.paused ? "Play" : "Pause");
  setText(byId("add"), releaseHold && !correcting ? "Cancel" : "Add target");
  byId("download").disabled = lastTrack.empty;
  byId("done").disabled = run.ended || targets.length === 0;
  byId("play").disabled = byId("add").disabled = Boolean(joinedId) && run.ended;
}

function hint() {
  if (joinedId && run.ended) {
    return role === "first" ? "Go back to the terminal." : "The session has ended.";
  }
  if (joinedId && !run.shown) return "Waiting for the first picture…";
  if (readOnly) return run.paused ? "The session goes on while the picture waits." : "";
  if (correcting) return `Draw the right box around ${correcting.label}.`;
  if (releaseHold) return "The picture waits while you draw.";
  if (run.ended) return "The source has ended.";
  if (run.follower.targets.length === 0) return "Drag a box around something to follow it.";
  if (role === "first") return "Drag another box, or start tracking.";
  return run.paused ? "Press Play, or drag another box." : "Drag a box to follow something else.";
}

async function showInsightsForever() {
  const target = selected;
  // A refusal here means that the target or session has just gone, and the next round will know.
  const insights = target ? await run.follower.insights(target).catch(() => []) : [];
  await showInsights(byId("insights"), insights);
  setText(byId("insight-of"), target?.label ?? "");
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

function report({ code, message }) {
  if (code === "closed") return;
  byId("problem").hidden = false;
  setText(
    byId("problem").firstElementChild,
    message.replace(/^./, (first) => first.toUpperCase()),
  );
}

// Start

function pressKey(event) {
  if (event.key === "Escape") cancelBox();
  if (event.key !== " " || event.target.matches("button, input")) return;
  event.preventDefault();
  togglePlay();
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
  for (const button of byId("sources").children) {
    button.onclick = () => chooseSource(button.dataset.source);
  }
  byId("file").onchange = chooseFile;
  restart = () => useSource("scene", openScene);
}

async function start() {
  const path = joinedId ? `sessions/${joinedId}/watch` : "trackers";
  const login = await logIn(path, (error) => showConnection("reconnecting", error));
  server = login.server;
  (joinedId ? setUpJoining : setUpSources)(login.answer);
  byId("play").onclick = togglePlay;
  byId("add").onclick = toggleAdding;
  byId("download").onclick = () => saveFile("track.csv", lastTrack.csv(), "text/csv");
  for (const button of document.querySelectorAll("nav button, #play, #add"))
    button.disabled = false;
  addEventListener("keydown", pressKey);
  addEventListener("pagehide", () => run?.close());
  addEventListener("pageshow", ({ persisted }) => persisted && restart().catch(report));
  setInterval(showPanels, PANELS_EVERY_MS);
  if (!readOnly) showInsightsForever();
  await restart();
}

document.querySelector("[data-source=screen]").hidden = !navigator.mediaDevices?.getDisplayMedia;
byId("problem").querySelector("button").onclick = () => (byId("problem").hidden = true);
document.body.dataset.role = role;
byId("role").textContent = ROLES[role] ?? "";
stages.readOnly = readOnly;
addEventListener("hashchange", () => location.reload());
start().catch((error) => {
  showConnection("closed");
  report(error);
});
