import { followPointer, freshContext, make } from "../shared/dom.js";
import { Pane } from "./pane.js";
import { Viewport } from "./viewport.js";

const WHEEL_PIXELS_PER_DOUBLING = 400;
const CLICK_SLOP_PX = 4;

/**
 * How the video is looked at: zoom, pan, the face crop, light, the neutral frame and an overlay.
 * Sends "state" when a setting changes, and "point" with {x, y} in picture pixels on a click.
 */
export class Stage extends EventTarget {
  #viewport = new Viewport();
  #settings = { followFace: false, brightness: 1, contrast: 1, neutral: "off", overlay: null };
  #frame = 0;
  #canvas = make("canvas", { class: "player-overlay", "aria-hidden": "true" });
  #notice = make("div", { class: "player-notice", role: "status" });
  #live;
  #rest;

  /** @param {HTMLVideoElement | null} video */
  constructor(video, config) {
    super();
    this.element = make("div", { class: "player-stage" }, this.#notice);
    if (!video) {
      this.element.dataset.empty = "";
      this.notify("This sequence has no video.");
      return;
    }
    this.#live = new Pane(video, config);
    this.#live.element.append(this.#canvas);
    this.#rest = new Pane(make("img", { alt: "The neutral face", draggable: "false" }), config.neutral);
    this.#rest.element.classList.add("player-neutral");
    this.#rest.element.append(make("span", { class: "player-tag" }, config.neutral.label));
    this.element.prepend(this.#live.element, this.#rest.element);
    for (const pane of [this.#live, this.#rest]) this.#listen(pane);
    new ResizeObserver(() => this.redraw()).observe(this.#live.element);
    // The still waits for the video, which the user is waiting for.
    video.addEventListener("loadeddata", () => (this.#rest.picture.src = config.neutral.url));
  }

  get canFollowFace() {
    return Boolean(this.#live?.source.faceBoxesUrl);
  }

  get followFace() {
    return this.#settings.followFace;
  }

  set followFace(follow) {
    if (!this.canFollowFace) return;
    this.#viewport.reset();
    this.#change({ followFace: follow });
    if (follow) for (const pane of [this.#live, this.#rest]) pane.loadFaceBoxes().then(() => this.redraw());
  }

  /** 1 leaves the picture as it is; so for `contrast`. */
  get brightness() {
    return this.#settings.brightness;
  }

  set brightness(brightness) {
    this.#change({ brightness });
  }

  get contrast() {
    return this.#settings.contrast;
  }

  set contrast(contrast) {
    this.#change({ contrast });
  }

  /** @returns {"off" | "flip" | "beside"} whether the neutral frame is hidden, covers the video, or is next to it */
  get neutral() {
    return this.#settings.neutral;
  }

  set neutral(neutral) {
    this.#change({ neutral });
  }

  /**
   * @param {((context: CanvasRenderingContext2D, view: {frame: number, pixel: number}) => void) | null} overlay
   * draws in picture pixels; `pixel` is the size of a screen pixel in them
   */
  set overlay(overlay) {
    this.#change({ overlay });
  }

  zoomBy(factor) {
    this.#viewport.zoomBy(factor);
    this.redraw();
  }

  /** Move the view by shares of its width and height. */
  panBy(right, down) {
    this.#viewport.panBy(right, down);
    this.redraw();
  }

  resetView() {
    this.#viewport.reset();
    this.#change({ followFace: false, brightness: 1, contrast: 1 });
  }

  /** Say something over the picture; nothing clears it. */
  notify(...content) {
    this.#notice.replaceChildren(...content);
  }

  redraw(frame = this.#frame) {
    this.#frame = frame;
    if (!this.#live) return;
    const { followFace, overlay } = this.#settings;
    this.#live.layOut(this.#viewport, followFace ? frame : null);
    this.#rest.layOut(this.#viewport, followFace ? this.#rest.source.frame : null);
    this.#canvas.hidden = !overlay;
    if (!overlay) return;
    const { left, top, scale } = this.#live.placement;
    const context = freshContext(this.#canvas, this.#live.element.clientWidth, this.#live.element.clientHeight);
    // Picture coordinates have the centre of the first pixel at 0.
    context.transform(scale, 0, 0, scale, left + scale / 2, top + scale / 2);
    overlay(context, { frame, pixel: 1 / scale });
  }

  #change(settings) {
    const { brightness, contrast, neutral } = Object.assign(this.#settings, settings);
    const plain = brightness === 1 && contrast === 1;
    this.element.style.setProperty("--light", plain ? "none" : `brightness(${brightness}) contrast(${contrast})`);
    this.element.dataset.neutral = neutral;
    this.redraw();
    this.dispatchEvent(new Event("state"));
  }

  #listen(pane) {
    const viewport = this.#viewport;
    const zoom = (event) => {
      event.preventDefault();
      const box = pane.element.getBoundingClientRect();
      const fromCentre = [event.clientX - box.left - box.width / 2, event.clientY - box.top - box.height / 2];
      viewport.zoomBy(2 ** (-event.deltaY / WHEEL_PIXELS_PER_DOUBLING), ...pane.share(viewport, ...fromCentre));
      this.redraw();
    };
    pane.element.addEventListener("wheel", zoom, { passive: false });
    pane.element.addEventListener("pointerdown", (down) => {
      if (down.button) return;
      let last = down;
      const pan = (event) => {
        this.panBy(...pane.share(viewport, last.clientX - event.clientX, last.clientY - event.clientY));
        last = event;
      };
      followPointer(down, pan, (completed) => {
        const moved = Math.hypot(last.clientX - down.clientX, last.clientY - down.clientY) > CLICK_SLOP_PX;
        if (!completed || moved || pane !== this.#live) return;
        const box = pane.element.getBoundingClientRect();
        const { left, top, scale } = pane.placement;
        const detail = { x: (down.clientX - box.left - left) / scale, y: (down.clientY - box.top - top) / scale };
        this.dispatchEvent(new CustomEvent("point", { detail }));
      });
    });
  }
}
