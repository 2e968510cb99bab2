// The places in a video that a person should look at.

const MAX_CALM_FRAMES = 10; // fewer sure frames than this do not end a doubt

/** Each {target, first, last}, in the video's order. */
export function doubtsIn(lanes) {
  const doubts = [];
  for (const { target, stretches } of lanes) {
    let latest = null;
    for (const { runs } of stretches.filter(({ state }) => state === "done")) {
      for (const { first, last } of runs.filter(({ kind }) =>
        ["doubtful", "lost"].includes(kind),
      )) {
        if (latest && first - latest.last <= MAX_CALM_FRAMES) latest.last = last;
        else doubts.push((latest = { target, first, last }));
      }
    }
  }
  return doubts.sort((a, b) => a.first - b.first);
}
