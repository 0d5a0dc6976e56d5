const PAN_STEP = 0.1;
const ZOOM_STEP = 1.5;

/** @returns {import("../shared/keys.js").Binding[]} */
export function playerKeys(player) {
  const { stage } = player;
  const pans = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
  let neutralBefore = "off";
  return [
    { keys: ["Space"], label: "Play or pause", run: () => player.toggle() },
    { keys: ["ArrowLeft"], label: "A frame back", run: () => player.step(-1) },
    { keys: ["ArrowRight"], label: "A frame on", run: () => player.step(1) },
    { keys: ["Shift+ArrowLeft"], label: "A second back", run: () => player.stepSeconds(-1) },
    { keys: ["Shift+ArrowRight"], label: "A second on", run: () => player.stepSeconds(1) },
    { keys: ["Home"], label: "First frame", run: () => player.step(-Infinity) },
    { keys: ["End"], label: "Last frame", run: () => player.step(Infinity) },
    { keys: ["g"], label: "Go to a frame", run: () => player.element.querySelector(".player-frame").focus() },
    { keys: ["j"], label: "Play backward", run: () => player.shuttleBack() },
    { keys: ["k"], label: "Pause", run: () => player.pause() },
    { keys: ["l"], label: "Play forward", run: () => player.play() },
    { keys: ["<"], label: "Slower", run: () => player.stepRate(-1) },
    { keys: [">"], label: "Faster", run: () => player.stepRate(1) },
    {
      keys: ["n"],
      label: "Hold to see the neutral face",
      run: () => ([neutralBefore, stage.neutral] = [stage.neutral, "flip"]),
      release: () => (stage.neutral = neutralBefore),
    },
    {
      keys: ["Shift+n"],
      label: "Keep the neutral face beside the video",
      run: () => (stage.neutral = stage.neutral === "beside" ? "off" : "beside"),
    },
    { keys: ["f"], label: "Follow the face", run: () => (stage.followFace = !stage.followFace) },
    { keys: ["z"], label: "Zoom into the picture", run: () => stage.zoomBy(ZOOM_STEP) },
    { keys: ["Shift+z"], label: "Zoom out of the picture", run: () => stage.zoomBy(1 / ZOOM_STEP) },
    {
      keys: Object.keys(pans).map((key) => `Ctrl+Shift+${key}`),
      label: "Pan the zoomed picture",
      run: (event) => stage.panBy(...pans[event.key].map((way) => way * PAN_STEP)),
    },
    { keys: ["Shift+f"], label: "Reset zoom and light", run: () => stage.resetView() },
  ];
}
