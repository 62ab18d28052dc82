// Single spans: which one is at a place, whether it is whole, and who woke it.

/** @import {Lane, Lanes} from "viewer/lanes.js" */
/** @import {Range, Recording, Result} from "viewer/recording.js" */
/** @import {Scale} from "viewer/scale.js" */
/** @import {Track} from "viewer/track.js" */
import { OUTSIDE, PREEMPTED, RUNNABLE, RUNNING, SINGLE } from "viewer/recording.js";
import { UNKNOWN, UNSEEN, WAITING } from "viewer/recording.js";
import { countIn } from "viewer/track.js";

export const STATES = [RUNNING, WAITING, PREEMPTED, RUNNABLE, OUTSIDE, UNKNOWN];
const PIXELS_PER_SLICE = 3;

/**
 * @typedef {object} Place
 * @property {Lanes} lanes
 * @property {Lane} lane
 * @property {Scale} scale
 * @property {number} time
 * @property {boolean} exact it is the keyboard's, and not only as near as a pixel
 * @property {boolean} onSamples it is in the lane's row of samples
 * @property {number} event whose samples are drawn, or -1
 * @property {boolean} showsPath
 */

/** A row of the spans, or in a lane of regions one of theirs. @typedef {{row: number, range: Range}} Slice */

/** @param {number} state */
export const isOnCpu = (state) => state === RUNNING || state === OUTSIDE;

/** The tracks whose stretches are the lane's slices, running first. @param {Lanes} lanes @param {Lane} lane */
function sliceTracks(lanes, lane) {
  if (lane.regions) return [lane.regions];
  if (lane.kind === "cpu") return lanes.tracks(lane, RUNNING);
  return lane.kind === "thread" ? STATES.flatMap((state) => lanes.tracks(lane, state)) : [];
}

/** Null for a sum of short spans. @param {Lanes} lanes @param {Lane} lane @param {Track} track @param {number} i @returns {Slice | null} */
function sliceOf(lanes, lane, track, i) {
  const row = track.rows[i];
  if (lane.regions) return { row, range: [track.starts[i], track.ends[i]] };
  const { sum, end, length } = lanes.schedule.recording.spans;
  return sum[row] === SINGLE ? { row, range: [end[row] - length[row], end[row]] } : null;
}

/** @param {Lanes} lanes @param {Lane} lane @param {number} time */
export function sliceHolding(lanes, lane, time) {
  for (const track of sliceTracks(lanes, lane)) {
    const i = track.indexAt(time);
    if (i >= 0) return sliceOf(lanes, lane, track, i);
  }
  return null;
}

/** The slice at a place, if it can be told from its neighbours. @param {Place} place */
export function sliceAt({ lanes, lane, scale, time, exact }) {
  const holding = sliceHolding(lanes, lane, time);
  const [track] = sliceTracks(lanes, lane);
  if (exact || !track) return holding;
  if (countIn([track], scale.from, scale.to) * PIXELS_PER_SLICE >= scale.width)
    return holding && holding.range[1] - holding.range[0] > 2 * scale.pixel ? holding : null;
  // A slice narrower than a pixel could not be pointed at, so it is found from beside it.
  const [first, end] = track.within(time - scale.pixel, time + scale.pixel);
  const narrow = first < end && track.ends[first] - track.starts[first] < scale.pixel;
  return narrow && track.indexAt(time) < 0 ? sliceOf(lanes, lane, track, first) : holding;
}

/**
 * The slice that follows or precedes the one at `time`.
 * @param {Lanes} lanes @param {Lane} lane @param {number} time @param {1 | -1} direction
 */
export function sliceBeside(lanes, lane, time, direction) {
  const [from, to] = sliceHolding(lanes, lane, time)?.range ?? [time, time];
  const found = sliceTracks(lanes, lane).flatMap((track) => {
    let i = direction > 0 ? track.countBefore(to) : track.countBefore(from) - 1;
    for (; i >= 0 && i < track.rows.length; i += direction) {
      const slice = sliceOf(lanes, lane, track, i);
      if (slice && slice.range[0] < slice.range[1]) return [slice];
    }
    return [];
  });
  return found.sort((a, b) => direction * (a.range[0] - b.range[0])).at(0) ?? null;
}

/** What ends the page's knowledge at `time`, or "". @param {Result} result @param {number} time @param {0 | 1} side */
export function edgeAt({ range, windows }, time, side) {
  if (side ? time >= range[1] : time <= range[0]) {
    const last = windows.at(side ? -1 : 0)?.[side];
    const [option, edge] = side ? ["--to", "end"] : ["--from", "start"];
    return range[side] === last ? `the recording's ${edge}` : option;
  }
  return windows.some((each) => each[side] === time) ? "a pause" : "";
}

/**
 * What hides a span's true start, and what its true end; "" for an end that was seen.
 * @param {Recording} recording @param {number} row @returns {[string, string]}
 */
export function cutsOf({ spans, threads, results }, row) {
  const thread = threads[spans.thread[row]];
  const result = results[thread.result];
  const [start, end] = [spans.end[row] - spans.length[row], spans.end[row]];
  if (spans.state[row] === UNKNOWN) return ["", ""];
  /** @param {number} time @param {0 | 1} side */
  const cause = (time, side) =>
    edgeAt(result, time, side) ||
    (result.gaps.some((gap) => gap.start <= time && time <= gap.end) && "lost records") ||
    (result.filtered ? "the page's filters" : "a switch that was not seen");
  const born = start <= (thread.start ?? -Infinity);
  const exited = end >= (thread.end ?? Infinity);
  const unseen = spans.leave[row] === UNSEEN;
  if (isOnCpu(spans.state[row]))
    return [born ? "" : edgeAt(result, start, 0), unseen && !exited ? cause(end, 1) : ""];
  return [
    unseen && !born ? cause(start, 0) : "",
    spans.resumed[row] < 0 && !exited ? cause(end, 1) : "",
  ];
}

/** The thread that ended a wait or led to a slice, and when. @param {Recording} recording @param {number} row */
export function wakeOf({ spans }, row) {
  const state = spans.state[row];
  if (spans.waker[row] < 0 || spans.lead[row] < 0 || !(isOnCpu(state) || state === WAITING))
    return null;
  const ran = spans.end[row] - (state === WAITING ? 0 : spans.length[row]);
  return { waker: spans.waker[row], time: ran - spans.lead[row] };
}
