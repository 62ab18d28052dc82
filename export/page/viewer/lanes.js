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
 * @property {"host" | "rank" | "cpus" | "cpu" | "process" | "thread" | "regions" | "period"} kind
 * @property {string} name
 * @property {string} detail
 * @property {number} result or -1 if it has several
 * @property {number[]} threads
 * @property {number[]} slots its CPUs, if it is drawn from those rather than from its threads
 * @property {number} capacity how many threads run in it when it is drawn full
 * @property {Lane[]} children
 * @property {boolean} open at first
 * @property {Lane[]} regionLanes a thread's, which stay under it
 * @property {Lane} [parent]
 * @property {Track} [regions] those of one depth, in a lane of that kind
 * @property {Track} [periods] the sample-after values of the event that is its detail
 */

// Groups with more members than this start closed.
export const MOST_OPEN_CPUS = 16;
const MOST_OPEN_RESULTS = 8;
const MOST_NAMED_REGIONS = 20;
const ROOM_FOR_SKEW = 1.01;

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
  const lists = { threads: [], slots: [], children: [], regionLanes: [] };
  return { detail: "", capacity: 1, open: true, ...lists, ...fields };
}

/**
 * A lane for each depth of a thread's regions, or for a result's phases.
 * @param {Schedule} schedule @param {number} owner @param {Pick<Lane, "key" | "name" | "result" | "threads">} of
 */
function regionLanes({ recording }, owner, { key, name, result, threads }) {
  return recording.regions.tracks(owner).map((regions, depth) => {
    const names = new Set();
    for (const row of regions.rows)
      if (names.size < MOST_NAMED_REGIONS) names.add(recording.regions.nameOf(result, row));
    const detail = [...names].join(", ");
    const own = `regions:${key}:${depth}`;
    return lane({ key: own, kind: "regions", name, detail, result, threads, regions });
  });
}

/** A lane for each event whose sample-after value changed. @param {Schedule} schedule @param {number} result */
function periodLanes({ recording }, result) {
  return recording.results[result].events.flatMap(({ name }, id) => {
    const periods = recording.history.periods(result, name);
    const about = { name: "sample after", detail: name, result, periods };
    return periods.rows.length > 1
      ? [lane({ key: `period:${result}/${id}`, kind: "period", ...about })]
      : [];
  });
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
    const own = { key: `thread:${prefix}${label}`, result, threads: [id] };
    const regions = regionLanes(schedule, id, { ...own, name: "regions" });
    return lane({ ...own, kind: "thread", name, detail, regionLanes: regions });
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
    children,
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
        ...periodLanes(schedule, index),
        ...regionLanes(schedule, -1 - index, {
          key: `result:${index}`,
          name: "phases",
          result: index,
          threads: members,
        }),
        ...processes.map((process) => processLane(schedule, process, prefix)),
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

/** The lane and the groups that it is in, from the inside. @param {Lane | undefined} each @returns {Lane[]} */
export const lineage = (each) => (each ? [each, ...lineage(each.parent)] : []);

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
    /** @type {(Lane | undefined)[]} */
    this.byThread = [];
    /** @type {Lane[]} */
    this.bySlot = [];
    /** @param {Lane} each @param {Lane} [parent] */
    const index = (each, parent) => {
      each.parent = parent;
      this.byKey.set(each.key, each);
      if (each.kind === "thread") this.byThread[each.threads[0]] = each;
      if (each.kind === "cpu") this.bySlot[each.slots[0]] = each;
      for (const child of [...each.children, ...each.regionLanes]) index(child, each);
    };
    for (const each of this.top) index(each);
    this.windows = remembered((/** @type {Lane} */ each) =>
      trackOfRanges(this.#results(each).flatMap((result) => result.windows)),
    );
    // Containers may share a host's name and its CPUs' numbers without sharing the CPUs.
    for (const host of this.top.filter(({ kind }) => kind === "host"))
      if (this.average(host, schedule.recording.extent) > host.capacity * ROOM_FOR_SKEW)
        host.capacity = host.children.reduce((sum, rank) => sum + rank.capacity, 0);
  }

  /** @param {string[]} keys those that name no lane are left out */
  named(keys) {
    return keys.flatMap((key) => this.byKey.get(key) ?? []);
  }

  /**
   * The key of the lane for a row of a table, or "" if it has none.
   * @param {string} kind
   * @param {number} id a slot for "cpu", a thread for "thread" or "process", a result for "rank" or "host"
   */
  keyOf(kind, id) {
    const thread = this.byThread[id];
    const rank = this.byKey.get(`result:${id}`);
    /** @type {Record<string, Lane | undefined>} */
    const found = {
      cpu: this.bySlot[id],
      thread,
      process: thread?.parent?.kind === "process" ? thread.parent : thread,
      rank,
      host: rank?.parent,
    };
    return found[kind]?.key ?? "";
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

  /** When the first of its threads started and the last exited. @param {Lane} each @returns {Range} */
  life(each) {
    const own = each.threads.map((id) => this.schedule.recording.threads[id]);
    return [
      own.reduce((first, { start }) => Math.min(first, start ?? -Infinity), Infinity),
      own.reduce((last, { end }) => Math.max(last, end ?? Infinity), -Infinity),
    ];
  }

  /** The stretches in which the lane lost records. @param {Lane} each */
  gaps(each) {
    const gaps = this.#results(each).flatMap((result) => result.gaps);
    if (each.kind !== "cpu") return gaps;
    const { cpu } = this.schedule.cpus[each.slots[0]];
    return gaps.filter((gap) => gap.cpu === cpu || gap.cpu < 0);
  }

  /** The losses that touch a range. @param {Lane[]} chosen none for all @param {Range} range */
  lostIn(chosen, [from, to]) {
    const gaps = new Set((chosen.length ? chosen : this.top).flatMap((each) => this.gaps(each)));
    return [...gaps].filter((gap) => gap.start < to && gap.end >= from);
  }
}
