/** @returns {import("../shared/keys.js").Binding[]} */
export function timelineKeys(timeline) {
  return [
    { keys: ["+", "="], label: "Zoom into the timeline", run: () => timeline.zoomBy(2) },
    { keys: ["-"], label: "Zoom out of the timeline", run: () => timeline.zoomBy(1 / 2) },
    { keys: ["0"], label: "Show the whole timeline", run: () => timeline.fit() },
  ];
}
