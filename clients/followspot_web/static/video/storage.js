// What the browser keeps. Marks are a person's work, so they are written at once and for every
// video. The latest video's file and tracks only save time, so failing to keep them is no error.

const MAX_KEPT_FILE_BYTES = 2 ** 30;
const PLACE = "followspot-place";

const marksKey = (sha256) => `followspot-marks-${sha256}`;

function read(storage, key) {
  try {
    return JSON.parse(storage.getItem(key));
  } catch {
    return null;
  }
}

export const storedMarks = (sha256) => read(localStorage, marksKey(sha256)) ?? [];

/** Throws if the browser has no room. */
export function storeMarks(sha256, marks) {
  if (marks.length) localStorage.setItem(marksKey(sha256), JSON.stringify(marks));
  else localStorage.removeItem(marksKey(sha256));
}

/** `onMarks(marks)` hears what other tabs make of the same video, until `signal` ends it. */
export function watchMarks(sha256, onMarks, signal) {
  const heard = ({ key }) => key === marksKey(sha256) && onMarks(storedMarks(sha256));
  addEventListener("storage", heard, { signal });
}

/** Where this tab was, as {sha256, name, frame, trackers}, if it had a video open. */
export const storedPlace = () => read(sessionStorage, PLACE);

export const storePlace = (place) => sessionStorage.setItem(PLACE, JSON.stringify(place));

let database;

/** Gives the result of the request that `use(store)` makes, or undefined if anything fails. */
async function inStore(use) {
  database ??= new Promise((resolve, reject) => {
    const opening = indexedDB.open("followspot");
    opening.onupgradeneeded = () => opening.result.createObjectStore("video");
    opening.onsuccess = () => resolve(opening.result);
    opening.onerror = reject;
  });
  try {
    const transaction = (await database).transaction("video", "readwrite");
    const request = use(transaction.objectStore("video"));
    await new Promise((oncomplete, onabort) => Object.assign(transaction, { oncomplete, onabort }));
    return request.result;
  } catch {
    return undefined;
  }
}

/** The latest video, as {sha256, file}. The file is null if it was too large to copy. */
export const storedVideo = () => inStore((store) => store.get("video"));

export const forgetVideo = () => inStore((store) => store.clear());

export async function storeVideo(sha256, file) {
  if ((await storedVideo())?.sha256 === sha256) return;
  await forgetVideo();
  await inStore((store) => store.put({ sha256, file: null }, "video"));
  if (file.size <= MAX_KEPT_FILE_BYTES)
    await inStore((store) => store.put({ sha256, file }, "video"));
}

/** The finished stretches of one video, from one build of the trackers. */
export class StoredTracks {
  #scope;
  #points = new Map();

  constructor(scope) {
    this.#scope = scope;
  }

  async load() {
    const range = IDBKeyRange.bound([this.#scope], [this.#scope, []]);
    this.#points = new Map(await inStore((store) => store.getAll(range)));
  }

  get(key) {
    return this.#points.get(key);
  }

  /** Keeps these stretches' points, and no others. */
  keep(stretches) {
    const keys = new Set(stretches.map(({ key }) => key));
    for (const key of this.#points.keys()) {
      if (keys.has(key)) continue;
      this.#points.delete(key);
      inStore((store) => store.delete([this.#scope, key]));
    }
    for (const { key, points } of stretches.filter(({ key }) => !this.#points.has(key))) {
      const dense = points.filter(Boolean);
      this.#points.set(key, dense);
      inStore((store) => store.put([key, dense], [this.#scope, key]));
    }
  }
}
