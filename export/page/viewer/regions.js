// The regions that a program marked: a track for each thread and depth, and one for a run's phases.

import { readJson, readTable } from "viewer/parts.js";
import { Track, groupRows } from "viewer/track.js";

const REGIONS = {
  start: Float64Array,
  length: Float64Array,
  owner: Int32Array, // a thread; or for a phase, -1 less its result
  depth: Int16Array,
  name: Int32Array, // among its result's
};

/** @typedef {Awaited<ReturnType<typeof loadRegions>>} Regions */

export async function loadRegions() {
  const table = await readTable("regions", REGIONS);
  const names = /** @type {string[][]} */ (readJson("region-names"));
  const places = new Map([...new Set(names.flat())].map((name, place) => [name, place]));
  const placesByResult = names.map((own) => own.map((name) => places.get(name) ?? 0));
  /** @type {Map<number, number[]>} by owner: its tracks' numbers, by depth */
  const numbers = new Map();
  let count = 0;
  const keys = table.owner.map((owner, row) => {
    const depths = numbers.get(owner) ?? [];
    numbers.set(owner, depths);
    return (depths[table.depth[row]] ??= count++);
  });
  const rowsOf = groupRows(keys, count);
  /** @param {number} number */
  const track = (number) => {
    const rows = rowsOf(number);
    return new Track(rows, (starts, ends, amounts) =>
      rows.forEach((row, i) => {
        starts[i] = table.start[row];
        ends[i] = table.start[row] + table.length[row];
        amounts[i] = table.length[row];
      }),
    );
  };
  return {
    /** The outermost first. @param {number} owner */
    tracks: (owner) => (numbers.get(owner) ?? []).flatMap(track),
    /** @param {number} result @param {number} row */
    nameOf: (result, row) => names[result][table.name[row]],
    /** The same for regions of one name, in any result. @param {number} result @param {number} row */
    numberOf: (result, row) => placesByResult[result][table.name[row]],
  };
}
