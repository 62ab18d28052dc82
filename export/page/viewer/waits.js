// What threads wait for: the rows of `ebs waits`, each with the threads that wait there.

/** @import {Scope} from "viewer/actions.js" */
/** @import {Column} from "viewer/columns.js" */
/** @import {Group} from "viewer/groups.js" */
/** @import {Range} from "viewer/recording.js" */
/** @import {Action, Item, View} from "viewer/view.js" */
import { amountColumn, numberColumn, textColumn, weightColumns } from "viewer/columns.js";
import { duration } from "viewer/format.js";
import { readJson } from "viewer/parts.js";
import { threadName } from "viewer/recording.js";

const MOST_STUCK_SHOWN = 5;

/**
 * @typedef {object} Place
 * @property {number} id its label in the group
 * @property {string} function
 * @property {string} module
 * @property {string} kind
 * @property {string} object
 * @property {string} waker
 * @property {string} callers
 * @property {string} holder
 * @property {number} longest in the whole page
 * @property {boolean} idle
 */

/** @typedef {{rows: Place[], stuck: {thread: string, object: string, holder: string}[], deadlocks: string[]}} Waits */
/** `row` is that of the longest in the group's table. @typedef {{total: number, count: number, longest: number, row: number}} Tally */
/** @typedef {Item & Tally & {name: string, place?: Place}} Row */

/** For each place, by thread. @param {Scope} scope @param {Group} group */
function tallyWaits({ selection, event }, group) {
  const table = group.tables[event];
  /** @type {Map<number, Tally>[]} */
  const places = [];
  selection.scan(
    event,
    (weight, count, _node, thread, _cpu, _state, row = 0) => {
      const threads = (places[table.label[row]] ??= new Map());
      const tally = threads.get(thread) ?? { total: 0, count: 0, longest: 0, row };
      threads.set(thread, tally);
      tally.total += weight;
      tally.count += count > 1 ? (count * weight) / table.weight[row] : count;
      if (weight > tally.longest) Object.assign(tally, { longest: weight, row });
    },
    table,
  );
  return places;
}

/** @param {Tally} a @param {Tally} b @returns {Tally} */
const join = (a, b) => ({
  ...(a.longest < b.longest ? b : a),
  total: a.total + b.total,
  count: a.count + b.count,
});

/** @param {Scope} scope @param {Group} group @param {Tally} tally @returns {Action} */
function toLongest({ event, actions }, group, { row }) {
  const { time, length, thread } = group.tables[event];
  const isSummed = group.is_summed[event];
  /** @type {Range} */
  const view = [time[row] - length[row] / 2, time[row] + length[row] * 1.5];
  const run = () => {
    if (!isSummed) actions.host.go({ view });
    actions.host.showLane(actions.laneOf("thread", thread[row]));
  };
  return {
    label: isSummed ? "Show a lane that waits here" : "Show the longest wait",
    key: "l",
    run,
  };
}

/** @param {Waits} waits */
function describeHang({ stuck, deadlocks }) {
  const lines = stuck
    .slice(0, MOST_STUCK_SHOWN)
    .map(
      ({ thread, object, holder }) => `${thread} for ${object}${holder && `, held by ${holder}`}`,
    );
  if (stuck.length > lines.length) lines.push(`and ${stuck.length - lines.length} more`);
  return [
    ...deadlocks,
    ...(lines.length ? [`Waiting for a lock throughout: ${lines.join("; ")}`] : []),
  ];
}

/** @param {Scope} scope of off-cpu @param {Group} group @returns {View} */
export function waitsView(scope, group) {
  const { selection, event, search, actions, state } = scope;
  const { recording, stacks } = selection;
  const [waits] = /** @type {Waits[]} */ (readJson("waits"));
  const tallies = tallyWaits(scope, group);
  const isSummed = group.is_summed[event];
  const isWhole = !state.range && !state.lanes.length && !state.reason;

  /** @param {Map<number, Tally>} threads @returns {Row[]} */
  const threadRows = (threads) =>
    Array.from(threads, ([thread, tally]) => {
      const name = threadName(recording.threads[thread]);
      const ofLane = () => actions.ofLane(actions.laneOf("thread", thread)).slice(1);
      const longest = isSummed ? NaN : tally.longest;
      return {
        id: name,
        name,
        ...tally,
        longest,
        actions: () => [toLongest(scope, group, tally), ...ofLane()],
      };
    }).sort((a, b) => b.total - a.total);

  const roots = waits.rows
    .filter(({ id }) => tallies[id])
    .map((place) => {
      const threads = tallies[place.id];
      const tally = [...threads.values()].reduce(join);
      const func = stacks.functions.find(place.function, place.module);
      const link = func === undefined ? undefined : stacks.functions.linkTo(func);
      const ofFunction = () =>
        func === undefined
          ? []
          : actions.ofFunction(func, "off-cpu").filter(({ key }) => key !== "l");
      return {
        id: [link ?? place.function, place.kind, place.object].filter(Boolean).join(" "),
        function: link,
        name: place.function,
        place,
        ...tally,
        longest: !isSummed ? tally.longest : isWhole ? place.longest : NaN,
        matches: search?.(
          place.function,
          place.module,
          place.kind,
          place.object,
          place.waker,
          place.callers,
        ),
        children: () => threadRows(threads),
        actions: () => [toLongest(scope, group, tally), ...ofFunction()],
      };
    });
  roots.sort((a, b) => Number(a.place.idle) - Number(b.place.idle) || b.total - a.total);

  const [busy, idle] = [false, true].map((wanted) =>
    roots.reduce((sum, row) => sum + (row.place.idle === wanted ? row.total : 0), 0),
  );
  const offCpu = recording.events[event];
  /** @type {Column<Row>[]} */
  const columns = [
    ...weightColumns(offCpu, "Total", (/** @type {Row} */ row) => row.total, busy + idle),
    numberColumn("count", "Count", (row) => row.count),
    amountColumn("longest", "Longest", offCpu, (row) => row.longest),
    textColumn(
      "kind",
      "Kind",
      ({ place }) => (place ? `${place.idle ? "idle " : ""}${place.kind}` : ""),
      108,
    ),
    { ...textColumn("name", "Waits in", (row) => row.name), width: 200 },
    textColumn("object", "Object", ({ place }) =>
      place?.holder ? `${place.object}, held by ${place.holder}` : (place?.object ?? ""),
    ),
    textColumn("waker", "Ended by", ({ place }) => place?.waker ?? ""),
    textColumn("callers", "Callers", ({ place }) => place?.callers ?? "", 260),
  ];
  const rest = idle
    ? `, and ${duration(idle)} more in idle threads, which do little else and are listed last`
    : "";
  return {
    sheet: { roots, columns, sort: "" },
    find: (link) =>
      roots
        .filter((row) => row.function === link)
        .slice(0, 1)
        .map((row) => row.id),
    doubts: describeHang(waits),
    notes: [
      `${duration(busy)} off the CPU${rest}`,
      ...(isWhole ? [] : ["the waker, the callers and “idle” are those of the whole page"]),
    ],
  };
}
