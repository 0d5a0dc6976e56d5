/** The editor's marks as lanes of the timeline. */
import { WATCHED } from "./marks.js";

const LANE_HEIGHT_PX = 20;
const OTHER_LANE_HEIGHT_PX = 16;
const OTHERS_COLOURS = [2, 3, 4, 5];

/**
 * @param {import("./editor.js").Editor} editor
 * @param {{name: string, marks: import("./marks.js").Marks}[]} others each is shown under the AUs that it has
 */
export function lanesOf(editor, others) {
  const { marks, notation, session, task } = editor;
  const selected = editor.selected;
  const item = (mark) => ({
    mark,
    start: mark.start,
    stop: mark.stop,
    apex: mark.apex,
    intensity: mark.intensity,
    text: mark.au === WATCHED ? "" : `${notation.formatTerm(mark)}${mark.comment ? ` “${mark.comment}”` : ""}`,
    selected: mark === selected,
  });
  return editor.laneIds.flatMap((au) => {
    const unit = notation.units.get(au);
    const own = {
      id: au,
      au,
      label: unit?.label ?? "Watched",
      note: unit?.name,
      height: LANE_HEIGHT_PX,
      colour: au === WATCHED ? "muted" : task.contextAus.includes(au) ? "warning" : 0,
      editable: session.isEditable,
      active: au === editor.lane,
      watched: marks.lane(WATCHED).filter(({ aus }) => !aus || aus.includes(au) || au === WATCHED || task.contextAus.includes(au)),
      items: marks.lane(au).map(item),
      paint: (context, box) => (au === WATCHED ? paintAssigned : paintUnfinished)(context, box, editor, au),
    };
    const theirs = others.map(({ name, marks }, index) => ({
      id: `${au}/${index}`,
      au,
      label: "",
      note: name,
      height: OTHER_LANE_HEIGHT_PX,
      colour: OTHERS_COLOURS[index % OTHERS_COLOURS.length],
      items: au === WATCHED ? [] : marks.lane(au).map((mark) => ({ ...item(mark), mark: null })),
    }));
    return [own, ...theirs.filter(({ items }) => items.length)];
  });
}

/** A line under the frames that the coder is asked to code, unless that is all of them. */
function paintAssigned(context, { scale, theme, top, height }, { task }) {
  context.fillStyle = theme.accent;
  for (const { start, stop } of task.segments) {
    if (stop - start < scale.table.count) context.fillRect(scale.xOf(start), top + height - 4, scale.xOf(stop) - scale.xOf(start), 3);
  }
}

/** A dashed line to the playhead from an event that still lacks an end. */
function paintUnfinished(context, { scale, colour, top, height }, editor, au) {
  for (const id of editor.unfinished.keys()) {
    const mark = editor.marks.get(id);
    if (mark?.au !== au) continue;
    context.save();
    Object.assign(context, { strokeStyle: colour, lineWidth: 2 });
    context.setLineDash([4, 3]);
    const [from, to] = [mark.start, editor.playhead.here()].map((frame) => Math.max(-2, Math.min(scale.width + 2, scale.middleOf(frame))));
    context.stroke(new Path2D(`M${from} ${top + height / 2}H${to}`));
    context.restore();
  }
}
