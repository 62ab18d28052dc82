// What the timeline's tooltip says about a place in a lane.

/** @import {Lane, Lanes} from "viewer/lanes.js" */
/** @import {Range, Recording} from "viewer/recording.js" */
/** @import {Scale} from "viewer/scale.js" */
/** @import {Track} from "viewer/track.js" */
import { definitions, element } from "viewer/dom.js";
import { MILLISECOND, amount, count, counted, duration } from "viewer/format.js";
import { offset, percent, roundStep, timeOfDay } from "viewer/format.js";
import { isCpus } from "viewer/lanes.js";
import { SAMPLES_TOP, showsSlices } from "viewer/painter.js";
import { IDLE_OR_INTERRUPT, NOT_TOLD, OTHER_NAMESPACE, OUTSIDE } from "viewer/recording.js";
import { PREEMPTED, ROOT, RUNNABLE, RUNNING, SINGLE, STATE_NAMES } from "viewer/recording.js";
import { UNKNOWN, WAITING, threadName } from "viewer/recording.js";
import { amountIn, columnsOf } from "viewer/track.js";

const INTERVAL_PIXELS = 8;
const SAMPLE_REACH_PIXELS = 4;
const MOST_FRAMES = 8;
// The most steps, over all of a lane's tracks, in which to look for the busiest.
const MOST_STEPS = 4e6;
const ENDINGS = ["not seen", "preemption", "synchronization", "exit"];
const SHOWN_STATES = [RUNNING, WAITING, PREEMPTED, RUNNABLE, OUTSIDE, UNKNOWN];

/** @typedef {[string, string]} Pair */
/** @typedef {{lanes: Lanes, lane: Lane, scale: Scale, time: number, y: number, event: number}} Place */

/** @param {string} title @param {Pair[]} pairs @param {Node[]} more */
function section(title, pairs, ...more) {
  return element("section", {}, element("h3", {}, title), definitions(pairs), ...more);
}

/** @param {Recording} recording @param {number} node */
function stackList({ stacks, functions }, node) {
  const names = [];
  for (; node !== ROOT; node = stacks.parent[node]) names.push(functions[stacks.func[node]].name);
  if (names.at(-1) === "[no stack]") names.pop();
  const hidden = names.splice(MOST_FRAMES);
  if (hidden.length) names.push(`… ${counted(hidden.length, "more caller")}`);
  return names.length ? [element("ol", {}, ...names.map((name) => element("li", {}, name)))] : [];
}

/** @param {Track} track @param {Scale} scale @param {number} time */
function regionAt(track, scale, time) {
  const i = track.countBefore(time + scale.pixel) - 1;
  if (i < 0 || time >= track.ends[i] + scale.pixel) return null;
  return { row: track.rows[i], range: /** @type {Range} */ ([track.starts[i], track.ends[i]]) };
}

/** The region or single span under the pointer, if its lane shows them. @param {Place} place */
export function sliceAt({ lanes, lane, scale, time }) {
  if (lane.regions) return regionAt(lane.regions, scale, time);
  if (!lanes.hasSwitches(lane) || lane.children.length) return null;
  const { spans } = lanes.schedule.recording;
  const sliced = showsSlices(lanes, lane, scale);
  for (const state of lane.kind === "cpu" ? [RUNNING] : SHOWN_STATES) {
    const [track] = lanes.tracks(lane, state);
    // A slice is drawn a pixel wide however short it is, so it must be found from as far.
    const reach = state === RUNNING && sliced ? scale.pixel : 0;
    const last = track.countBefore(time) - 1;
    for (const i of [last, last + 1]) {
      const row = track.rows[i];
      if (!(time >= track.starts[i] - reach && time < track.ends[i] + reach)) continue;
      if (i === last && time >= track.ends[i] && time >= track.starts[i + 1]) continue;
      if (spans.sum[row] !== SINGLE || !(sliced || spans.length[row] > 2 * scale.pixel)) continue;
      return {
        row,
        range: /** @type {Range} */ ([spans.end[row] - spans.length[row], spans.end[row]]),
      };
    }
  }
  return null;
}

/** @param {Recording} recording @param {number} row */
function sliceSection(recording, row) {
  const { spans, threads } = recording;
  /** @param {number} other @param {string} nobody */
  const who = (other, nobody) => {
    if (other === IDLE_OR_INTERRUPT) return nobody;
    if (other === OTHER_NAMESPACE) return "a thread in another PID namespace";
    return other === NOT_TOLD ? "not recorded" : threadName(threads[other]);
  };
  const state = spans.state[row];
  const ran = state === RUNNING || state === OUTSIDE;
  /** @type {Pair[]} */
  const pairs = [
    ["Start", offset(spans.end[row] - spans.length[row], 100)],
    ["Length", duration(spans.length[row])],
  ];
  if (spans.cpu[row] >= 0) pairs.push([ran ? "CPU" : "Left CPU", String(spans.cpu[row])]);
  if (state !== UNKNOWN) {
    pairs.push([ran ? "Ended by" : "Reason", ENDINGS[spans.leave[row]]]);
    pairs.push(["Ran next", who(spans.next[row], "nothing (idle)")]);
  }
  if (ran || state === WAITING) {
    const after = spans.lead[row] < 0 ? "" : `, ${duration(spans.lead[row])} before it ran`;
    const told = spans.waker[row] !== NOT_TOLD;
    pairs.push([
      "Woken by",
      told ? who(spans.waker[row], "an interrupt") + after : "no wake-up recorded",
    ]);
  }
  if (spans.resumed[row] >= 0) pairs.push(["Resumed on CPU", String(spans.resumed[row])]);
  const title = `${STATE_NAMES[state]}: ${threadName(threads[spans.thread[row]])}`;
  return section(title, pairs, ...(ran ? [] : stackList(recording, spans.node[row])));
}

