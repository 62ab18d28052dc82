// A lane's figures for some interval, which are those of `ebs timeline`.

/** @import {Lane, Lanes} from "viewer/lanes.js" */
/** @import {Range} from "viewer/recording.js" */
/** @import {Place} from "viewer/slices.js" */
import { MILLISECOND, amount, count, counted, duration } from "viewer/format.js";
import { percent, roundStep } from "viewer/format.js";
import { isCpus } from "viewer/lanes.js";
import { RUNNABLE, RUNNING, SINGLE, STATE_NAMES, UNKNOWN, WAITING } from "viewer/recording.js";
import { threadName } from "viewer/recording.js";
import { STATES } from "viewer/slices.js";
import { amountIn, columnsOf } from "viewer/track.js";

// The most steps, over all of a lane's tracks, in which to look for the busiest.
const MOST_STEPS = 4e6;
const MOST_NAMED = 5;
const MOST_GAPS = 3;
// Below this a share would read 0.0%.
const LEAST_SHARE = 0.0005;

/** @typedef {[string, string]} Pair */

/**
 * The busiest millisecond, or the busiest longer step if there are too many.
 * @param {Lanes} lanes @param {Lane} lane @param {Range} interval @returns {Pair}
 */
function maximum(lanes, lane, [from, to]) {
  const tracks = lanes.tracks(lane, RUNNING);
  const step = roundStep(Math.max(MILLISECOND, ((to - from) * tracks.length) / MOST_STEPS));
  const steps = Math.floor((to - from) / step);
  const rest = amountIn(tracks, from + steps * step, to);
  const most = columnsOf(tracks, from, step, steps).reduce((a, b) => Math.max(a, b), rest);
  const average = lanes.average(lane, [from, to]);
  const share = Math.max(most / step / (isCpus(lane) ? lane.capacity : 1), average);
  const caveat = lanes.schedule.recording.thinned ? " or more" : "";
  const busiest = duration(Math.min(step, to - from));
  return ["Maximum", `${percent(share, 1)}${caveat} (busiest ${busiest})`];
}

/** @param {Lanes} lanes @param {Lane} lane @param {Range} interval @returns {Pair[]} */
function ofCpus(lanes, lane, interval) {
  const { results, history } = lanes.schedule.recording;
  const { system_wide, filtered, mask_size } = results[lane.result];
  const recorded = lanes.recorded(lane, interval);
  const average = lanes.average(lane, interval);
  if (Number.isNaN(average)) return [["Average", recorded ? "unknown" : "not recorded"]];
  const [running, unknown] = [RUNNING, UNKNOWN].map((state) =>
    amountIn(lanes.tracks(lane, state), ...interval),
  );
  const whole = recorded * lane.capacity;
  /** @type {Pair[]} */
  const pairs = [["Average", percent(average, 1)], maximum(lanes, lane, interval)];
  const rest = system_wide && !filtered ? "Idle" : "Idle or others";
  pairs.push([rest, percent(Math.max(0, whole - running - unknown), whole)]);
  if (unknown) pairs.push(["Unknown", percent(unknown, whole)]);
  const stolen = history.stolen(lane.result);
  const [first, end] = stolen.within(...interval);
  if (first < end) {
    // It is known only by the second or so, and for all CPUs together.
    const from = Math.min(stolen.starts[first], interval[0]);
    const to = Math.max(stolen.ends[end - 1], interval[1]);
    const ns = stolen.sums[end] - stolen.sums[first];
    const share = percent(ns, (to - from) * mask_size);
    pairs.push(["Stolen", `${duration(ns)}, ${share} of all CPUs in ${duration(to - from)}`]);
  }
  return pairs;
}

/** Each state's share, where 100% is one thread all of the time. @param {Lanes} lanes @param {Lane} lane @param {Range} interval @returns {Pair[]} */
function ofThreads(lanes, lane, interval) {
  const [from, to] = interval;
  const whole = lanes.recorded(lane, interval);
  if (whole < 1) return [["Running", "not recorded"]];
  const threads = { ...lane, slots: [] };
  const times = new Map(
    STATES.map((state) => [state, amountIn(lanes.tracks(threads, state), from, to)]),
  );
  const result = lanes.schedule.recording.results[lane.result];
  if (result && !result.has_wakers) {
    times.set(WAITING, (times.get(WAITING) ?? 0) + (times.get(RUNNABLE) ?? 0));
    times.delete(RUNNABLE);
  }
  const seen = [...times.values()].reduce((a, b) => a + b);
  const [start, end] = lanes.life(lane).map((time) => Math.min(Math.max(time, from), to));
  const before = lanes.recorded(lane, [from, start]);
  const after = lanes.recorded(lane, [end, to]);
  /** @type {Pair[]} */
  const pairs = [...times]
    .filter(([, time], i) => time > 0 || (seen > 0 && i < 3))
    .map(([state, time]) => [STATE_NAMES[state], percent(time, whole)]);
  if (before > 0) pairs.push(["Not started", percent(before, whole)]);
  if (after > 0) pairs.push(["Exited", percent(after, whole)]);
  const missing = whole - before - after - seen;
  if (lane.threads.length === 1 && missing >= LEAST_SHARE * whole)
    pairs.push([result?.filtered ? "Filtered out" : "Not seen", percent(missing, whole)]);
  if (lane.threads.length > 1 && seen > 0)
    pairs.push(["Threads", `${(seen / whole).toFixed(1)} on average, each counting 100%`]);
  return times.get(RUNNING) ? [...pairs, maximum(lanes, lane, interval)] : pairs;
}

