// What changed in the course of a run, apart from its threads: sample-after values and stolen time.

import { readTable } from "viewer/parts.js";
import { NO_TRACK, Track, groupRows, remembered } from "viewer/track.js";

const HISTORY = {
  start: Float64Array,
  end: Float64Array,
  result: Int32Array,
  event: Int16Array, // among its result's; STOLEN for stolen time
  value: Float64Array, // a sample-after value, 0 in frequency mode; or the nanoseconds stolen
};
const STOLEN = -1;

/** @param {{events: {name: string}[]}[]} results */
export async function loadHistory(results) {
  const { start, end, result, event, value } = await readTable("history", HISTORY);
  const kinds = results.reduce((most, { events }) => Math.max(most, events.length), 0) + 1;
  const keys = result.map((own, row) => own * kinds + event[row] - STOLEN);
  const rowsOf = groupRows(keys, results.length * kinds);
  const track = remembered((/** @type {number} */ key) => {
    const rows = rowsOf(key);
    return new Track(rows, (starts, ends, amounts) =>
      rows.forEach((row, i) => {
        [starts[i], ends[i], amounts[i]] = [start[row], end[row], value[row]];
      }),
    );
  });
  return {
    /** By row. */
    value,
    hasStolen: event.includes(STOLEN),
    /** What was stolen from all of a result's CPUs. @param {number} index */
    stolen: (index) => track(index * kinds),
    /** A stretch for each sample-after value. @param {number} index @param {string} name */
    periods(index, name) {
      const id = results[index].events.findIndex((each) => each.name === name);
      return id < 0 ? NO_TRACK : track(index * kinds + id - STOLEN);
    },
  };
}
