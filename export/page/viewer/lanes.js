// The timeline's lanes: hosts, ranks, CPUs, processes and threads.

/** @import {Range} from "viewer/recording.js" */
/** @import {Schedule} from "viewer/schedule.js" */
/** @import {Track} from "viewer/track.js" */
import { counted } from "viewer/format.js";
import { RUNNING, UNKNOWN, resultName } from "viewer/recording.js";
import { amountIn, remembered, trackOfRanges } from "viewer/track.js";

/**
 * @typedef {object} Lane
 * @property {string} key names it in the URL
 * @property {"host" | "rank" | "cpus" | "cpu" | "process" | "thread" | "regions"} kind
 * @property {string} name
 * @property {string} detail
 * @property {number} result or -1 if it has several
 * @property {number[]} threads
 * @property {number[]} slots its CPUs, if it is drawn from those rather than from its threads
 * @property {number} capacity how many threads run in it when it is drawn full
 * @property {Lane[]} children
 * @property {boolean} open at first
 * @property {Track} [regions] those of one depth, in a lane of that kind
 */

// Groups with more members than this start closed.
const MOST_OPEN_CPUS = 16;
const MOST_OPEN_RESULTS = 8;

/**
 * @template Item, Key
 * @param {Item[]} items @param {(item: Item) => Key} keyOf
 */
function groupBy(items, keyOf) {
  /** @type {Map<Key, Item[]>} */
  const groups = new Map();
  for (const item of items) {
    const group = groups.get(keyOf(item)) ?? [];
    groups.set(keyOf(item), group);
    group.push(item);
  }
  return groups;
}

/**
 * @param {Pick<Lane, "key" | "kind" | "name" | "result"> & Partial<Lane>} fields
 * @returns {Lane}
 */
function lane(fields) {
  return { detail: "", threads: [], slots: [], capacity: 1, children: [], open: true, ...fields };
}

/**
 * A lane for each depth of a thread's regions, or for a result's phases.
 * @param {Schedule} schedule @param {number} owner @param {Pick<Lane, "key" | "name" | "detail" | "result" | "threads">} of
 */
function regionLanes({ recording }, owner, { key, name, detail, result, threads }) {
  return recording.regions.tracks(owner).map((regions, depth) =>
    lane({
      key: `regions:${key}:${depth}`,
      kind: "regions",
      name,
      detail,
      result,
      threads,
      regions,
    }),
  );
}

/** @param {Schedule} schedule @param {Lane[]} lanes */
function withRegions(schedule, lanes) {
  return lanes.flatMap((each) =>
    each.kind === "thread"
      ? [each, ...regionLanes(schedule, each.threads[0], { ...each, name: "regions" })]
      : [each],
  );
}

/** @param {Schedule} schedule @param {number} result @param {string} prefix */
function cpusLane(schedule, result, prefix) {
  const { cpus, system_wide } = schedule.recording.results[result];
  const slots = cpus.map((cpu) => schedule.slots[result][cpu]);
  return lane({
    key: `cpus:${result}`,
    kind: "cpus",
    name: counted(cpus.length, "CPU"),
    detail: system_wide ? "whole machine" : "application",
    result,
    slots,
    capacity: cpus.length,
    open: !prefix && cpus.length <= MOST_OPEN_CPUS,
    children: cpus.map((cpu, i) =>
      lane({
        key: `cpu:${prefix}${cpu}`,
        kind: "cpu",
        name: `CPU ${cpu}`,
        result,
        slots: [slots[i]],
      }),
    ),
  });
}

/**
 * A process with one thread takes one lane.
 * @param {Schedule} schedule @param {number[]} members @param {string} prefix
 */
function processLane(schedule, members, prefix) {
  const { recording } = schedule;
  const { process, pid, result } = recording.threads[members[0]];
  const children = members.map((id) => {
    const { label, name } = recording.threads[id];
    const detail = label.replace(/\.1$/, "");
    return lane({
      key: `thread:${prefix}${label}`,
      kind: "thread",
      name,
      detail,
      result,
      threads: [id],
    });
  });
  if (members.length === 1 && members[0] === process) return children[0];
  return lane({
    key: `process:${prefix}${recording.threads[process].label}`,
    kind: "process",
    name: recording.threads[process].name,
    detail: `pid ${pid}`,
    result,
    threads: members,
    capacity: Math.min(members.length, recording.results[result].cpus.length || 1),
    children: withRegions(schedule, children),
  });
}

/** The threads that have anything to show. @param {Schedule} schedule */
function shownThreads({ recording }) {
  const seen = new Uint8Array(recording.threads.length);
  for (const { thread } of [recording.spans, ...recording.weights])
    for (let row = 0; row < thread.length; row++) seen[thread[row]] = 1;
  return [...recording.threads.keys()].filter((id) => seen[id]);
}

