export const byId = (id) => document.getElementById(id);

export const fromTemplate = (id) => document.importNode(byId(id).content.firstElementChild, true);

export const element = (tag, properties) => Object.assign(document.createElement(tag), properties);

/** Leaves equal text alone, which spares a layout and a screen reader's repeating it. */
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

export const sleep = (ms) => new Promise((resume) => setTimeout(resume, ms));

export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

export const counted = (count, noun, plural = `${noun}s`) =>
  `${count.toLocaleString("en")} ${count === 1 ? noun : plural}`;

/** Shows a dialog, and gives the value of the button that closed it: "" after Esc. */
export function answerTo(dialog) {
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue)));
}

/** Calls `onFile(file)` for each file that is chosen in an input, even the same one again. */
export function onChosen(input, onFile) {
  input.onchange = () => {
    const [file] = input.files;
    input.value = "";
    if (file) onFile(file);
  };
}

/** Calls `onValue(text)` once typing in a field ends. Enter also hands the keys back to the page. */
export function onTyped(field, onValue) {
  field.onchange = () => onValue(field.value);
  field.onkeydown = ({ key, isComposing }) => {
    if (key !== "Enter" || isComposing) return;
    field.onchange();
    field.blur();
  };
}

export function saveFile(name, blob) {
  const href = URL.createObjectURL(blob);
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
