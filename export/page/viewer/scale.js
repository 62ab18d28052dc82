// Between times and pixels.

/** @import {Range} from "viewer/recording.js" */
import { roundStep } from "viewer/format.js";

const NARROWEST_VIEW_NS = 1000;
const TICK_SPACING = 110;

export class Scale {
  /** @param {Range} view @param {number} width in CSS pixels */
  constructor([from, to], width) {
    this.from = from;
    this.to = to;
    this.width = Math.max(1, width);
    /** The time that one pixel covers. */
    this.pixel = (to - from) / this.width;
    this.tick = roundStep(this.pixel * TICK_SPACING);
  }

  /** Kept near the screen, so that a long span is cheap to draw. @param {number} time */
  x(time) {
    return Math.min(Math.max((time - this.from) / this.pixel, -8), this.width + 8);
  }

  /** @param {number} x */
  time(x) {
    return this.from + x * this.pixel;
  }

  ticks() {
    const first = Math.ceil(this.from / this.tick);
    const length = Math.floor(this.to / this.tick) - first + 1;
    return Array.from({ length }, (_, i) => (first + i) * this.tick);
  }
}

/** The nearest view that lies within `extent`. @param {Range} view @param {Range} extent @returns {Range} */
export function confine([from, to], [first, last]) {
  const length = Math.min(Math.max(to - from, NARROWEST_VIEW_NS), last - first);
  const start = Math.min(Math.max((from + to - length) / 2, first), last - length);
  return [start, start + length];
}

/** Keeps `pivot` where it is. @param {Range} view @param {number} pivot @param {number} factor @returns {Range} */
export function zoomed([from, to], pivot, factor) {
  const limited = Math.max(factor, NARROWEST_VIEW_NS / (to - from));
  return [pivot - (pivot - from) * limited, pivot + (to - pivot) * limited];
}