/** No sample is not the same as none taken. @param {Place} place @param {Range} interval @returns {Pair[]} */
function ofSamples({ lanes, lane, event }, interval) {
  const { events, weights, history } = lanes.schedule.recording;
  if (!lanes.recorded(lane, interval))
    return lanes.hasSwitches(lane) ? [] : [["Samples", "not recorded"]];
  const tracks = lanes.samples(lane, event);
  let samples = 0;
  for (const track of tracks)
    for (const row of track.rows.subarray(...track.within(...interval)))
      samples += weights[event].count[row];
  const lost = lanes.lostIn([lane], interval).some((gap) => gap.kind === "samples");
  const weight = `${amount(events[event], amountIn(tracks, ...interval))} ${events[event].name}`;
  const taken = `${lost ? "at least " : ""}${count(samples)}, for ${weight}`;
  /** @type {Pair[]} */
  const pairs = [["Samples", samples ? taken : lost ? "unknown: some were lost here" : "0"]];
  if (lane.result >= 0 && history.periods(lane.result, events[event].name).rows.length > 1)
    pairs.push(...sampleAfter(lanes, lane.result, event, interval));
  return pairs;
}

/** @param {Lanes} lanes @param {number} result @param {number} event @param {Range} interval @returns {Pair[]} */
export function sampleAfter(lanes, result, event, interval) {
  const { events, history } = lanes.schedule.recording;
  const track = history.periods(result, events[event].name);
  const rows = track.rows.subarray(...track.within(...interval));
  const values = Float64Array.from(rows, (row) => history.value[row]).sort();
  const ends = [...new Set([values[0], values[values.length - 1]])];
  const texts = ends.map((value) => (value ? amount(events[event], value) : "by frequency"));
  return rows.length ? [["Sample after", texts.join(" to ")]] : [];
}

/** @param {Place} place @param {Range} interval @returns {Pair[]} */
export function usage(place, interval) {
  const { lanes, lane, event, showsPath } = place;
  const ofStates = isCpus(lane) ? ofCpus : ofThreads;
  const pairs = lanes.hasSwitches(lane) ? ofStates(lanes, lane, interval) : [];
  if (showsPath && !isCpus(lane)) {
    const onPath = amountIn(lane.threads.map(lanes.schedule.recording.path.ofThread), ...interval);
    const share = percent(onPath, lanes.recorded(lane, interval));
    pairs.push(["On the critical path", `${share}, ${duration(onPath)}`]);
  }
  if (event >= 0) pairs.push(...ofSamples(place, interval));
  const gaps = lanes.lostIn([lane], interval);
  for (const { records, kind, cpu } of gaps.slice(0, MOST_GAPS)) {
    const what = records ? counted(records, "record") : "records";
    pairs.push(["Lost", `${what} of ${kind}${cpu < 0 ? "" : ` on CPU ${cpu}`}`]);
  }
  if (gaps.length > MOST_GAPS)
    pairs.push(["Lost", `in ${counted(gaps.length - MOST_GAPS, "more span")}`]);
  return pairs;
}

/**
 * The largest shares by name, and the rest as one.
 * @template Key
 * @param {Map<Key, number>} times @param {number} whole @param {(key: Key) => string} nameOf @returns {Pair[]}
 */
function largest(times, whole, nameOf) {
  const sorted = [...times].sort((a, b) => b[1] - a[1]);
  const rest = sorted.length > MOST_NAMED + 1 ? sorted.splice(MOST_NAMED) : [];
  /** @type {Pair[]} */
  const pairs = sorted.map(([key, time]) => [nameOf(key), percent(time, whole)]);
  const others = rest.reduce((sum, [, time]) => sum + time, 0);
  return rest.length ? [...pairs, [`${count(rest.length)} others`, percent(others, whole)]] : pairs;
}

/** The threads that ran on a lane's CPUs, with their shares of its time. @param {Lanes} lanes @param {Lane} lane @param {Range} interval */
export function whoRan(lanes, lane, interval) {
  const { spans, threads } = lanes.schedule.recording;
  /** @type {Map<number, number>} */
  const times = new Map();
  for (const track of lanes.tracks(lane, RUNNING))
    track.sumBy(interval, (row) => (spans.sum[row] === SINGLE ? spans.thread[row] : -1), times);
  return largest(times, lanes.recorded(lane, interval) * lane.capacity, (id) =>
    id < 0 ? "short slices, thinned" : threadName(threads[id]),
  );
}

/** The shares of the time in each of a lane's regions. @param {Lanes} lanes @param {Lane} lane @param {Range} interval */
export function regionShares(lanes, lane, interval) {
  const { regions } = lanes.schedule.recording;
  /** @type {Map<string, number>} */
  const times = new Map();
  lane.regions?.sumBy(interval, (row) => regions.nameOf(lane.result, row), times);
  return largest(times, interval[1] - interval[0], String);
}
