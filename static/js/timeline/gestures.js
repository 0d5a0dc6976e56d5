import { followPointer } from "../shared/dom.js";
import { framesOf } from "../shared/words.js";
import { between, dragged } from "./lanes.js";
import { OVERVIEW_HEIGHT_PX } from "./paint.js";

const DRAG_FROM_PX = 4;
const WHEEL_PIXELS_PER_DOUBLING = 200;
const CURSORS = { start: "ew-resize", stop: "ew-resize", apex: "col-resize", body: "grab" };

/** What the mouse does on a timeline: seek, pick, drag items, mark a range, zoom and scroll. */
export function listen(timeline, player, ruler, canvas) {
  const { scale } = timeline;
  const xOf = (event) => event.clientX - canvas.getBoundingClientRect().left;
  const frameOf = (event) => scale.frameAt(xOf(event));
  const scrub = (event) => player.seek(frameOf(event));

  function markRange(down) {
    const first = frameOf(down);
    const extend = (event) => (timeline.range = between(first, frameOf(event)));
    extend(down);
    followPointer(down, extend, () => timeline.send("range", timeline.range));
  }

  function edit(down, { lane, item, part, frame: first }) {
    let to = null;
    const move = (event) => {
      if (!to && Math.abs(event.clientX - down.clientX) < DRAG_FROM_PX) return;
      const frame = frameOf(event);
      to = item ? dragged(item, part, frame - first, scale.table.count) : { ...between(first, frame), apex: null };
      timeline.preview = { lane, item, to };
      // The video shows the frame that is being decided on.
      player.seek({ start: to.start, body: to.start, stop: to.stop - 1, apex: to.apex }[part] ?? frame);
    };
    followPointer(down, move, (completed) => {
      timeline.preview = null;
      if (completed && to) timeline.send("edit", { lane, item, ...to });
    });
  }

  ruler.addEventListener("pointerdown", (down) => {
    if (down.button) return;
    if (down.shiftKey) return markRange(down);
    const scroll = (event) => timeline.look((xOf(event) / scale.width) * scale.table.duration - scale.span / 2);
    const move = down.offsetY < OVERVIEW_HEIGHT_PX ? scroll : scrub;
    move(down);
    followPointer(down, move);
  });

  canvas.addEventListener("pointerdown", (down) => {
    const hit = timeline.hitTest(down.clientX, down.clientY);
    if (down.button || !hit) return;
    if (down.shiftKey) return markRange(down);
    scrub(down);
    if (hit.lane.editable) edit(down, hit);
    else followPointer(down, scrub);
    timeline.send("pick", hit);
  });

  canvas.addEventListener("dblclick", (event) => {
    const hit = timeline.hitTest(event.clientX, event.clientY);
    if (hit) timeline.send("open", hit);
  });

  canvas.addEventListener("pointermove", (event) => {
    if (event.buttons) return;
    const { lane, item, part } = timeline.hitTest(event.clientX, event.clientY) ?? {};
    canvas.style.cursor = lane?.editable ? (CURSORS[part] ?? "crosshair") : "";
    const words = item ? [lane.label, lane.note, item.text, framesOf(item)] : [];
    canvas.title = words.filter(Boolean).join(" · ");
  });

  for (const element of [ruler, canvas]) {
    const turn = (event) => {
      const sideways = event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY);
      if (sideways) {
        timeline.look(scale.secondsAt(event.deltaX || event.deltaY));
      } else if (event.ctrlKey || event.metaKey || element === ruler) {
        timeline.zoomBy(2 ** (-event.deltaY / WHEEL_PIXELS_PER_DOUBLING), scale.secondsAt(xOf(event)));
      } else {
        return;
      }
      event.preventDefault();
    };
    element.addEventListener("wheel", turn, { passive: false });
  }
}
