// What each tracker remembers of a target: its templates, and how far it trusts each patch.

import { element, fromTemplate } from "./dom.js";

export async function showInsights(container, insights) {
  const views = insights.map(([tracker, insight]) => insightView(tracker, insight));
  // An image has no height until it is decoded, and the panel would flicker.
  const images = views.flatMap((view) => [...view.querySelectorAll("img")]);
  await Promise.allSettled(images.map((image) => image.decode()));
  container.replaceChildren(...views);
}

function insightView(tracker, { templates, patch_weights: rows }) {
  const view = fromTemplate("insight-template");
  const images = templates.map((png, index) =>
    element("img", { src: `data:image/png;base64,${png}`, alt: `Template ${index + 1}` }),
  );
  view.querySelector("figcaption").textContent = `Templates of ${tracker}`;
  view.querySelector(".templates").append(...images);
  const weights = rows.flat();
  const grid = view.querySelector(".weights");
  grid.parentElement.hidden = weights.length === 0;
  grid.style.setProperty("--columns", rows[0]?.length);
  grid.append(...weights.map((weight) => weightCell(weight, weights.length)));
  return view;
}

function weightCell(weight, count) {
  const cell = element("span", { textContent: Math.round(100 * weight) });
  const share = Math.min((weight * count) / 2.5, 1); // an even weight is a middle shade
  cell.style.background = `rgb(255 200 87 / ${0.08 + 0.92 * share})`;
  cell.style.color = share > 0.55 ? "#201800" : "";
  return cell;
}
