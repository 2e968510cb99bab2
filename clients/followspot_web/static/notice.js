// The one line in which the page reports a problem, or offers to take something back.
// It stays until it is dismissed, or the next change is made.

import { byId, setText } from "./dom.js";

const notice = byId("notice");
const [line, actionButton, dismissButton] = notice.children;

dismissButton.onclick = dismiss;

export function dismiss() {
  notice.hidden = true;
}

/** `action` is {name, run}. */
export function report({ code, message }, action) {
  const sentence = message.replace(/^[a-z]+ /, (word) => word[0].toUpperCase() + word.slice(1));
  if (code !== "closed") show("alert", sentence, action);
}

export function inform(text, action) {
  show("status", text, action);
}

function show(role, text, action) {
  notice.hidden = false;
  line.role = notice.dataset.role = role;
  setText(line, text);
  actionButton.hidden = !action;
  setText(actionButton, action?.name ?? "");
  actionButton.onclick = () => {
    dismiss();
    action.run();
  };
}
