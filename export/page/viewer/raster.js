// Rectangles written straight into pixels. The lanes need tens of thousands for each frame, which
// the canvas's own calls cannot draw in time without a graphics card.

/** @import {Colour} from "viewer/palette.js" */

const HATCH_PERIOD = 6;
const ALL_BUT_ROUNDING = 0.998;

/** @typedef {[amounts: Float64Array, colour: Colour]} Layer */

/** Its methods take CSS pixels. A rectangle gets at least one of the screen's. */
export class Raster {
  /** @param {number} width @param {number} height in the screen's pixels */
  constructor(width, height) {
    this.image = new ImageData(width, height);
    this.bytes = this.image.data;
    this.pixels = new Int32Array(this.bytes.buffer);
    // Copies, as reading the browser's own each time is slow.
    this.width = width;
    this.height = height;
    this.ratio = devicePixelRatio;
  }

  /**
   * @param {Colour} colour
   * @param {number} left @param {number} right @param {number} top @param {number} bottom
   * @param {boolean} hatched in diagonal stripes, over what is there
   */
  fill({ pixel }, left, right, top, bottom, hatched = false) {
    const { pixels, width, ratio } = this;
    const x0 = Math.round(left * ratio);
    const y0 = Math.round(top * ratio);
    const x1 = Math.min(width, Math.max(x0 + 1, Math.round(right * ratio)));
    const y1 = Math.min(this.height, Math.max(y0 + 1, Math.round(bottom * ratio)));
    const period = Math.round(HATCH_PERIOD * ratio);
    for (let y = Math.max(0, y0); y < y1; y++)
      for (let x = Math.max(0, x0); x < x1; x++)
        if (!hatched || (x + y) % period < period / 3) pixels[y * width + x] = pixel;
  }

  /**
   * @param {Colour} colour
   * @param {number} left @param {number} right @param {number} top @param {number} bottom
   */
  hatch(colour, left, right, top, bottom) {
    this.fill(colour, left, right, top, bottom, true);
  }

  /**
   * Stacks shares of the height in each column, which is one CSS pixel wide. A pixel that a share
   * covers in part gets that much of its colour, so every colour's area is its true share.
   * @param {Layer[]} layers
   * @param {number} full the amount that fills a column
   * @param {Colour} ground what is there before
   * @param {number} floor where the first layer begins @param {number} ceiling which may be below it
   */
  stack(layers, full, ground, floor, ceiling) {
    const { pixels, width, ratio } = this;
    const [base, limit] = [floor, ceiling].map((y) => Math.round(y * ratio));
    const rows = Math.abs(limit - base);
    const [origin, stride] = limit < base ? [(base - 1) * width, -width] : [base * width, width];
    const levels = new Float64Array(layers[0]?.[0].length ?? 0);
    for (const [amounts, { pixel }] of layers)
      for (let column = 0; column < amounts.length; column++) {
        if (!(amounts[column] > 0)) continue;
        const low = levels[column];
        const high = (levels[column] = Math.min(low + (amounts[column] / full) * rows, rows));
        const left = Math.round(column * ratio);
        const right = Math.min(Math.round((column + 1) * ratio), width);
        for (let row = Math.floor(low); row < high; row++) {
          const first = origin + row * stride;
          if (first < 0 || first >= pixels.length) continue;
          const covered = Math.min(high, row + 1) - Math.max(low, row);
          for (let at = first + left; at < first + right; at++)
            if (covered > ALL_BUT_ROUNDING) pixels[at] = pixel;
            else this.#tint(at, pixel, ground.pixel, covered);
        }
      }
  }

  /** @param {number} at @param {number} pixel @param {number} ground @param {number} share */
  #tint(at, pixel, ground, share) {
    for (let channel = 0; channel < 3; channel++) {
      const change = ((pixel >> (8 * channel)) & 255) - ((ground >> (8 * channel)) & 255);
      this.bytes[4 * at + channel] += change * share;
    }
  }

  /** Fills the whole width. @param {Colour} colour @param {number} top @param {number} bottom */
  fillRows({ pixel }, top, bottom) {
    const [first, end] = [top, bottom].map((y) => Math.max(0, Math.round(y * this.ratio)));
    this.pixels.fill(pixel, first * this.width, end * this.width);
  }
}
