/** How this coder likes to look, kept from one sequence to the next. */
import { followPointer } from "../shared/dom.js";

const SHARES = { least: 25, usual: 58, most: 88, step: 5 };

const recall = (name) => JSON.parse(localStorage.getItem(`facsweb:workbench:${name}`));
const keep = (name, value) => localStorage.setItem(`facsweb:workbench:${name}`, JSON.stringify(value));

/** The face crop and the neutral frame beside the video. A peak is scored against that frame, so there it begins on. */
export function rememberStage(stage, isPeak) {
  const name = isPeak ? "peak-stage" : "stage";
  Object.assign(stage, recall(name) ?? { neutral: isPeak ? "beside" : "off" });
  stage.addEventListener("state", () => {
    const followFace = stage.canFollowFace ? stage.followFace : recall(name)?.followFace;
    if (stage.neutral !== "flip") keep(name, { neutral: stage.neutral, followFace });
  });
}

/** The bar that shares the height between the video and the timeline. */
export function rememberDivider(divider) {
  const [above, below] = [divider.previousElementSibling, divider.nextElementSibling];
  let share;
  const set = (percent) => {
    share = Math.round(Math.max(SHARES.least, Math.min(SHARES.most, percent)));
    [above.style.flexGrow, below.style.flexGrow, divider.ariaValueNow] = [share, 100 - share, share];
  };
  const choose = (percent) => {
    set(percent);
    keep("divider", share);
  };
  divider.addEventListener("pointerdown", (down) => {
    down.preventDefault();
    const [{ top }, { bottom }] = [above, below].map((part) => part.getBoundingClientRect());
    followPointer(down, ({ clientY }) => choose((100 * (clientY - top)) / (bottom - top)));
  });
  divider.addEventListener("keydown", (event) => {
    const way = { ArrowUp: -1, ArrowDown: 1 }[event.key];
    if (!way) return;
    event.preventDefault();
    choose(share + way * SHARES.step);
  });
  set(recall("divider") ?? SHARES.usual);
}
