// Where pictures come from. A source calls `onFrame(image, timeS)` for each new one, and has:
//   recorded  true if it can wait, so that no frame need be dropped
//   play(), pause(), close()

import { SCENE_SIZE_WH, scenePainter } from "./scene.js";

const SCENE_RATE_HZ = 30;

export function openScene({ onFrame }) {
  const canvas = new OffscreenCanvas(...SCENE_SIZE_WH);
  const pen = canvas.getContext("2d", { alpha: false });
  const paint = scenePainter();
  let frame = 0;
  let dueMs = 0;
  let timer;
  const emit = () => {
    const timeS = frame++ / SCENE_RATE_HZ;
    paint(pen, timeS);
    onFrame(canvas, timeS);
  };
  const tick = () => {
    dueMs = Math.max(dueMs + 1000 / SCENE_RATE_HZ, performance.now());
    play();
    emit();
  };
  const pause = () => clearTimeout(timer);
  const play = () => {
    timer = setTimeout(tick, dueMs - performance.now());
  };
  emit();
  return { recorded: true, play, pause, close: pause };
}

export async function openCamera(events) {
  const video = { width: 1280, height: 720, frameRate: 30, facingMode: "environment" };
  return openStream(await mediaDevices().getUserMedia({ video }), events);
}

export async function openScreen(events) {
  const video = { width: { max: 1920 }, frameRate: 30 };
  return openStream(await mediaDevices().getDisplayMedia({ video }), events);
}

export async function openFile(events, file) {
  const video = watchedVideo(events, (frame) => frame.mediaTime);
  const unplayable = new Error(`This browser cannot play ${file.name}. H.264 and VP9 will do.`);
  const close = () => {
    URL.revokeObjectURL(video.src);
    video.removeAttribute("src");
    video.load();
  };
  video.src = URL.createObjectURL(file);
  await new Promise((settle) => (video.onloadeddata = video.onerror = settle));
  if (video.error || !video.videoWidth) {
    close();
    throw unplayable;
  }
  video.onended = () => events.onEnd();
  video.onerror = () => events.onEnd(new Error(`${file.name} breaks off here.`));
  return { recorded: true, ...controls(video), close };
}

function openStream(stream, events) {
  const video = watchedVideo(
    events,
    (frame) => (frame.captureTime ?? frame.presentationTime) / 1000,
  );
  video.srcObject = stream;
  stream.getVideoTracks()[0].onended = () => events.onEnd();
  const close = () => stream.getTracks().forEach((track) => track.stop());
  return { recorded: false, ...controls(video), close };
}

function mediaDevices() {
  if (navigator.mediaDevices) return navigator.mediaDevices;
  throw new Error("Browsers share a camera or screen only with pages on HTTPS or localhost.");
}

function watchedVideo({ onFrame }, timeOf) {
  const video = Object.assign(document.createElement("video"), { muted: true, playsInline: true });
  const presented = (_now, frame) => {
    video.requestVideoFrameCallback(presented);
    onFrame(video, timeOf(frame));
  };
  video.requestVideoFrameCallback(presented);
  return video;
}

function controls(video) {
  // A pause that overtakes a play rejects its promise, and does no harm.
  return { play: () => video.play().catch(() => {}), pause: () => video.pause() };
}