/** @param {Place} place */
function sampleSection({ lanes, lane, scale, time, y, event }) {
  if (lane.children.length || event < 0 || (y < SAMPLES_TOP && lanes.hasSwitches(lane)))
    return null;
  const { recording } = lanes.schedule;
  const [track] = lanes.samples(lane, event);
  const after = track.countBefore(time);
  const nearest =
    time - track.starts[after - 1] < (track.starts[after] ?? Infinity) - time ? after - 1 : after;
  if (!(Math.abs(track.starts[nearest] - time) < SAMPLE_REACH_PIXELS * scale.pixel)) return null;
  const row = track.rows[nearest];
  const samples = recording.weights[event];
  /** @type {Pair[]} */
  const pairs = [
    ["Taken at", offset(samples.time[row], 100)],
    ["Thread", threadName(recording.threads[samples.thread[row]])],
    ["CPU", String(samples.cpu[row])],
    ["Weight", amount(recording.events[event], samples.weight[row])],
  ];
  if (samples.count[row] > 1) pairs.push(["Stands for", counted(samples.count[row], "sample")]);
  const title = `Sample of ${recording.events[event].name}`;
  return section(title, pairs, ...stackList(recording, samples.node[row]));
}

/**
 * The busiest millisecond, or the busiest longer step if there are too many.
 * @param {Place} place @param {Range} interval @param {number} average
 */
function maximum({ lanes, lane }, [from, to], average) {
  const tracks = lanes.tracks(lane, RUNNING);
  const step = roundStep(Math.max(MILLISECOND, ((to - from) * tracks.length) / MOST_STEPS));
  const steps = Math.floor((to - from) / step);
  const rest = amountIn(tracks, from + steps * step, to);
  const most = columnsOf(tracks, from, step, steps).reduce((a, b) => Math.max(a, b), rest);
  const share = Math.max(most / step / (isCpus(lane) ? lane.capacity : 1), average);
  const caveat = lanes.schedule.recording.thinned ? " or more" : "";
  return `${percent(share, 1)}${caveat} (busiest ${duration(Math.min(step, to - from))})`;
}

/** @param {Place} place @param {Range} interval @returns {Pair[]} */
function utilisation(place, interval) {
  const { lanes, lane } = place;
  const recorded = lanes.recorded(lane, interval);
  const average = lanes.average(lane, interval);
  if (Number.isNaN(average)) return [["Average", recorded ? "unknown" : "not recorded"]];
  /** @type {Pair[]} */
  const pairs = [
    ["Average", percent(average, 1)],
    ["Maximum", maximum(place, interval, average)],
  ];
  const drawn = isCpus(lane) ? lane : { ...lane, slots: [] };
  const times = SHOWN_STATES.map((state) => amountIn(lanes.tracks(drawn, state), ...interval));
  const accounted = times.reduce((a, b) => a + b);
  const whole = isCpus(lane) || lane.kind === "thread" ? recorded * lane.capacity : accounted;
  SHOWN_STATES.forEach((state, i) => {
    if (times[i] > 0 || i < (isCpus(lane) ? 1 : 3))
      pairs.push([STATE_NAMES[state], percent(times[i], whole)]);
  });
  if (!isCpus(lane)) return pairs;
  const { system_wide, filtered } = lanes.schedule.recording.results[lane.result];
  const rest = system_wide && !filtered ? "Idle" : "Idle or others";
  return [...pairs, [rest, percent(Math.max(0, whole - accounted), whole)]];
}

/**
 * @param {Place} place
 * @param {Range | null} selection the figures cover this if the pointer is in it
 */
export function describe(place, selection) {
  const { lanes, lane, scale, time, event } = place;
  const { recording } = lanes.schedule;
  const step = roundStep(scale.pixel * INTERVAL_PIXELS);
  const start = Math.floor(time / step) * step;
  const selected = selection && time >= selection[0] && time <= selection[1];
  /** @type {Range} */
  const interval = selected
    ? selection
    : [Math.max(start, recording.extent[0]), Math.min(start + step, recording.extent[1])];

  if (lane.regions) {
    const region = sliceAt(place);
    if (!region) return { interval, content: [section("No region", [])] };
    const [from, to] = region.range;
    const title = `Region ${recording.regions.nameOf(lane.result, region.row)}`;
    /** @type {Pair[]} */
    const facts = [
      ["Start", offset(from, 100)],
      ["Length", duration(to - from)],
    ];
    return { interval: region.range, content: [section(title, facts)] };
  }

  const pairs = lanes.hasSwitches(lane) ? utilisation(place, interval) : [];
  if (event >= 0) pairs.push(["Samples", count(amountIn(lanes.samples(lane, event), ...interval))]);
  for (const gap of lanes
    .gaps(lane)
    .filter((each) => each.start <= interval[1] && each.end >= interval[0])
    .slice(0, 3))
    pairs.push(["Lost", `${counted(gap.records, "record")} of ${gap.kind} on CPU ${gap.cpu}`]);
  const span = `${selected ? "Selected " : ""}${duration(interval[1] - interval[0])}`;

  const slice = sliceAt(place);
  const detail = sampleSection(place) ?? (slice && sliceSection(recording, slice.row));
  const shown = Math.round(time / roundStep(scale.pixel)) * roundStep(scale.pixel);
  const content = [
    section(`${lane.name} ${lane.detail && `(${lane.detail})`}`.trim(), [
      ["Time", offset(shown, scale.pixel)],
      ["Time of day", timeOfDay(recording.origin, shown, scale.pixel)],
    ]),
    section(`${span} from ${offset(interval[0], selected ? scale.pixel : step)}`, pairs),
  ];
  return { interval, content: detail ? [...content, detail] : content };
}
