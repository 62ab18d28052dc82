// An event's weights, summed by stack, by function or by any other number.

import { PREEMPTED, WAITING } from "viewer/recording.js";
import { sumOf } from "viewer/track.js";
import { broadly } from "viewer/weights.js";

/** @typedef {{self: number, counts: number, squares: number, waited: number}} Figures */

export class Sums {
  /** @param {number} size @param {boolean} hasTotals or else they are the same as self */
  constructor(size, hasTotals) {
    this.self = new Float64Array(size);
    this.counts = new Float64Array(size);
    /** Of the weights that are samples; their error follows from it. */
    this.squares = new Float64Array(size);
    /** The part of self that is time off the CPU. It is measured, and has no error. */
    this.waited = new Float64Array(size);
    this.total = hasTotals ? new Float64Array(size) : this.self;
    this.totalCounts = hasTotals ? new Float64Array(size) : this.counts;
  }

  /**
   * @param {number} row @param {number} weight @param {number} count of the weights that it sums
   * @param {number} state @param {boolean} isSample
   */
  add(row, weight, count, state, isSample) {
    this.self[row] += weight;
    this.counts[row] += count;
    if (isSample) this.squares[row] += (weight * weight) / count;
    else if (broadly(state) === WAITING || broadly(state) === PREEMPTED) this.waited[row] += weight;
  }

  /** Adds all but the totals. @param {number} row @param {Sums} other @param {number} otherRow */
  addFrom(row, other, otherRow) {
    this.self[row] += other.self[otherRow];
    this.counts[row] += other.counts[otherRow];
    this.squares[row] += other.squares[otherRow];
    this.waited[row] += other.waited[otherRow];
  }

  /** @param {number} row @returns {Figures} */
  at(row) {
    const { self, counts, squares, waited } = this;
    return { self: self[row], counts: counts[row], squares: squares[row], waited: waited[row] };
  }

  /** @returns {Figures} */
  whole() {
    const [self, counts, squares, waited] = [this.self, this.counts, this.squares, this.waited].map(
      sumOf,
    );
    return { self, counts, squares, waited };
  }
}
