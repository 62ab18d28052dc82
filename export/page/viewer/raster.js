// Rectangles written straight into pixels. The lanes need tens of thousands for each frame, which
// the canvas's own calls cannot draw in time without a graphics card.

/** @import {Colour} from "viewer/palette.js" */

const HATCH_PERIOD = 6;

/** Its methods take CSS pixels, and draw at least one of the screen's. */
export class Raster {
  /** @param {number} width @param {number} height in the screen's pixels */
  constructor(width, height) {
    this.image = new ImageData(width, height);
    this.pixels = new Int32Array(this.image.data.buffer);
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

  /** The same across the whole width, but faster. @param {Colour} colour @param {number} top @param {number} bottom */
  fillRows({ pixel }, top, bottom) {
    const [first, end] = [top, bottom].map((y) => Math.max(0, Math.round(y * this.ratio)));
    this.pixels.fill(pixel, first * this.width, end * this.width);
  }
}
