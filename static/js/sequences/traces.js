import { fetchOk } from "../shared/api.js";

const MOST_POINTS = 4000;

/** One run's curves for what is in view, with a view's width to either side so that scrolling finds them there. */
export class Traces {
  #answer = null;
  #asked = { names: [], start: 0, stop: 0, density: 0 };
  #wanted = null;
  #busy = false;

  constructor(run, timeline) {
    this.run = run;
    this.timeline = timeline;
  }

  /** Fetch these curves unless they are here for the view, and finely enough. */
  need(names) {
    const { scale } = this.timeline;
    const { start, stop } = scale.frames;
    const density = Math.min(1, scale.width / (stop - start));
    const asked = this.#asked;
    const covered = start >= asked.start && stop <= asked.stop && density <= 2 * asked.density;
    if (!names.length || (covered && names.every((name) => asked.names.includes(name)))) return;
    const [first, end] = [Math.max(0, 2 * start - stop), Math.min(scale.table.count, 2 * stop - start)];
    this.#wanted = this.#asked = { names, start: first, stop: end, density };
    this.#fetch();
  }

  /**
   * Draw a curve into a lane.
   * @param {[number, number]} [limits] by default those of the values at hand
   */
  paint(name, context, { scale, theme, top, height, colour }, limits) {
    const values = this.#answer?.traces[name];
    if (!values) return;
    const { first_frames: firsts, last_frame: last } = this.#answer;
    const [least, most] = limits ?? (values.limits ??= limitsOf(values));
    const yOf = (value) => top + height - 3 - ((value - least) / (most - least || 1)) * (height - 6);
    const { start, stop } = scale.frames;
    context.beginPath();
    let joined = false;
    firsts.forEach((first, index) => {
      const end = firsts[index + 1] ?? last + 1;
      if (values.low[index] === null || end < start || first > stop) return void (joined = false);
      const x = (scale.xOf(first) + scale.xOf(end)) / 2;
      context[joined ? "lineTo" : "moveTo"](x, yOf(values.low[index]));
      context.lineTo(x, yOf(values.high[index]));
      joined = true;
    });
    Object.assign(context, { strokeStyle: limits ? theme.muted : colour, lineWidth: 1, lineJoin: "bevel" });
    context.stroke();
    if (limits) return;
    context.fillStyle = theme.muted;
    context.fillText(Number(most.toPrecision(3)), 3, top + 8);
    context.fillText(Number(least.toPrecision(3)), 3, top + height - 8);
  }

  /** One request at a time: zooming asks faster than a server answers, and only the last wish matters. */
  async #fetch() {
    if (this.#busy) return;
    this.#busy = true;
    while (this.#wanted) {
      const { names, start, stop, density } = this.#wanted;
      this.#wanted = null;
      const points = Math.min(MOST_POINTS, Math.ceil((stop - start) * density));
      const query = new URLSearchParams({ names, points, first_frame: start, last_frame: stop - 1 });
      try {
        this.#answer = await (await fetchOk(`${this.run.tracesUrl}?${query}`)).json();
        this.timeline.redraw();
      } catch {
        this.#asked = { ...this.#asked, density: 0 }; // so that the next change of view asks again
      }
    }
    this.#busy = false;
  }
}

function limitsOf({ low, high }) {
  const values = [...low, ...high].filter((value) => value !== null);
  return values.length ? [Math.min(...values), Math.max(...values)] : [0, 0];
}
