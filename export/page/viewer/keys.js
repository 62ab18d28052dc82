// The ways to group weights into a table's rows, as `ebs report --by` has them.

/** @import {Scope} from "viewer/actions.js" */
/** @import {Group} from "viewer/groups.js" */
/** @import {Weights} from "viewer/recording.js" */
/** @import {Action} from "viewer/view.js" */
import { resultName } from "viewer/recording.js";
import { REASONS } from "viewer/weights.js";

/** @typedef {(node: number, thread: number, cpu: number, state: number, row: number) => number} RowFinder */

/**
 * Each row is a number below `names.length`.
 * @typedef {object} Key
 * @property {[string, string?]} titles
 * @property {string[]} names
 * @property {string[]} [details]
 * @property {(string | undefined)[]} [commands] shown in place of the names that processes share
 * @property {(event: number) => {rowOf: RowFinder, table?: Weights} | undefined} source none for an event that the key says nothing of
 * @property {(row: number) => Action[]} [actions]
 */

/** @param {string} by */
const titleOf = (by) => by[0].toUpperCase() + by.slice(1).replace("-", " ");

/** @param {Scope} scope @param {number} result */
function within({ selection }, result) {
  const { results } = selection.recording;
  return results.length > 1 ? ` in ${resultName(results[result])}` : "";
}

/** @param {Scope} scope @returns {Key} */
function cpuKey(scope) {
  const { lanes } = scope.selection;
  const { cpus } = lanes.schedule;
  const names = [
    ...cpus.map(({ cpu, result }) => `CPU ${cpu}${within(scope, result)}`),
    "[other or unknown]",
  ];
  /** @type {RowFinder} */
  const rowOf = (_node, thread, cpu) =>
    (lanes.schedule.slotOf(thread, cpu) + names.length) % names.length;
  return {
    titles: ["CPU"],
    names,
    source: () => ({ rowOf }),
    actions: (slot) =>
      slot < cpus.length ? scope.actions.ofLane(scope.actions.laneOf("cpu", slot)) : [],
  };
}

/** @returns {Key} */
function reasonKey() {
  const rows = REASONS.map((name) => REASONS.indexOf(name));
  /** @type {RowFinder} */
  const rowOf = (_node, _thread, _cpu, state) => rows[state];
  return { titles: ["Reason"], names: REASONS, source: () => ({ rowOf }) };
}

/**
 * Command lines without the words that all processes of their name have, so that what differs shows.
 * @param {string[]} names @param {(string | undefined)[]} commands
 */
function differences(names, commands) {
  const words = commands.map((command) => command?.split(" ").slice(1));
  /** @type {Map<string, Set<string>>} */
  const shared = new Map();
  words.forEach((own, row) => {
    const known = shared.get(names[row]);
    if (own) shared.set(names[row], new Set(own.filter((word) => known?.has(word) ?? true)));
  });
  return words.map((own, row) => {
    const kept = own?.map((word) => (shared.get(names[row])?.has(word) ? "…" : word));
    return (
      kept &&
      [names[row], ...kept.filter((word, i) => word !== "…" || kept[i - 1] !== "…")].join(" ")
    );
  });
}

/** A key that depends on the thread or the result alone. @param {Scope} scope @param {string} by @returns {Key} */
function threadKey(scope, by) {
  const { recording } = scope.selection;
  /** @type {Map<string, number>} */
  const rows = new Map();
  const [names, details, commands] = /** @type {string[][]} */ ([[], [], []]);
  const [rowOfThread, firstThreads] = /** @type {number[][]} */ ([[], []]);
  recording.results.forEach(({ labels, threads }, result) => {
    for (const thread of threads.keys()) {
      const [name, id, command] = labels[by][thread] ?? labels[by][0];
      // An ID means something only in its own result.
      const detail = id ? `${id}${within(scope, result)}` : "";
      const label = JSON.stringify([name, detail, id && result]);
      if (!rows.has(label)) {
        rows.set(label, names.push(name) - 1);
        details.push(detail);
        commands.push(command);
        firstThreads.push(rowOfThread.length);
      }
      rowOfThread.push(rows.get(label) ?? 0);
    }
  });
  /** @param {number} thread */
  const laneOf = (thread) =>
    by === "thread" || by === "process"
      ? scope.actions.laneOf(by, thread)
      : scope.actions.laneOf(by === "host" ? "host" : "rank", recording.threads[thread].result);
  const hasLanes = ["thread", "process", "host", "rank", "file"].includes(by);
  return {
    titles: [titleOf(by), "ID"],
    names,
    commands: differences(names, commands),
    details: details.some(Boolean) ? details : undefined,
    source: () => ({ rowOf: (_node, thread) => rowOfThread[thread] }),
    actions: hasLanes ? (row) => scope.actions.ofLane(laneOf(firstThreads[row])) : undefined,
  };
}

/** @param {Group} group @returns {Key} */
export function labelKey({ key, labels, is_summed, tables }) {
  const details = labels.map((cells) => cells.slice(1).join(" "));
  return {
    titles: [titleOf(key), key === "waker" ? "Thread" : "Known from"],
    names: labels.map(([name]) => name),
    details: details.some(Boolean) ? details : undefined,
    source(event) {
      const table = tables[event];
      /** @type {RowFinder} */
      const rowOf = (_node, _thread, _cpu, _state, row) => table.label[row];
      return is_summed[event] === null ? undefined : { rowOf, table };
    },
  };
}

/** For any of the page's own keys but function and module. @param {Scope} scope @param {string} by */
export function ownKey(scope, by) {
  if (by === "cpu") return cpuKey(scope);
  return by === "reason" ? reasonKey() : threadKey(scope, by);
}
