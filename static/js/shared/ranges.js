/** @typedef {{start: number, stop: number}} Range frames from `start` up to, but without, `stop` */

export const overlap = (a, b) => a.start < b.stop && b.start < a.stop;
export const covers = (range, frame) => range.start <= frame && frame < range.stop;
export const lengthOf = (ranges) => ranges.reduce((sum, { start, stop }) => sum + stop - start, 0);

/** The frames of `range` that none of `holes` covers. */
export function gaps(range, holes) {
  const found = [];
  let start = range.start;
  const inside = holes.filter((hole) => overlap(hole, range)).sort((a, b) => a.start - b.start);
  for (const hole of [...inside, { start: range.stop, stop: range.stop }]) {
    if (hole.start > start) found.push({ start, stop: hole.start });
    start = Math.max(start, hole.stop);
  }
  return found;
}

/** A mark over other frames. An apex that falls outside them is dropped, never moved to where nobody saw one. */
export function resized(mark, range) {
  const moved = { ...mark, start: range.start, stop: range.stop };
  return mark.apex == null || covers(moved, mark.apex) ? moved : { ...moved, apex: null };
}
