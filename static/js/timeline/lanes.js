/**
 * Lanes as geometry: where they lie, what is under a point, and what a drag makes of an item.
 *
 * @typedef {object} Item may carry fields of the caller's own
 * @property {number} start
 * @property {number} stop the frame after the last
 * @property {number | null} [apex]
 * @property {number | null} [intensity] 1 to 5; shown as the strength of the colour
 * @property {string} [text]
 * @property {number | string} [colour] instead of the lane's
 * @property {boolean} [selected]
 * @property {boolean} [isBackdrop] lies behind the lane's other items, where they would else make way for it
 *
 * @typedef {object} Lane
 * @property {string} id
 * @property {string} label
 * @property {string} [note] small text after the label
 * @property {string} [title] the label's tooltip
 * @property {Item[]} [items]
 * @property {{start: number, stop: number}[]} [watched] what lies outside them is hatched
 * @property {number} [height] in pixels, for each level of items
 * @property {number | string} [colour] 0 to 5, "muted" or "warning"
 * @property {boolean} [editable] whether items can be dragged and drawn
 * @property {boolean} [active] highlighted
 * @property {(context: CanvasRenderingContext2D, box: object) => void} [paint] draws over the items
 */
import { resized } from "../shared/ranges.js";

const LANE_HEIGHT_PX = 22;
const MOST_LEVELS = 4; // beyond this they do overlap, or one lane would fill the page
const GRIP_PX = 5;

/** @returns {{lane: Lane, top: number, height: number, levels: Item[][], levelHeight: number}[]} */
export function stack(lanes) {
  let bottom = 0;
  return lanes.map((lane) => {
    const [levels, levelHeight] = [levelsOf(lane.items ?? []), lane.height ?? LANE_HEIGHT_PX];
    const height = levels.length * levelHeight;
    bottom += height;
    return { lane, top: bottom - height, height, levels, levelHeight };
  });
}

/** Items that overlap, such as an AU's left and right, lie one below another. */
function levelsOf(items) {
  const [levels, stops] = [[items.filter(({ isBackdrop }) => isBackdrop)], [0]];
  for (const item of items.filter(({ isBackdrop }) => !isBackdrop).sort((a, b) => a.start - b.start)) {
    const free = stops.findIndex((stop) => stop <= item.start);
    const level = free >= 0 ? free : Math.min(stops.length, MOST_LEVELS - 1);
    (levels[level] ??= []).push(item);
    stops[level] = Math.max(stops[level] ?? 0, item.stop);
  }
  return levels;
}

/**
 * The item at `x`, or else the nearest within reach, and the part of it that a drag would move.
 * @returns {{item: Item | null, part: "start" | "stop" | "apex" | "body" | null}}
 */
export function itemAt(items, scale, x) {
  let best = { item: null, part: null };
  let nearest = GRIP_PX;
  for (const item of items) {
    const [left, right] = [scale.xOf(item.start), scale.xOf(item.stop)];
    const distance = Math.max(left - x, x - right, 0);
    if (distance > nearest || (distance === nearest && best.item?.selected)) continue;
    nearest = distance;
    // A short item keeps a middle to be picked up by.
    const grip = Math.min(GRIP_PX, (right - left) / 3);
    const onApex = item.apex != null && Math.abs(x - scale.middleOf(item.apex)) <= grip;
    best = { item, part: x <= left + grip ? "start" : x >= right - grip ? "stop" : onApex ? "apex" : "body" };
  }
  return best;
}

/** The extent of an item whose `part` has moved `by` frames. It keeps a frame, and stays inside the sequence. */
export function dragged(item, part, by, count) {
  const within = (value, low, high) => Math.max(low, Math.min(high, value));
  let { start, stop, apex = null } = item;
  if (part === "body") by = within(by, -start, count - stop);
  if (part === "start" || part === "body") start = within(start + by, 0, part === "body" ? count : stop - 1);
  if (part === "stop" || part === "body") stop = within(stop + by, start + 1, count);
  if (apex !== null && (part === "apex" || part === "body")) apex = within(apex + by, start, stop - 1);
  return resized({ apex }, { start, stop });
}

/** The half-open range from one frame to another, both included, in either order. */
export function between(one, other) {
  return { start: Math.min(one, other), stop: Math.max(one, other) + 1 };
}