/** @param {Schedule} schedule @param {number[]} shown threads @returns {Lane[]} */
function topLanes(schedule, shown) {
  const { results, threads } = schedule.recording;
  const byResult = groupBy(shown, (id) => threads[id].result);
  const ranks = results.map((result, index) => {
    const prefix = results.length > 1 ? `${index}/` : "";
    const members = byResult.get(index) ?? [];
    const cpus = cpusLane(schedule, index, prefix);
    const processes = [...groupBy(members, (id) => threads[id].process).values()];
    return lane({
      key: `result:${index}`,
      kind: "rank",
      name: resultName(result),
      result: index,
      threads: members,
      slots: cpus.slots,
      capacity: Math.max(1, Math.min(members.length, cpus.capacity)),
      open: results.length <= MOST_OPEN_RESULTS / 2,
      children: [
        ...(cpus.capacity ? [cpus] : []),
        ...regionLanes(schedule, -1 - index, {
          key: `result:${index}`,
          name: "phases",
          detail: "",
          result: index,
          threads: members,
        }),
        ...withRegions(
          schedule,
          processes.map((process) => processLane(schedule, process, prefix)),
        ),
      ],
    });
  });
  if (ranks.length === 1) return ranks[0].children;

  ranks.sort((a, b) => results[a.result].rank - results[b.result].rank);
  // A filter may have left nothing of a result.
  const filled = ranks.filter((rank) => rank.children.length);
  const hosts = [...groupBy(filled, (rank) => results[rank.result].host)];
  return hosts.map(([name, children], index) => {
    const cpus = new Set(children.flatMap((rank) => results[rank.result].cpus));
    const wanted = children.reduce((sum, rank) => sum + rank.capacity, 0);
    return lane({
      key: `host:${index}`,
      kind: "host",
      name,
      detail: counted(children.length, "result"),
      result: -1,
      threads: children.flatMap((rank) => rank.threads),
      slots: children.flatMap((rank) => rank.slots),
      capacity: Math.min(wanted, cpus.size || 1),
      open: hosts.length <= MOST_OPEN_RESULTS,
      children,
    });
  });
}

/** @param {Lane} each */
export const isCpus = ({ kind }) => kind === "cpu" || kind === "cpus";

export class Lanes {
  /** @param {Schedule} schedule */
  constructor(schedule) {
    this.schedule = schedule;
    const shown = shownThreads(schedule);
    /** By thread, its place among those that have lanes, so that neighbours get different colours. */
    this.places = new Int32Array(schedule.recording.threads.length);
    shown.forEach((id, place) => (this.places[id] = place));
    this.top = topLanes(schedule, shown);
    /** @type {Map<string, Lane>} */
    this.byKey = new Map();
    /** @param {Lane} each */
    const index = (each) => {
      this.byKey.set(each.key, each);
      each.children.forEach(index);
    };
    this.top.forEach(index);
    this.windows = remembered((/** @type {Lane} */ each) =>
      trackOfRanges(this.#results(each).flatMap((result) => result.windows)),
    );
  }

  /** @param {string[]} keys those that name no lane are left out */
  named(keys) {
    return keys.flatMap((key) => this.byKey.get(key) ?? []);
  }

  /** The lanes from top to bottom. @param {string[]} toggled keys of groups the user has flipped */
  visible(toggled) {
    /** @type {{lane: Lane, depth: number, open: boolean}[]} */
    const rows = [];
    /** @param {Lane} each @param {number} depth */
    const add = (each, depth) => {
      const open = each.open !== toggled.includes(each.key);
      rows.push({ lane: each, depth, open });
      if (open) for (const child of each.children) add(child, depth + 1);
    };
    for (const each of this.top) add(each, 0);
    return rows;
  }

  /** A CPU has only the states RUNNING and UNKNOWN. @param {Lane} each @param {number} state */
  tracks(each, state) {
    const { schedule } = this;
    if (!each.slots.length) return each.threads.map((id) => schedule.threadTrack(id, state));
    if (state === RUNNING) return each.slots.map(schedule.cpuBusy);
    return state === UNKNOWN ? each.slots.map(schedule.cpuUnknown) : [];
  }

  /** @param {Lane} each @param {number} event a sampled one, or -1 */
  samples(each, event) {
    if (event < 0) return [];
    const { ofCpu, ofThread } = this.schedule.samples(event);
    return each.slots.length ? each.slots.map(ofCpu) : each.threads.map(ofThread);
  }

  /** @param {Lane} each */
  #results(each) {
    const { results } = this.schedule.recording;
    return (each.result < 0 ? each.children : [each]).map(({ result }) => results[result]);
  }

  /** @param {Lane} each */
  hasSwitches(each) {
    return this.#results(each).some((result) => result.has_switches);
  }

  /** For how long in a range sampling was on. @param {Lane} each @param {Range} range */
  recorded(each, range) {
    return amountIn([this.windows(each)], ...range);
  }

  /**
   * Utilisation as `ebs timeline` gives it, or NaN if none of the range is known. For CPUs, 1 is
   * all of them always busy; for anything else it is one thread always running.
   * @param {Lane} each @param {Range} range
   */
  average(each, range) {
    const running = amountIn(this.tracks(each, RUNNING), ...range);
    const unknown = isCpus(each) ? amountIn(this.tracks(each, UNKNOWN), ...range) : 0;
    const known = this.recorded(each, range) * (isCpus(each) ? each.capacity : 1) - unknown;
    return known >= 1 ? running / known : NaN;
  }

  /** The stretches in which the lane lost records. @param {Lane} each */
  gaps(each) {
    const { cpus } = this.schedule;
    const gaps = this.#results(each).flatMap((result) => result.gaps);
    return each.kind === "cpu" ? gaps.filter((gap) => gap.cpu === cpus[each.slots[0]].cpu) : gaps;
  }
}
