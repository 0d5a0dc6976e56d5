import { fetchOk } from "../shared/api.js";
import { make } from "../shared/dom.js";

/** One picture in a window: the video, or the still of the neutral frame. */
export class Pane {
  #boxes = null;
  #loading = null;

  /**
   * @param {HTMLElement} picture
   * @param {{width: number, height: number, faceBoxesUrl: string | null}} source
   */
  constructor(picture, source) {
    this.picture = picture;
    this.source = source;
    this.element = make("div", { class: "player-pane" }, picture);
    picture.classList.add("player-picture");
    picture.style.width = `${source.width}px`;
    picture.style.height = `${source.height}px`;
  }

  /** Fetch where the face is: its centre and side for each frame. Without them the whole picture is shown. */
  loadFaceBoxes() {
    if (!this.source.faceBoxesUrl) return Promise.resolve();
    return (this.#loading ??= fetchOk(this.source.faceBoxesUrl)
      .then((response) => response.arrayBuffer())
      .then((buffer) => (this.#boxes = new Int16Array(buffer)))
      .catch(() => (this.#loading = null)));
  }

  /** Place the picture, framing the face of `faceFrame` unless that is null. */
  layOut(viewport, faceFrame) {
    const { width, height } = this.source;
    this.region = { x: width / 2, y: height / 2, width, height };
    if (faceFrame !== null && this.#boxes) {
      const [x, y, side] = this.#boxes.subarray(3 * faceFrame, 3 * faceFrame + 3);
      this.region = { x, y, width: side, height: side };
    }
    this.placement = viewport.place(this.region, this.element.clientWidth, this.element.clientHeight);
    const { left, top, scale } = this.placement;
    this.picture.style.transform = `translate(${left}px, ${top}px) scale(${scale})`;
  }

  /** A distance on screen, in shares of the region as it would be shown without zoom. */
  share(viewport, right, down) {
    const scale = this.placement.scale / viewport.zoom;
    return [right / (scale * this.region.width), down / (scale * this.region.height)];
  }
}
