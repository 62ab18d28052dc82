// Visits an event's weights within a selection. For the events that are made from switches this
// follows analysis/weights.c, so that any selection gives the figures of `ebs report`.

/** @import {Range, RecordedEvent, Weights} from "viewer/recording.js" */
/** @import {Schedule} from "viewer/schedule.js" */
import { NOT_SAMPLED, PREEMPTED, RUNNING, UNSEEN, WAITING } from "viewer/recording.js";

const MOST_CPUS = 8192;

/** By a weight's state, as `ebs report --by reason` names it. Those from "cpu" on are the critical path's. */
export const REASONS = [
  "running",
  "outside",
  "synchronization",
  "preemption",
  "unknown",
  "unknown",
  "cpu",
  "timer",
  "device",
  "interrupt",
  "other-program",
  "unknown-waker",
];
const FOR_CPU = REASONS.indexOf("cpu");

/** WAITING or PREEMPTED for any time off the CPU. @param {number} state */
export const broadly = (state) =>
  state < FOR_CPU ? state : state === FOR_CPU ? PREEMPTED : WAITING;

/**
 * @typedef {object} Filter
 * @property {Range} range
 * @property {Uint8Array | null} threads
 * @property {Uint8Array | null} slots
 * @property {number} state the only one to count, or -1
 */

/**
 * @callback Visitor
 * @param {number} weight
 * @param {number} count of the samples or switches that it stands for
 * @param {number} node
 * @param {number} thread
 * @param {number} cpu
 * @param {number} state
 * @param {number} [row] of the table, if it comes straight from one
 * @returns {void}
 */

/** @param {Schedule} schedule @param {Filter} filter @param {number} thread @param {number} cpu */
function passes(schedule, { threads, slots }, thread, cpu) {
  return (
    (!threads || threads[thread] === 1) && (!slots || slots[schedule.slotOf(thread, cpu)] === 1)
  );
}

/** @param {Schedule} schedule @param {Weights} table @param {Filter} filter @param {Visitor} visit */
function scanTable(schedule, table, filter, visit) {
  const { time, length, weight, count, node, thread, cpu, state } = table;
  const [from, to] = filter.range;
  for (let row = 0; row < time.length; row++) {
    const start = time[row];
    const end = start + length[row];
    if (start >= to || end < from || !passes(schedule, filter, thread[row], cpu[row])) continue;
    const share = start === end ? 1 : (Math.min(end, to) - Math.max(start, from)) / length[row];
    if (share)
      visit(weight[row] * share, count[row], node[row], thread[row], cpu[row], state[row], row);
  }
}

/** @param {Schedule} schedule @param {Filter} filter @param {Visitor} visit */
function scanSwitches(schedule, filter, visit) {
  const { end, length, leave, node, thread, cpu, state } = schedule.recording.spans;
  const [from, to] = filter.range;
  for (let row = 0; row < end.length; row++) {
    const start = end[row] - length[row];
    if ((state[row] !== WAITING && state[row] !== PREEMPTED) || leave[row] === UNSEEN) continue;
    if (start >= from && start < to && passes(schedule, filter, thread[row], cpu[row]))
      visit(1, 1, node[row], thread[row], cpu[row], state[row]);
  }
}

/** The time of every span, whatever its state. @param {Schedule} schedule @param {Filter} filter @param {Visitor} visit */
function scanSpans(schedule, filter, visit) {
  const { end, length, node, thread, cpu, state } = schedule.recording.spans;
  const [from, to] = filter.range;
  for (let row = 0; row < end.length; row++) {
    const time = Math.min(end[row], to) - Math.max(end[row] - length[row], from);
    if (time > 0 && passes(schedule, filter, thread[row], cpu[row]))
      visit(time, 1, node[row], thread[row], cpu[row], state[row]);
  }
}

/** @param {RecordedEvent} event */
function clockLikeness({ name, is_clock }) {
  if (is_clock) return 3;
  if (/cycles|clk_unhalted/i.test(name) && !/stall/i.test(name)) return 2;
  return Number(/inst/i.test(name));
}

/**
 * What a thread ran on a CPU is shared among its samples there, of the event most like a clock.
 * @param {Schedule} schedule @param {Filter} filter @param {Visitor} visit
 */
function scanWall(schedule, filter, visit) {
  const { events, weights, results, threads } = schedule.recording;
  /** @type {Map<number, {thread: number, cpu: number, rest: number, sampled: number, rate: number, done: boolean}>} */
  const stays = new Map();
  /** @param {number} thread @param {number} cpu */
  const keyOf = (thread, cpu) => thread * MOST_CPUS + cpu;
  scanSpans(schedule, filter, (time, count, node, thread, cpu, state) => {
    if (state !== RUNNING) return visit(time, count, node, thread, cpu, state);
    const stay = stays.get(keyOf(thread, cpu));
    if (stay) stay.rest += time;
    else
      stays.set(keyOf(thread, cpu), { thread, cpu, rest: time, sampled: 0, rate: 0, done: false });
  });

  const recorded = results
    .flatMap((result) => result.events)
    .sort((a, b) => clockLikeness(b) - clockLikeness(a));
  for (const name of new Set(recorded.map((event) => event.name))) {
    const table = weights[events.findIndex((event) => event.name === name)];
    scanTable(schedule, table, filter, (weight, _count, _node, thread, cpu) => {
      const stay = stays.get(keyOf(thread, cpu));
      if (stay) stay.sampled += weight;
    });
    for (const stay of stays.values()) {
      stay.rate = 0;
      if (stay.done || !stay.sampled) continue;
      const own = results[threads[stay.thread].result].events.find((event) => event.name === name);
      // A clock that cannot see the kernel tells how much of the time its samples stand for.
      const partial = own?.is_clock && !(own.user && own.kernel);
      const shared = partial ? Math.min(stay.rest, stay.sampled) : stay.rest;
      Object.assign(stay, { rate: shared / stay.sampled, rest: stay.rest - shared, done: true });
    }
    scanTable(schedule, table, filter, (weight, count, node, thread, cpu) => {
      const rate = stays.get(keyOf(thread, cpu))?.rate;
      if (rate) visit(weight * rate, count, node, thread, cpu, RUNNING);
    });
  }
  for (const { rest, thread, cpu } of stays.values())
    if (rest) visit(rest, 1, NOT_SAMPLED, thread, cpu, RUNNING);
}

/**
 * @param {Schedule} schedule @param {number} event @param {Filter} filter @param {Visitor} visitAll
 * @param {Weights} [table] another copy of the event's weights to take them from
 */
export function scanWeights(schedule, event, filter, visitAll, table) {
  const { events, weights, has_derived_weights } = schedule.recording;
  const { name, from_switches } = events[event];
  /** @type {Visitor} */
  const visitSome = (weight, count, node, thread, cpu, state, row) => {
    if (broadly(state) === filter.state) visitAll(weight, count, node, thread, cpu, state, row);
  };
  const visit = from_switches && filter.state >= 0 ? visitSome : visitAll;
  if (table || has_derived_weights || !["switches", "off-cpu", "wall"].includes(name))
    scanTable(schedule, table ?? weights[event], filter, visit);
  else if (name === "switches") scanSwitches(schedule, filter, visit);
  else if (name === "wall") scanWall(schedule, filter, visit);
  else
    scanSpans(schedule, filter, (time, count, node, thread, cpu, state) => {
      if (state === WAITING || state === PREEMPTED) visit(time, count, node, thread, cpu, state);
    });
}
