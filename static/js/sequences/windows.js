import { fetchOk } from "../shared/api.js";

const MOST_KEPT = 12;
const MOST_LOADING = 2;
const RETRY_MS = 3000;

/** Data for single frames, fetched a window at a time, so that an hour costs no more than a minute. */
export class Windows {
  #kept = new Map();
  #loading = new Set();

  /**
   * @param {string} url takes `first_frame` and `last_frame`
   * @param {{size: number, count: number, at: (answer: object, offset: number) => any, onLoad: () => void}} options
   */
  constructor(url, options) {
    Object.assign(this, { url }, options);
  }

  /** A frame's data, or undefined until it has come. The next window is fetched ahead, for playing. */
  get(frame) {
    const first = frame - (frame % this.size);
    const answer = this.#kept.get(first);
    if (!answer) return void this.#load(first);
    if (first + this.size < this.count) this.#load(first + this.size);
    return this.at(answer, frame - first);
  }

  async #load(first) {
    if (this.#kept.has(first) || this.#loading.has(first) || this.#loading.size >= MOST_LOADING) return;
    this.#loading.add(first);
    const url = new URL(this.url, location);
    url.searchParams.set("first_frame", first);
    url.searchParams.set("last_frame", first + this.size - 1);
    try {
      const answer = await (await fetchOk(url)).json();
      if (this.#kept.size >= MOST_KEPT) this.#kept.delete(this.#kept.keys().next().value);
      this.#kept.set(first, answer);
    } catch {
      await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
    }
    this.#loading.delete(first);
    this.onLoad();
  }
}
