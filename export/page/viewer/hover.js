// What the timeline's tooltip says about a place in a lane.

/** @import {Range, Recording} from "viewer/recording.js" */
/** @import {Place, Slice} from "viewer/slices.js" */
/** @import {Pair} from "viewer/usage.js" */
import { definitions, element } from "viewer/dom.js";
import { amount, counted, duration, offset, roundStep, timeOfDay } from "viewer/format.js";
import { isCpus } from "viewer/lanes.js";
import { IDLE_OR_INTERRUPT, NOT_TOLD, OTHER_NAMESPACE, ROOT } from "viewer/recording.js";
import { STATE_NAMES, UNKNOWN, UNSEEN, WAITING, threadName } from "viewer/recording.js";
import { cutsOf, edgeAt, isOnCpu, sliceAt, wakeOf } from "viewer/slices.js";
import { regionShares, sampleAfter, usage, whoRan } from "viewer/usage.js";

const INTERVAL_PIXELS = 8;
const SAMPLE_REACH_PIXELS = 4;
const MOST_FRAMES = 8;
const ENDINGS = ["not seen", "preemption", "synchronization", "exit"];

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

/** @param {Range} range @param {string[]} cuts what hides its start, and what its end @returns {Pair[]} */
function extentOf([from, to], [before, after]) {
  const causes = [...new Set([before, after])].filter(Boolean).join(" and ");
  /** @type {Pair[]} */
  const pairs = [
    ["Start", `${before && "before "}${offset(from, 100)}`],
    ["Length", `${causes && "at least "}${duration(to - from)}`],
  ];
  return causes ? [...pairs, ["Cut by", causes]] : pairs;
}

/** @param {Place} place @param {Slice} slice */
function sliceSection({ lanes }, { row, range }) {
  const { recording } = lanes.schedule;
  const { spans, threads } = recording;
  /** @param {number} other @param {string} nobody */
  const who = (other, nobody) => {
    if (other === IDLE_OR_INTERRUPT) return nobody;
    if (other === OTHER_NAMESPACE) return "a thread in another PID namespace";
    return other === NOT_TOLD ? "not recorded" : threadName(threads[other]);
  };
  const state = spans.state[row];
  const ran = isOnCpu(state);
  const cuts = cutsOf(recording, row);
  const pairs = extentOf(range, cuts);
  if (spans.cpu[row] >= 0) pairs.push([ran ? "CPU" : "Left CPU", String(spans.cpu[row])]);
  if (state !== UNKNOWN && spans.leave[row] !== UNSEEN) {
    pairs.push([ran ? "Ended by" : "Reason", ENDINGS[spans.leave[row]]]);
    pairs.push(["Ran next", who(spans.next[row], "nothing (idle)")]);
  }
  const told = spans.waker[row] !== NOT_TOLD;
  if (told || (state === WAITING && !cuts[1])) {
    const timed = spans.lead[row] >= 0 && !cuts[ran ? 0 : 1];
    const after = timed ? `, ${duration(spans.lead[row])} before it ran` : "";
    const waker = told ? who(spans.waker[row], "an interrupt") + after : "no wake-up recorded";
    pairs.push(["Woken by", waker]);
  }
  if (spans.resumed[row] >= 0) pairs.push(["Resumed on CPU", String(spans.resumed[row])]);
  const title = `${STATE_NAMES[state]}: ${threadName(threads[spans.thread[row]])}`;
  const leads = lanes.byThread[wakeOf(recording, row)?.waker ?? -1];
  const hint = leads ? [element("p", { class: "hint" }, "G goes to the waker")] : [];
  return section(title, pairs, ...(ran ? [] : stackList(recording, spans.node[row])), ...hint);
}

/** @param {Place} place @param {Slice} slice */
function regionSection({ lanes, lane }, { row, range }) {
  const { regions, results } = lanes.schedule.recording;
  // A region's name says if the recording cut it, and it goes on through a pause.
  const cuts = [
    edgeAt(results[lane.result], range[0], 0),
    edgeAt(results[lane.result], range[1], 1),
  ];
  const byOptions = cuts.map((cause) => (cause.startsWith("--") ? cause : ""));
  return section(`Region ${regions.nameOf(lane.result, row)}`, extentOf(range, byOptions));
}

/** @param {Place} place */
function sampleSection({ lanes, lane, scale, time, onSamples, event }) {
  if (lane.children.length || event < 0 || (!onSamples && lanes.hasSwitches(lane))) return null;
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
    ["Taken at", `${recording.thinned ? "about " : ""}${offset(samples.time[row], 100)}`],
    ["Thread", threadName(recording.threads[samples.thread[row]])],
    ["CPU", String(samples.cpu[row])],
    ["Weight", amount(recording.events[event], samples.weight[row])],
  ];
  if (samples.count[row] > 1) pairs.push(["Stands for", counted(samples.count[row], "sample")]);
  const title = `Sample of ${recording.events[event].name}`;
  return section(title, pairs, ...stackList(recording, samples.node[row]));
}

/** @param {Place} place @param {Range} interval @param {string} title */
function intervalSections(place, interval, title) {
  const { lanes, lane, event } = place;
  if (lane.periods) return [section(title, sampleAfter(lanes, lane.result, event, interval))];
  if (lane.regions) {
    const shares = regionShares(lanes, lane, interval);
    return [section(shares.length ? title : "No region", shares)];
  }
  const ran = isCpus(lane) ? whoRan(lanes, lane, interval) : [];
  return [
    section(title, usage(place, interval)),
    ...(ran.length ? [section("Ran here", ran)] : []),
  ];
}

/**
 * @param {Place} place
 * @param {Range | null} selection the figures cover this if the place is in it
 */
export function describe(place, selection) {
  const { lanes, lane, scale, time } = place;
  const { extent, origin } = lanes.schedule.recording;
  const step = roundStep(scale.pixel * INTERVAL_PIXELS);
  const start = Math.floor(time / step) * step;
  const selected = selection && time >= selection[0] && time <= selection[1];
  const [from, to] = selected ? selection : [start, start + step];
  /** @type {Range} */
  const interval = [Math.max(from, extent[0]), Math.min(to, extent[1])];
  const length = `${selected ? "Selected " : ""}${duration(interval[1] - interval[0])}`;
  const title = `${length} from ${offset(interval[0], selected ? scale.pixel : step)}`;

  const slice = sliceAt(place);
  const sample = lane.regions || lane.periods ? null : sampleSection(place);
  const detail = sample ?? (slice && (lane.regions ? regionSection : sliceSection)(place, slice));
  const shown = Math.round(time / roundStep(scale.pixel)) * roundStep(scale.pixel);
  const summary = [
    section(`${lane.name} ${lane.detail && `(${lane.detail})`}`.trim(), [
      ["Time", offset(shown, scale.pixel)],
      ["Time of day", timeOfDay(origin, shown, scale.pixel)],
    ]),
    ...intervalSections(place, interval, title),
  ];
  // Side by side, they fit under the lanes of a small window.
  const columns = [summary, ...(detail ? [[detail]] : [])].map((own) => element("div", {}, ...own));
  return {
    interval: selected ? null : interval,
    content: [element("div", { class: "columns" }, ...columns)],
  };
}
