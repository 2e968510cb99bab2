export const byId = (id) => document.getElementById(id);

export const fromTemplate = (id) => document.importNode(byId(id).content.firstElementChild, true);

export const element = (tag, properties) => Object.assign(document.createElement(tag), properties);

/** Leaves equal text alone, which spares a layout and a screen reader's repeating it. */
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

export function saveFile(name, text, type) {
  const href = URL.createObjectURL(new Blob([text], { type }));
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
