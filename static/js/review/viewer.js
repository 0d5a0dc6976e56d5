/** What the comparison and the adjudication of a sequence share: the player, the timeline and their keys. */
import { playerKeys } from "../player/keys.js";
import { createPlayer } from "../player/player.js";
import { byId, configOf } from "../shared/dom.js";
import { offerKeys } from "../shared/keys.js";
import { timelineKeys } from "../timeline/keys.js";
import { Timeline } from "../timeline/timeline.js";

const CONTEXT_S = 2; // shown before and after a stretch

export const config = configOf("config");

export async function createViewer(frame) {
  const player = await createPlayer(byId("player"), config.player, { frame });
  const timeline = new Timeline(byId("timeline"), player);
  const highlight = ({ start, stop }) => {
    const margin = Math.max(CONTEXT_S * config.player.frameRate, (stop - start) / 2);
    timeline.range = { start, stop };
    timeline.show(Math.max(0, Math.round(start - margin)), Math.min(player.table.count, Math.round(stop + margin)));
  };
  const loop = () => {
    player.loop = player.loop ? null : timeline.range;
    if (player.loop) player.play();
    else player.pause();
  };
  const bind = (own) => {
    const review = [...own, { keys: ["r"], label: "Loop the marked stretch", run: loop }];
    offerKeys({ Review: review, Video: playerKeys(player), Timeline: timelineKeys(timeline) });
    document.querySelector("main").dataset.ready = "";
  };
  return { player, timeline, highlight, bind };
}
