const FEWEST_FRAMES = 12;
const TICK_SECONDS = [0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600];

/** The stretch of time in view, and where its frames lie across `width` pixels. */
export class Scale {
  width = 1;

  constructor(table) {
    this.table = table;
    this.from = 0;
    this.span = table.duration;
  }

  /** Look at `span` seconds from `from`, as nearly as the sequence allows. */
  look(from, span = this.span) {
    const { duration, count } = this.table;
    this.span = Math.min(duration, Math.max(span, (FEWEST_FRAMES * duration) / count));
    this.from = Math.max(0, Math.min(duration - this.span, from));
  }

  /** Zoom, holding the time `anchor` in place. */
  zoomBy(factor, anchor) {
    const share = (anchor - this.from) / this.span;
    this.look(this.from, this.span / factor);
    this.look(anchor - share * this.span);
  }

  xAt(seconds) {
    return ((seconds - this.from) / this.span) * this.width;
  }

  /** The left edge of a frame. */
  xOf(frame) {
    return this.xAt(this.table.timeOf(frame));
  }

  middleOf(frame) {
    return this.xAt(this.table.middleOf(frame));
  }

  secondsAt(x) {
    return this.from + (x / this.width) * this.span;
  }

  frameAt(x) {
    return this.table.frameAt(this.secondsAt(x));
  }

  /** The frames in view, half-open. */
  get frames() {
    return { start: this.frameAt(0), stop: this.frameAt(this.width) + 1 };
  }

  /** Round times in view, at least `gap` pixels apart, and how many decimals tell them apart. */
  ticks(gap) {
    const step = TICK_SECONDS.find((seconds) => (seconds / this.span) * this.width >= gap) ?? TICK_SECONDS.at(-1);
    const first = Math.floor(this.from / step);
    const times = Array.from({ length: Math.ceil(this.span / step) + 1 }, (_, index) => (first + index) * step);
    return { times, decimals: Math.max(0, Math.ceil(-Math.log10(step))) };
  }
}
