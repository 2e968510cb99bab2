// Where live pictures come from. A source calls `onFrame(image, timeS)` for each new one, and has:
//   recorded  true if it can wait, so that no frame need be dropped
//   play(), pause(), close()

import { element } from "./dom.js";
import { SCENE_SIZE_WH, scenePainter } from "./scene.js";

const SCENE_RATE_HZ = 30;
const REFUSALS = {
  NotAllowedError: (noun) =>
    `The browser did not share the ${noun}. Allow it beside the address bar, and try again.`,
  NotFoundError: (noun) => `No ${noun} was found. Connect one, or open a video.`,
  NotReadableError: (noun) =>
    `The ${noun} cannot be used. Close any other program that has it, and try again.`,
};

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

export function openCamera(events) {
  const video = { width: 1280, height: 720, frameRate: 30, facingMode: "environment" };
  return openStream("webcam", (devices) => devices.getUserMedia({ video }), events);
}

export function openScreen(events) {
  const video = { width: { max: 1920 }, frameRate: 30 };
  return openStream("screen", (devices) => devices.getDisplayMedia({ video }), events);
}

async function openStream(noun, request, { onFrame, onEnd }) {
  if (!navigator.mediaDevices) {
    throw new Error(`Browsers share a ${noun} only with pages on HTTPS or localhost.`);
  }
  const stream = await request(navigator.mediaDevices).catch(({ name }) => {
    const advice = REFUSALS[name] ?? REFUSALS.NotReadableError;
    throw new Error(advice(noun));
  });
  const video = element("video", { muted: true, playsInline: true, srcObject: stream });
  const presented = (_now, frame) => {
    video.requestVideoFrameCallback(presented);
    onFrame(video, (frame.captureTime ?? frame.presentationTime) / 1000);
  };
  video.requestVideoFrameCallback(presented);
  stream.getVideoTracks()[0].onended = () => onEnd();
  return {
    recorded: false,
    play: () => video.play().catch(() => {}), // a pause that overtakes it does no harm
    pause: () => video.pause(),
    close: () => stream.getTracks().forEach((track) => track.stop()),
  };
}
