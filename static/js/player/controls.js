import { make, onPress } from "../shared/dom.js";
import { RATES } from "./transport.js";

const ICONS = {
  secondBack: "M8 3v10L1.5 8zM15 3v10L8.5 8z",
  frameBack: "M3 3h2v10H3zM13 3v10L6 8z",
  backward: "M12 2v12L3 8z",
  play: "M4 2v12l9-6z",
  pause: "M4 3h3v10H4zM9 3h3v10H9z",
  frameOn: "M11 3h2v10h-2zM3 3v10l7-5z",
  secondOn: "M8 3v10l6.5-5zM1 3v10l6.5-5z",
};

function icon(name) {
  const [svg, path] = ["svg", "path"].map((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag));
  svg.setAttribute("viewBox", "0 0 16 16");
  svg.setAttribute("aria-hidden", "true");
  path.setAttribute("d", ICONS[name]);
  svg.append(path);
  return svg;
}

function button(content, title, run) {
  const element = make("button", { type: "button", title }, content);
  if (typeof content !== "string") element.setAttribute("aria-label", title);
  return onPress(element, run);
}

function moving(player) {
  const play = button(icon("play"), "Play or pause (Space)", () => player.toggle());
  const rate = make("select", { "aria-label": "Speed", "data-shares-keys": "" }, ...RATES.map((value) => make("option", { value }, `${value}×`)));
  rate.value = player.rate;
  rate.addEventListener("change", () => (player.rate = Number(rate.value)));
  const loop = button("Looping", "Stop looping", () => (player.loop = null));
  loop.setAttribute("aria-pressed", "true");
  loop.hidden = true;
  player.addEventListener("state", () => {
    play.replaceChildren(icon(player.playing ? "pause" : "play"));
    rate.value = player.rate;
    loop.hidden = !player.loop;
  });
  return [
    button(icon("secondBack"), "A second back (Shift+Left)", () => player.stepSeconds(-1)),
    button(icon("frameBack"), "A frame back (Left)", () => player.step(-1)),
    button(icon("backward"), "Play backward (J)", () => (player.direction < 0 ? player.pause() : player.shuttleBack())),
    play,
    button(icon("frameOn"), "A frame on (Right)", () => player.step(1)),
    button(icon("secondOn"), "A second on (Shift+Right)", () => player.stepSeconds(1)),
    rate,
    loop,
  ];
}

function position(player) {
  const last = player.table.count - 1;
  const field = make("input", { class: "player-frame", inputmode: "numeric", autocomplete: "off", title: "Go to a frame (G)" });
  const time = make("span", { class: "player-time" });
  const show = () => {
    if (document.activeElement !== field) field.value = player.frame;
    time.textContent = player.table.timecode(player.frame);
  };
  player.addEventListener("frame", show);
  field.addEventListener("focus", () => field.select());
  field.addEventListener("blur", show);
  field.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" && event.key !== "Escape") return;
    event.preventDefault();
    event.stopPropagation();
    if (event.key === "Enter" && /^\s*\d+\s*$/.test(field.value)) player.seek(Number(field.value));
    field.blur();
  });
  show();
  return [make("label", {}, "Frame ", field), make("span", { class: "player-time" }, `of 0–${last}`), time];
}

function looking(player) {
  const { stage } = player;
  const toggle = (text, title, isOn, set) => {
    const element = button(text, title, () => set(!isOn()));
    const show = () => element.setAttribute("aria-pressed", isOn());
    for (const source of [player, stage]) source.addEventListener("state", show);
    show();
    return element;
  };
  const slider = (text, setting) => {
    const input = make("input", { type: "range", min: 0.4, max: 2.5, step: 0.05, value: 1 });
    input.addEventListener("input", () => (stage[setting] = Number(input.value)));
    stage.addEventListener("state", () => (input.value = stage[setting]));
    return make("label", {}, text, input);
  };
  const face = toggle("Face", "Follow the face (F)", () => stage.followFace, (on) => (stage.followFace = on));
  face.disabled = !stage.canFollowFace;
  const picture = make(
    "div",
    {},
    slider("Brightness", "brightness"),
    slider("Contrast", "contrast"),
    button("Zoom in", "Zoom in (Z, or the wheel)", () => stage.zoomBy(1.5)),
    button("Zoom out", "Zoom out (Shift+Z)", () => stage.zoomBy(1 / 1.5)),
    button("Reset", "Reset the picture (Shift+F)", () => stage.resetView()),
  );
  return [
    face,
    toggle("Neutral", "Keep the neutral face beside the video (Shift+N; hold N to flip)", () => stage.neutral === "beside", (on) => {
      stage.neutral = on ? "beside" : "off";
    }),
    toggle("Sound", "Sound on or off", () => !player.muted, (on) => (player.muted = !on)),
    make("details", { class: "player-menu" }, make("summary", {}, "Picture"), picture),
  ];
}

/** The bar under the video. */
export function controlBar(player, hasVideo) {
  const groups = [moving(player), position(player), ...(hasVideo ? [looking(player)] : [])];
  const attributes = { class: "player-controls", role: "group", "aria-label": "Player" };
  return make("div", attributes, ...groups.map((group) => make("div", { class: "player-group" }, ...group)));
}
