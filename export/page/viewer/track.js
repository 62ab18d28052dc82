// Amounts over time, which can be summed over any range without visiting each one.

/** @import {Range} from "viewer/recording.js" */

/** @param {Float64Array} values */
function rises(values) {
  for (let i = 1; i < values.length; i++) if (values[i] < values[i - 1]) return false;
  return true;
}

/** Much faster than `reduce` on millions. @param {Float64Array | Int32Array} values */
export function sumOf(values) {
  let sum = 0;
  for (let i = 0; i < values.length; i++) sum += values[i];
  return sum;
}

/**
 * Spreads an amount over the columns that it covers.
 * @param {Float64Array} columns @param {number} left @param {number} right @param {number} amount
 */
function spread(columns, left, right, amount) {
  if (left === right) columns[Math.floor(left)] += amount;
  const last = left < right ? Math.min(right, columns.length) : 0;
  for (let column = Math.max(0, Math.floor(left)); column < last; column++)
    columns[column] +=
      (amount * (Math.min(right, column + 1) - Math.max(left, column))) / (right - left);
}

/** Stretches that do not overlap, by start. Each spreads an amount evenly over its length. */
export class Track {
  /**
   * @param {Int32Array} rows of some table; sorted in place
   * @param {(starts: Float64Array, ends: Float64Array, amounts: Float64Array) => void} fill
   *   gives each of `rows` its stretch
   */
  constructor(rows, fill) {
    const [starts, ends, sums] = [0, 0, 1].map((more) => new Float64Array(rows.length + more));
    fill(starts, ends, sums.subarray(1));
    if (!rises(starts)) {
      const order = Array.from(rows.keys()).sort((a, b) => starts[a] - starts[b]);
      rows.set(order.map((i) => rows[i]));
      fill(starts, ends, sums.subarray(1));
    }
    for (let i = 0; i < rows.length; i++) sums[i + 1] += sums[i];
    this.rows = rows;
    this.starts = starts;
    this.ends = ends;
    /** The amounts before each stretch. */
    this.sums = sums;
  }

