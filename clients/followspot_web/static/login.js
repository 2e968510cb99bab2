// Reaching the server, and asking for a key whenever it wants one. A key lasts as long as the tab.

import { answerTo, byId, setText, sleep } from "./dom.js";
import { Server } from "./protocol.js";

const STORED_AS = "followspot-key";
const RETRY_MS = 1000;
const POSSIBLE_KEY = /^[!-~]+$/;

/** Gives {server, answer}, from a GET of `path`. `onWait(error)` hears why that has to wait. */
export async function logIn(path, onWait) {
  const server = new Server({ key: sessionStorage.getItem(STORED_AS), askForKey });
  for (;;) {
    try {
      return { server, answer: await server.call("GET", path) };
    } catch (error) {
      if (!error.retryable) throw error;
      onWait(error);
      await sleep(RETRY_MS);
    }
  }
}

async function askForKey(refusedKey) {
  const [dialog, note, unlock] = ["key-dialog", "key-note", "unlock"].map(byId);
  const form = dialog.querySelector("form");
  const typed = () => form.elements.key.value.trim();
  note.textContent = refusedKey
    ? "That key was refused. Ask whoever runs the server for the present one."
    : "Whoever runs the server has it. It is kept until this tab closes.";
  form.reset();
  form.onsubmit = (event) => {
    if (event.submitter?.value !== "connect" || POSSIBLE_KEY.test(typed())) return;
    event.preventDefault();
    setText(note, "A key has no spaces, accents or curly quotes. Copy it again as plain text.");
  };
  while ((await answerTo(dialog)) !== "connect") {
    unlock.hidden = false;
    await new Promise((resume) => (unlock.onclick = resume));
    unlock.hidden = true;
  }
  sessionStorage.setItem(STORED_AS, typed());
  return typed();
}
