const MOST_ZOOM = 16;

/** @typedef {{x: number, y: number, width: number, height: number}} Region a centre and a size, in picture pixels */

/** The user's zoom and pan. Both are relative to a region, so they hold when the region is a moving face. */
export class Viewport {
  zoom = 1;
  /** How far the centre has moved, in widths and heights of the region. */
  #pan = [0, 0];

  reset() {
    this.zoom = 1;
    this.#pan = [0, 0];
  }

  /**
   * Where the picture lies in a pane: pane pixel = picture pixel * scale + (left, top).
   * @param {Region} region
   */
  place(region, paneWidth, paneHeight) {
    const scale = this.zoom * Math.min(paneWidth / region.width, paneHeight / region.height);
    return {
      scale,
      left: paneWidth / 2 - scale * (region.x + this.#pan[0] * region.width),
      top: paneHeight / 2 - scale * (region.y + this.#pan[1] * region.height),
    };
  }

  /** Move the centre by a share of what is in view. It never leaves the region. */
  panBy(right, down) {
    const limit = this.zoom === 1 ? 0 : 0.5;
    this.#pan = [right, down].map((by, axis) => Math.max(-limit, Math.min(limit, this.#pan[axis] + by / this.zoom)));
  }

  /** Zoom, holding still the point that lies `right` and `down` of the centre, in shares of what is in view. */
  zoomBy(factor, right = 0, down = 0) {
    const before = this.zoom;
    this.zoom = Math.max(1, Math.min(MOST_ZOOM, before * factor));
    const growth = this.zoom / before - 1;
    this.panBy(right * growth, down * growth);
  }
}