  /** How many stretches start before `time`, which is known to be from `low` to `high`. @param {number} time */
  countBefore(time, low = 0, high = this.starts.length) {
    const { starts } = this;
    while (low < high) {
      const middle = (low + high) >>> 1;
      if (starts[middle] < time) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  /** The indexes of the stretches that touch a range. @param {number} from @param {number} to */
  within(from, to) {
    const first = this.countBefore(from);
    return [first > 0 && this.ends[first - 1] > from ? first - 1 : first, this.countBefore(to)];
  }

  /** @param {number} time @param {number} count of the stretches that start before it */
  amountBefore(time, count = this.countBefore(time)) {
    const last = count - 1;
    if (last < 0) return 0;
    const { starts, ends, sums } = this;
    if (time >= ends[last]) return sums[last + 1];
    const part = (time - starts[last]) / (ends[last] - starts[last]);
    return sums[last] + (sums[last + 1] - sums[last]) * part;
  }

  /**
   * Adds the amount in each of `columns`, which are `step` wide.
   * @param {Float64Array} columns @param {number} from @param {number} step
   */
  addTo(columns, from, step) {
    const [first, end] = this.within(from, from + step * columns.length);
    if (end - first > 2 * columns.length) {
      // Each column's edge is sought near the last one's, which spares most misses of the cache.
      const usual = Math.ceil((end - first) / columns.length);
      let count = this.countBefore(from);
      for (let column = 0, before = this.amountBefore(from); column < columns.length; column++) {
        const time = from + (column + 1) * step;
        let reach = usual;
        while (count + reach < end && this.starts[count + reach] < time) reach *= 2;
        count = this.countBefore(time, count, Math.min(count + reach, end));
        const after = this.amountBefore(time, count);
        columns[column] += after - before;
        before = after;
      }
      return;
    }
    this.addEach(() => columns, from, step, columns.length);
  }

  /**
   * The same, to the columns that each stretch's row belongs in. It visits every stretch.
   * @param {(row: number) => Float64Array} columnsOfRow
   * @param {number} from @param {number} step @param {number} count
   */
  addEach(columnsOfRow, from, step, count) {
    const { rows, starts, ends, sums } = this;
    const [first, end] = this.within(from, from + step * count);
    for (let i = first; i < end; i++) {
      const left = (starts[i] - from) / step;
      spread(columnsOfRow(rows[i]), left, (ends[i] - from) / step, sums[i + 1] - sums[i]);
    }
  }

  /**
   * Sums the amounts in a range by some key of the rows.
   * @template Key
   * @param {Range} range @param {(row: number) => Key} keyOf @param {Map<Key, number>} amounts added to
   */
  sumBy([from, to], keyOf, amounts) {
    const { rows, starts, ends, sums } = this;
    const [first, end] = this.within(from, to);
    for (let i = first; i < end; i++) {
      const inside = Math.min(ends[i], to) - Math.max(starts[i], from);
      if (inside <= 0) continue;
      const key = keyOf(rows[i]);
      const amount = ((sums[i + 1] - sums[i]) * inside) / (ends[i] - starts[i]);
      amounts.set(key, (amounts.get(key) ?? 0) + amount);
    }
  }

  /** The index of the stretch that holds `time`, or -1. @param {number} time */
  indexAt(time) {
    const i = this.countBefore(time + 0.5) - 1;
    return i >= 0 && time < this.ends[i] ? i : -1;
  }

  /**
   * The indexes of the stretches in a range that are at least `least` long, without visiting the rest.
   * @param {number} from @param {number} to @param {number} least
   */
  longOnes(from, to, least) {
    const found = [];
    const [first, end] = this.within(from, to);
    for (let i = first; i < end; ) {
      if (this.ends[i] - this.starts[i] >= least) found.push(i++);
      else i = Math.max(i + 1, this.countBefore(this.starts[i] + least) - 1);
    }
    return found;
  }
}

/** Most threads never are in most states, and can share this. */
export const NO_TRACK = new Track(new Int32Array(), () => {});

/** @param {Range[]} ranges which may overlap */
export function trackOfRanges(ranges) {
  /** @type {Range[]} */
  const joined = [];
  for (const [from, to] of ranges.toSorted((a, b) => a[0] - b[0])) {
    const last = joined.at(-1);
    if (last && from <= last[1]) last[1] = Math.max(last[1], to);
    else joined.push([from, to]);
  }
  return new Track(Int32Array.from(joined.keys()), (starts, ends, amounts) =>
    joined.forEach(([from, to], i) => ([starts[i], ends[i], amounts[i]] = [from, to, to - from])),
  );
}

/** @param {Track[]} tracks @param {number} from @param {number} to */
export function amountIn(tracks, from, to) {
  return tracks.reduce((sum, track) => sum + track.amountBefore(to) - track.amountBefore(from), 0);
}

/** How many stretches touch a range. @param {Track[]} tracks @param {number} from @param {number} to */
export function countIn(tracks, from, to) {
  return tracks.reduce((sum, track) => {
    const [first, end] = track.within(from, to);
    return sum + end - first;
  }, 0);
}

/** @param {Track[]} tracks @param {number} from @param {number} step @param {number} count */
export function columnsOf(tracks, from, step, count) {
  const columns = new Float64Array(count);
  for (const track of tracks) track.addTo(columns, from, step);
  return columns;
}

/**
 * Sorts rows into groups, and returns the way to each group's rows. A negative key is in none.
 * @param {Int32Array} keys by row @param {number} groups
 */
export function groupRows(keys, groups) {
  const firsts = new Int32Array(groups + 1);
  for (let row = 0; row < keys.length; row++) if (keys[row] >= 0) firsts[keys[row] + 1]++;
  for (let group = 0; group < groups; group++) firsts[group + 1] += firsts[group];
  const rows = new Int32Array(firsts[groups]);
  const next = firsts.slice();
  for (let row = 0; row < keys.length; row++) if (keys[row] >= 0) rows[next[keys[row]]++] = row;
  return (/** @type {number} */ group) => rows.subarray(firsts[group], firsts[group + 1]);
}

/**
 * Remembers what `make` gives for each key.
 * @template Key, Value
 * @param {(key: Key) => Value} make
 * @returns {(key: Key) => Value}
 */
export function remembered(make) {
  /** @type {Map<Key, Value>} */
  const known = new Map();
  return (key) => {
    const value = known.get(key) ?? make(key);
    known.set(key, value);
    return value;
  };
}
