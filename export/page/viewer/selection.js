// The weights that the chosen time, lanes, reason and filters on stacks leave.

/** @import {Lanes} from "viewer/lanes.js" */
/** @import {Range, Weights} from "viewer/recording.js" */
/** @import {Stacks} from "viewer/stacks.js" */
/** @import {State} from "viewer/state.js" */
/** @import {Filter, Visitor} from "viewer/weights.js" */
import { isCpus } from "viewer/lanes.js";
import { Profile } from "viewer/profile.js";
import { NOT_SAMPLED, PREEMPTED, RUNNING, WAITING } from "viewer/recording.js";
import { filterStacks } from "viewer/stacks.js";
import { Sums } from "viewer/sums.js";
import { remembered } from "viewer/track.js";
import { REASONS, scanWeights } from "viewer/weights.js";

/** It depends on where it ends, so a part of it is not the path of that part. */
export const CRITICAL_PATH = "critical-path";

/** @type {Range} */
const ALWAYS = [-Infinity, Infinity];

/** Chosen threads and chosen CPUs narrow each other. @param {Lanes} lanes @param {State} state @returns {Filter} */
function filterFor(lanes, state) {
  const chosen = lanes.named(state.lanes);
  /** @param {number} length @param {number[][]} groups */
  const marks = (length, groups) => {
    const marked = new Uint8Array(length);
    for (const id of groups.flat()) marked[id] = 1;
    return groups.length ? marked : null;
  };
  const threads = chosen.filter((lane) => !isCpus(lane)).map((lane) => lane.threads);
  const slots = chosen.filter(isCpus).map((lane) => lane.slots);
  return {
    range: state.range ?? ALWAYS,
    threads: marks(lanes.schedule.recording.threads.length, threads),
    slots: marks(lanes.schedule.cpus.length, slots),
    state: [WAITING, PREEMPTED].find((each) => REASONS[each] === state.reason) ?? -1,
  };
}

export class Selection {
  /** @param {Lanes} lanes @param {Stacks} all @param {State} state */
  constructor(lanes, all, state) {
    this.lanes = lanes;
    this.all = all;
    this.state = state;
    this.recording = lanes.schedule.recording;
    this.filter = filterFor(lanes, state);
    const { stacks, nodeOf } = filterStacks(all, state);
    this.stacks = stacks;
    this.nodeOf = nodeOf;
    this.profile = remembered((/** @type {number} */ event) => {
      const sums = this.sum(event, new Sums(stacks.parent.length, true), (node) => node, true);
      return new Profile(stacks, this.recording.events[event], sums);
    });
    /** The event's weight before the filters on stacks. */
    this.unfiltered = remembered((/** @type {number} */ event) => {
      let sum = 0;
      this.#scanAll(event, (weight) => void (sum += weight));
      return sum;
    });
  }

  /** @param {Partial<State>} changes */
  with(changes) {
    return new Selection(this.lanes, this.all, { ...this.state, ...changes });
  }

  /** @param {number} event @param {Visitor} visit @param {Weights} [table] */
  #scanAll(event, visit, table) {
    const isPath = this.recording.events[event].name === CRITICAL_PATH;
    const filter = isPath ? { ...this.filter, range: ALWAYS, slots: null } : this.filter;
    scanWeights(this.lanes.schedule, event, filter, visit, table);
  }

  /** The nodes are those of `stacks`. @param {number} event @param {Visitor} visit @param {Weights} [table] */
  scan(event, visit, table) {
    const { nodeOf } = this;
    /** @type {Visitor} */
    const visitKept = (weight, count, node, thread, cpu, state, row) => {
      if (nodeOf && nodeOf[node] >= 0) visit(weight, count, nodeOf[node], thread, cpu, state, row);
    };
    this.#scanAll(event, nodeOf ? visitKept : visit, table);
  }

  /**
   * @param {number} event @param {Sums} sums
   * @param {(node: number, thread: number, cpu: number, state: number, row: number) => number} rowOf negative for none
   * @param {boolean} byPlace samples only share a thread's running time among places, so nothing else has their error
   * @param {Weights} [table]
   */
  sum(event, sums, rowOf, byPlace, table) {
    const isSampled = !this.recording.events[event].from_switches;
    const notSampled = this.nodeOf?.[NOT_SAMPLED] ?? NOT_SAMPLED;
    /** @type {Visitor} */
    const add = (weight, count, node, thread, cpu, state, row = -1) => {
      const at = rowOf(node, thread, cpu, state, row);
      const isSample = isSampled || (byPlace && state === RUNNING && node !== notSampled);
      if (at >= 0) sums.add(at, weight, count, state, isSample);
    };
    this.scan(event, add, table);
    return sums;
  }

  /**
   * The thread that has the most of the wanted weights, or -1.
   * @param {number} event @param {(node: number, thread: number, cpu: number, state: number, row: number) => unknown} isWanted
   * @param {Weights} [table]
   */
  heaviestThread(event, isWanted, table) {
    const sums = new Sums(this.recording.threads.length, false);
    const { self } = this.sum(event, sums, (...of) => (isWanted(...of) ? of[1] : -1), false, table);
    return self.reduce((best, weight, thread) => (weight > (self[best] ?? 0) ? thread : best), -1);
  }

  /** The numbers of the results that have one of the chosen threads and one of the chosen CPUs. */
  results() {
    const { threads, slots } = this.filter;
    /** @param {{result: number}[]} items @param {Uint8Array | null} marks */
    const holders = (items, marks) =>
      marks && new Set(items.filter((_, id) => marks[id]).map(({ result }) => result));
    const sets = [
      holders(this.recording.threads, threads),
      holders(this.lanes.schedule.cpus, slots),
    ];
    return [...this.recording.results.keys()].filter((id) =>
      sets.every((set) => set?.has(id) ?? true),
    );
  }

  /** The longest that one result was sampling in the chosen time. */
  elapsed() {
    const [from, to] = this.filter.range;
    /** @param {number} sum @param {Range} window */
    const add = (sum, [start, end]) => sum + Math.max(0, Math.min(end, to) - Math.max(start, from));
    const { results } = this.recording;
    return this.results().reduce(
      (most, id) => Math.max(most, results[id].windows.reduce(add, 0)),
      0,
    );
  }
}
