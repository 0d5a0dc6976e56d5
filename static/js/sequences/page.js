import { playerKeys } from "../player/keys.js";
import { createPlayer } from "../player/player.js";
import { byId, configOf } from "../shared/dom.js";
import { offerKeys } from "../shared/keys.js";
import { timelineKeys } from "../timeline/keys.js";
import { Timeline } from "../timeline/timeline.js";
import { offerFaces, offerNeutral } from "./choices.js";
import { unpack } from "./codes.js";
import { Lanes } from "./lanes.js";
import { overlayOf } from "./overlays.js";
import { showReadout } from "./readout.js";

const AROUND_A_FRAME_S = 10;
const { player: playerConfig, facesUrl, results } = configOf("sequence-config");
const query = new URLSearchParams(location.search);

const player = await createPlayer(byId("player"), playerConfig, { frame: Number.parseInt(query.get("frame")) || 0 });
const timeline = new Timeline(byId("timeline"), player);
offerKeys({ Video: playerKeys(player), Timeline: timelineKeys(timeline) });
if (query.has("frame")) timeline.look(player.table.timeOf(player.target) - AROUND_A_FRAME_S, 2 * AROUND_A_FRAME_S);

function loop(range) {
  player.loop = range;
  player.play();
}
timeline.addEventListener("range", ({ detail }) => loop(detail));
timeline.addEventListener("open", ({ detail }) => detail.item && loop(detail.item));
player.addEventListener("state", () => (timeline.range = player.loop));

// The page is loaded again when a job ends, and an address is what people share, so it keeps the frame.
let remembering;
player.addEventListener("frame", () => {
  clearTimeout(remembering);
  remembering = setTimeout(() => {
    if (!player.frame && !query.has("frame")) return;
    query.set("frame", player.frame);
    history.replaceState(null, "", `?${query}`);
  }, 500);
});

let overlay = null;
if (results) {
  const raters = unpack(results);
  const lanes = new Lanes(timeline, results, raters, query.get("au"));
  byId("lane-options").append(...lanes.options());
  lanes.revealMarked();
  showReadout(byId("readout"), player, results, raters);
  if (byId("overlays")) player.stage.overlay = overlay = overlayOf(player, results, byId("overlays"));
}
if (byId("faces")) {
  offerNeutral(byId("neutral"), player);
  offerFaces(byId("face"), player, facesUrl, overlay);
}
