import { Windows } from "./windows.js";

// These lie on video, not on the page, so they are the same in both themes.
const COLOURS = { lips: "#ffd23f", eyes: "#6ee7ff", irises: "#ffffff", brows: "#7dffb0", cheeks: "#ff9ad5", furrows: "#ff9a4d" };
const SHADE = "rgb(0 0 0 / 55%)";
const WINDOW_FRAMES = 60;
const STORED = "facsweb.overlays";

/** Stroke a path with a dark rim, so that it shows on any skin. */
export function trace(context, path, colour, pixel) {
  for (const [strokeStyle, width] of [[SHADE, 2.6], [colour, 1.3]]) {
    Object.assign(context, { strokeStyle, lineWidth: width * pixel, lineJoin: "round" });
    context.stroke(path);
  }
}

function paintShapes(context, shapes, pixel) {
  for (const { part, points, closed, active } of shapes) {
    context.setLineDash(active ? [] : [3 * pixel, 3 * pixel]);
    trace(context, new Path2D(`M${points.join("L")}${closed ? "Z" : ""}`), COLOURS[part], pixel);
  }
  context.setLineDash([]);
}

function paintLandmarks(context, points, pixel) {
  context.fillStyle = COLOURS.irises;
  for (const [x, y] of points) context.fillRect(x - 0.75 * pixel, y - 0.75 * pixel, 1.5 * pixel, 1.5 * pixel);
}

/** Lines of text in the pane's corner, whatever the zoom. */
function paintWords(context, lines) {
  context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  Object.assign(context, { font: "12px system-ui, sans-serif", textBaseline: "top", fillStyle: SHADE });
  context.fillRect(6, 6, Math.max(...lines.map((line) => context.measureText(line).width)) + 12, 16 * lines.length + 8);
  context.fillStyle = "#ffffff";
  lines.forEach((line, index) => context.fillText(line, 12, 12 + 16 * index));
}

/** Wire the switches, which are remembered from one sequence to the next, and return the player's overlay. */
export function overlayOf(player, results, element) {
  const switches = [...element.querySelectorAll("input")];
  const chosen = JSON.parse(localStorage.getItem(STORED)) ?? {};
  for (const input of switches) input.checked = chosen[input.name] ?? input.checked;
  element.addEventListener("change", ({ target }) => {
    localStorage.setItem(STORED, JSON.stringify(Object.assign(chosen, { [target.name]: target.checked })));
    player.stage.redraw();
  });

  const options = { size: WINDOW_FRAMES, count: player.table.count, onLoad: () => player.stage.redraw() };
  const [landmarks, templates] = [results.landmarksUrl, results.templatesUrl].map(
    (url) => new Windows(url, { ...options, at: (answer, offset) => answer.frames[offset] }),
  );
  return (context, { frame, pixel }) => {
    const on = new Set(switches.filter(({ checked }) => checked).map(({ name }) => name));
    const points = on.delete("landmarks") ? landmarks.get(frame) : undefined;
    const found = on.size ? templates.get(frame) : undefined;
    if (points) paintLandmarks(context, points, pixel);
    if (found) paintShapes(context, found.shapes.filter(({ part }) => on.has(part)), pixel);
    if (points === null || found === null) paintWords(context, ["The face is not tracked here"]);
    else if (found && on.has("states")) paintWords(context, Object.entries(found.states).map((pair) => pair.join(": ")));
  };
}
