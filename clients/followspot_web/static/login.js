// Reaching the server, and asking for its key if it has one. The key lasts as long as the tab.

import { byId } from "./dom.js";
import { Server } from "./protocol.js";

const STORED_AS = "followspot-key";
const RETRY_MS = 1000;

/** Gives {server, answer}, from a GET of `path`. `onWait(error)` hears why that has to wait. */
export async function logIn(path, onWait) {
  const server = new Server({ key: sessionStorage.getItem(STORED_AS) });
  for (;;) {
    try {
      const answer = await server.call("GET", path);
      if (server.key) sessionStorage.setItem(STORED_AS, server.key);
      return { server, answer };
    } catch (error) {
      if (error.code === "unauthorized") server.key = await askForKey(server.key);
      else if (!error.retryable) throw error;
      else {
        onWait(error);
        await new Promise((resume) => setTimeout(resume, RETRY_MS));
      }
    }
  }
}

function askForKey(refusedKey) {
  const dialog = byId("key-dialog");
  const form = dialog.querySelector("form");
  byId("key-note").textContent = refusedKey
    ? "That key was refused. Try again."
    : "Whoever runs the server has it. It is kept until this tab closes.";
  form.reset();
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(form.elements.key.value.trim())));
}
