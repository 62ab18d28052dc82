// What is said about a selection: its filters, how far its figures can be trusted, and why it is empty.

/** @import {Group} from "viewer/groups.js" */
/** @import {Selection} from "viewer/selection.js" */
/** @import {State} from "viewer/state.js" */
/** @import {Offer, View} from "viewer/view.js" */
import { SECOND, amount, counted, percent } from "viewer/format.js";
import { readJson } from "viewer/parts.js";
import { CRITICAL_PATH } from "viewer/selection.js";
import { flip } from "viewer/state.js";
import { obstacle } from "viewer/view.js";

const STACK_FILTERS = /** @type {const} */ ([
  ["focus", "focus on"],
  ["ignore", "ignore"],
  ["hide", "hide"],
  ["module", "only frames of"],
]);
/** @type {Partial<State>} */
const NO_STACK_FILTER = { focus: [], ignore: [], hide: [], module: [] };

/** @param {Selection} selection @returns {Offer[]} */
export function chipsOf({ state, lanes }) {
  /** @type {Offer[]} */
  const chips = [];
  const { range } = state;
  if (range) chips.push([`${range[0] / SECOND} s to ${range[1] / SECOND} s`, { range: null }]);
  for (const { name, detail, key } of lanes.named(state.lanes))
    chips.push([`${name} ${detail}`.trim(), { lanes: flip(state.lanes, key) }]);
  for (const [field, verb] of STACK_FILTERS)
    for (const link of state[field])
      chips.push([`${verb} ${link.replace(/!$/, "")}`, { [field]: flip(state[field], link) }]);
  return chips;
}

/** Whether records of the event were lost in the selection. @param {Selection} selection @param {number} event */
function hasLoss(selection, event) {
  const { recording, filter, lanes } = selection;
  const [from, to] = filter.range;
  const kinds = { "off-cpu": ["switches"], switches: ["switches"] }[recording.events[event].name];
  const wanted =
    kinds ?? (recording.events[event].from_switches ? ["samples", "switches"] : ["samples"]);
  return selection.results().some((result) =>
    recording.results[result].gaps.some(({ kind, cpu, start, end }) => {
      const isChosen = !filter.slots || cpu < 0 || filter.slots[lanes.schedule.slots[result][cpu]];
      return wanted.includes(kind) && start < to && end > from && isChosen;
    }),
  );
}

/** @param {Selection} selection @param {number} event */
export function doubtsOf(selection, event) {
  const { recording, filter, state } = selection;
  const { name } = recording.events[event];
  const doubts =
    name === CRITICAL_PATH ? [...new Set(/** @type {string[]} */ (readJson("path-doubt")))] : [];
  if (name === CRITICAL_PATH && (state.range || state.lanes.length))
    doubts.push(
      "This is the path of the whole page: selected threads show their part of it, and a selected time or CPU does nothing. ebs view --event critical-path with --from, --to or --thread finds another path.",
    );
  else if (state.range && hasLoss(selection, event))
    doubts.push("Records were lost in the selected time, so these figures are too low.");
  else if (recording.thinned && (state.range || filter.slots))
    doubts.push("The page is thinned, so the figures for a selected time or CPU are estimates.");
  return doubts;
}

/** As the foot of `ebs report`. @param {Selection} selection @param {number} id an event */
export function notesOf(selection, id) {
  const { events, results } = selection.recording;
  const event = events[id];
  const notes = [];
  if (selection.nodeOf) {
    const whole = selection.unfiltered(id);
    const left = percent(selection.profile(id).whole.self, whole);
    notes.push(`The filters leave ${left} of ${amount(event, whole)}; shares are of what is left`);
  }
  const recorded = results.flatMap((result) =>
    result.events.filter(({ name }) => name === event.name),
  );
  if (!recorded.length) return notes;
  /** @template Item @param {Item[]} items @param {(item: Item) => number | null} value */
  const sum = (items, value) => items.reduce((total, item) => total + (value(item) ?? 0), 0);
  const all = sum(recorded, (each) => each.counted);
  const unsampled = percent(
    sum(recorded, (each) => each.unsampled),
    all,
  );
  if (all)
    notes.push(`${unsampled} of the ${amount(event, all)} counted in the whole run is unsampled`);
  if (recorded.every((each) => !each.kernel)) notes.push("user code only");

  const stacked = results.filter((result) => result.has_stacks);
  const samples = sum(stacked, (result) => result.samples);
  // Rounded down, so that 100% means all.
  const whole = Math.floor((1000 * sum(stacked, (result) => result.complete_stacks)) / samples);
  if (samples) notes.push(`${percent(whole, 1000)} of stacks are whole`);
  const least = recorded.reduce((low, each) => Math.min(low, each.least_sample_after), Infinity);
  const most = recorded.reduce((high, each) => Math.max(high, each.most_sample_after), 0);
  if (least && least < most)
    notes.push(`a sample weighs from ${amount(event, least)} to ${amount(event, most)}`);
  return notes;
}

