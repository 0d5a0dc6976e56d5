import { call } from "../shared/api.js";
import { make } from "../shared/dom.js";
import { trace } from "./overlays.js";

const BOX_COLOUR = "#ffd23f";

/** Store a choice, and load the page again to show the job that it starts. */
async function choose(player, section, ...request) {
  section.querySelector(".errorlist")?.remove();
  try {
    await call(...request);
    const url = new URL(location);
    url.searchParams.set("frame", player.frame);
    location.replace(url);
  } catch (error) {
    section.append(make("p", { class: "errorlist", role: "alert" }, error.message));
  }
}

function onChoose(section, player, actions) {
  section.addEventListener("click", async ({ target }) => {
    if (target.dataset.choose) actions[target.dataset.choose](await player.pause());
  });
}

export function offerNeutral(section, player) {
  const { url, referenceUrl } = section.dataset;
  const own = (frame) => choose(player, section, "PUT", url, { frame });
  const shared = (frame) => choose(player, section, "PUT", referenceUrl, { sequence: Number(section.dataset.sequence), frame });
  onChoose(section, player, {
    frame: own,
    auto: () => own(null),
    reference: shared,
    "auto-reference": () => shared(null),
    "no-reference": () => choose(player, section, "DELETE", referenceUrl),
  });
}

/** @param {string} facesUrl for frame 0 */
export function offerFaces(section, player, facesUrl, usualOverlay) {
  const { stage } = player;
  const list = section.querySelector("#faces");
  const follow = (target) => choose(player, section, "PUT", section.dataset.url, { target });
  let offer = null;

  function withdraw() {
    offer = null;
    list.replaceChildren();
    stage.overlay = usualOverlay;
  }

  function take({ left, top, width, height }) {
    follow({ frame: offer.frame, x: left + width / 2, y: top + height / 2 });
  }

  function paintBoxes(context, { pixel }) {
    offer.boxes.forEach(({ left, top, width, height }, index) => {
      trace(context, new Path2D(`M${left} ${top}h${width}v${height}h${-width}z`), BOX_COLOUR, pixel);
      Object.assign(context, { font: `bold ${18 * pixel}px system-ui, sans-serif`, fillStyle: BOX_COLOUR });
      context.strokeText(index + 1, left + 4 * pixel, top + 18 * pixel);
      context.fillText(index + 1, left + 4 * pixel, top + 18 * pixel);
    });
  }

  async function findFaces(frame) {
    list.replaceChildren("Looking for faces…");
    const boxes = await call("GET", facesUrl.replace(/0(?=\/faces\/$)/, frame)).catch((error) => error);
    if (boxes instanceof Error) return list.replaceChildren(boxes.message);
    if (player.frame !== frame) return withdraw();
    if (!boxes.length) return list.replaceChildren("No face was found in this frame. Go to one that shows the person clearly.");
    offer = { frame, boxes };
    const buttons = boxes.map((box, index) => Object.assign(make("button", { class: "small" }, `Face ${index + 1}`), { onclick: () => take(box) }));
    list.replaceChildren("Click a face, or:", ...buttons, Object.assign(make("button", { class: "small quiet" }, "Cancel"), { onclick: withdraw }));
    list.scrollIntoView({ block: "nearest" });
    stage.resetView();
    stage.overlay = paintBoxes;
  }

  onChoose(section, player, { face: findFaces, largest: () => follow(null) });
  player.addEventListener("frame", () => offer && player.frame !== offer.frame && withdraw());
  stage.addEventListener("point", ({ detail: { x, y } }) => {
    const box = offer?.boxes.findLast(({ left, top, width, height }) => x >= left && x <= left + width && y >= top && y <= top + height);
    if (box) take(box);
  });
}
