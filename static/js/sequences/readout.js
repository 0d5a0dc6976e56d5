import { make } from "../shared/dom.js";
import { scoreAt } from "./codes.js";
import { Windows } from "./windows.js";

const WINDOW_FRAMES = 900;
const HEAD_STATES = ["front", "left", "right", "up", "down"];
const POSE = { yaw: ["right", "left"], pitch: ["down", "up"], roll: ["tilt right", "tilt left"] };

/** "front: 12° left, 3° up, 1° tilt right", with sides that are the subject's own. */
function poseInWords([state, ...angles]) {
  if (state === null) return "not tracked";
  const turns = Object.values(POSE).map((ways, axis) => `${Math.round(Math.abs(angles[axis]))}° ${ways[Number(angles[axis] >= 0)]}`);
  return `${HEAD_STATES[state]}: ${turns.join(", ")}`;
}

/** Keep a list of each rater's score, and the head's pose, at the frame on screen. */
export function showReadout(element, player, results, raters) {
  const rows = raters.map((rater) => ({ term: rater.name, read: (frame) => scoreAt(rater, frame) }));
  const names = ["head_state", ...Object.keys(POSE)];
  const run = results.runs.at(-1);
  if (run) {
    const poses = new Windows(`${run.tracesUrl}?names=${names}&points=${WINDOW_FRAMES}`, {
      size: WINDOW_FRAMES,
      count: player.table.count,
      at: (answer, offset) => poseInWords(names.map((name) => answer.traces[name].low[offset])),
      onLoad: show,
    });
    rows.push({ term: "Head", read: (frame) => poses.get(frame) ?? "" });
  }
  for (const row of rows) element.append(make("dt", { title: row.term }, row.term), (row.value = make("dd")));

  function show() {
    for (const { value, read } of rows) value.textContent = value.title = read(player.frame);
  }
  player.addEventListener("frame", show);
  show();
}