/** @param {Selection} selection @param {number} event @param {Uint8Array | null} matches */
export function totalOf(selection, event, matches) {
  const profile = selection.profile(event);
  const { self, counts } = profile.whole;
  const { name, is_time, is_sampled } = profile.event;
  const figures = [`${amount(profile.event, self)} ${is_time ? "of " : ""}${name}`];
  if (is_sampled) figures.push(counted(counts, "sample"));
  if (matches?.includes(1)) figures.unshift(`${percent(profile.matched(matches), self)} matched`);
  return { text: figures.join(" · "), value: self };
}

/** @param {Selection} selection @param {number} event @param {boolean} needsStacks @returns {View | undefined} */
export function withoutStacks(selection, event, needsStacks) {
  const { name, has_stacks } = selection.recording.events[event];
  if (has_stacks || !(needsStacks || selection.nodeOf)) return undefined;
  return obstacle(
    `This recording has no stacks at context switches, so ${name} cannot be split or filtered by function. Record with --switch-stacks, which needs root or CAP_PERFMON.`,
    ["Show it by thread", { tab: "table", by: "thread", event: name, ...NO_STACK_FILTER }],
  );
}

/** @param {Selection} selection @param {Group} group @param {number} event @returns {View | undefined} */
export function tooCoarse({ filter, nodeOf, state, lanes }, group, event) {
  if (!group.is_summed[event] || !(filter.slots || nodeOf)) return undefined;
  const threads = state.lanes.filter((key) => !lanes.named([key])[0]?.kind.startsWith("cpu"));
  return obstacle(
    `There is too much of this event for the page to keep each one's ${group.key}, CPU and stack together. Give such filters to ebs view, or make the page for a shorter time.`,
    ["Drop the filters on CPUs and stacks", { lanes: threads, ...NO_STACK_FILTER }],
  );
}

/** @param {Selection} selection @param {number} event @returns {View | undefined} */
export function whyEmpty(selection, event) {
  if (selection.profile(event).whole.self) return undefined;
  const { recording, state } = selection;
  const { name, is_sampled, from_switches } = recording.events[event];
  const nothing = is_sampled ? `no sample of ${name}` : `no ${name}`;
  /** @param {Partial<State>} changes */
  const helps = (changes) => selection.with(changes).profile(event).whole.self > 0;
  const everything = { range: null, lanes: [], reason: "", ...NO_STACK_FILTER };
  if (!helps(everything)) {
    const other = recording.events.find(
      (_, id) => id !== event && selection.profile(id).whole.self,
    );
    const ways = /** @type {Offer[]} */ (
      other ? [[`Show ${other.name}`, { event: other.name }]] : []
    );
    if (is_sampled && recording.events.some((each) => each.name === "off-cpu" && each.has_stacks))
      ways.unshift(["Show the waits", { tab: "waits" }]);
    if (recording.results.some((result) => result.filtered))
      return obstacle(`This page has ${nothing}. Make it again with fewer filters.`, ...ways);
    const why = is_sampled ? " The program was too short, was asleep, or ran on other CPUs." : "";
    return obstacle(`The recording has ${nothing}.${why}`, ...ways);
  }

  /** @type {Offer[]} */
  const singly = [
    ["Clear the selected time", { range: null }],
    ["Clear the selected lanes", { lanes: [] }],
    ["Show any reason", { reason: "" }],
    ["Clear the filters on stacks", NO_STACK_FILTER],
  ];
  const ways = singly.filter(([, changes]) => helps(changes));
  const reason = from_switches && state.reason ? ` that is due to ${state.reason}` : "";
  let text = `The selection has ${nothing}${reason}.`;
  if (selection.nodeOf && selection.unfiltered(event))
    text = `The filters on stacks leave ${nothing}.`;
  else if (!selection.elapsed()) text = "Sampling was off in the selected time.";
  else if (hasLoss(selection, event))
    text = `Records were lost in the selection, so its ${name} is not known.`;
  return ways.length
    ? obstacle(text, ...ways)
    : obstacle(text, ["Clear the selection", everything]);
}
