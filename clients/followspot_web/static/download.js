// Downloads. The server writes them, with the code that the command uses.

import { Channel } from "./channel.js";
import { saveFile } from "./dom.js";

const FRAMES_A_WRITE = 200;
const IMAGES_A_WRITE = 8;

/**
 * Saves a file for each tracker. `frames` are {number, timeS, sizeWh, readings}, and
 * `send(fields)` reaches a socket that writes exports. `onProgress` hears a share of 1.
 */
export async function download(send, { stem, format, frames, frameCount }, onProgress) {
  const trackers = new Set(frames.flatMap(({ readings }) => readings.map((one) => one.tracker)));
  const step = format === "yolo" ? IMAGES_A_WRITE : FRAMES_A_WRITE;
  for (const tracker of trackers) {
    const rows = frames.map((frame) => onTheWire(frame, tracker));
    const labelled = rows.some(({ targets }) => targets.some(({ label }) => label));
    const kind = await send({ type: "export", format, labelled, frame_count: frameCount });
    const parts = [];
    for (let start = 0; start < rows.length; start += step) {
      const [some, last] = [rows.slice(start, start + step), start + step >= rows.length];
      // A browser can move a Blob to disk, and a data set with its images may be large.
      parts.push(new Blob([await send({ type: "write", frames: some, last })]));
      onProgress(start / rows.length);
    }
    const name = `${stem}${trackers.size > 1 ? `-${tracker}` : ""}${kind.suffix}`;
    saveFile(name, new Blob(parts, { type: kind.media_type }));
  }
}

/** As `download`, through a socket of its own. */
export async function downloadAlone(server, content, onProgress) {
  let channel;
  try {
    await new Promise((resolve, reject) => {
      const onState = (state) =>
        state === "open" ? resolve() : reject(new Error("the server cannot be reached"));
      channel = new Channel(server, "exports", "readyz", { onState });
    });
    await download((fields) => channel.send(fields), content, onProgress);
  } finally {
    channel.close();
  }
}

function onTheWire({ number, timeS, sizeWh, readings }, tracker) {
  const targets = readings
    .filter((reading) => reading.tracker === tracker)
    .map(({ target: { number: id, label }, box, score, status, origin, velocity }) => {
      return { id, label, box, score, status, origin, velocity: velocity ?? undefined };
    })
    .sort((a, b) => a.id - b.id);
  return { frame: number, timestamp_s: timeS, size: sizeWh, targets };
}
