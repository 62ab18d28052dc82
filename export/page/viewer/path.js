// The critical path: the stretches of time in which it is on each thread.

import { readJson, readTable } from "viewer/parts.js";
import { NO_TRACK, Track, groupRows, remembered } from "viewer/track.js";

const PATH = {
  start: Float64Array,
  length: Float64Array,
  absent: Float64Array, // where a thinned page has summed stretches, the time between them
  thread: Int32Array,
};

/** @param {{result: number}[]} threads @param {number} results how many there are */
export async function loadPath(threads, results) {
  const { start, length, absent, thread } = await readTable("path", PATH);
  /** @param {Int32Array} keys @param {number} groups */
  const tracks = (keys, groups) => {
    const rowsOf = groupRows(keys, groups);
    return remembered((/** @type {number} */ group) => {
      const rows = rowsOf(group);
      if (!rows.length) return NO_TRACK;
      return new Track(rows, (starts, ends, amounts) =>
        rows.forEach((row, i) => {
          starts[i] = start[row];
          ends[i] = start[row] + length[row];
          amounts[i] = length[row] - absent[row];
        }),
      );
    });
  };
  return {
    exists: thread.length > 0,
    /** Where it may have missed a turn. */
    doubts: [...new Set(/** @type {string[]} */ (readJson("path-doubt")))],
    /** By row. */
    thread,
    ofThread: tracks(thread, threads.length),
    /** In order of time, without the sums, which overlap. */
    ofResult: tracks(
      thread.map((id, row) => (absent[row] ? -1 : threads[id].result)),
      results,
    ),
  };
}
