// The flat table: a row for each function, module, thread and so on, with events and ratios side by side.

/** @import {Column, Grid} from "viewer/grid.js" */
/** @import {Profile} from "viewer/profile.js" */
/** @import {Recording} from "viewer/recording.js" */
/** @import {Schedule} from "viewer/schedule.js" */
/** @import {Filter} from "viewer/weights.js" */
import { element } from "viewer/dom.js";
import { count, quotient } from "viewer/format.js";
import { gridRow, ordering, weightColumns } from "viewer/grid.js";
import { STATE_NAMES, resultName } from "viewer/recording.js";
import { scanWeights } from "viewer/weights.js";

/** @typedef {{schedule: Schedule, filter: Filter, profile: (event: number) => Profile}} Source */
/** @typedef {{self: Float64Array, total?: Float64Array, counts: Float64Array, totalCounts?: Float64Array, whole: number}} Sums */

// As EBS_FEWEST_RATIO_SAMPLES, so that a ratio is empty where `ebs report` leaves it so.
const FEWEST_RATIO_SAMPLES = 20;

/**
 * A way to group weights. Each row is a number below `names.length`.
 * @typedef {object} Key
 * @property {[string, string?]} titles
 * @property {string[]} names
 * @property {string[]} [details]
 * @property {(event: number) => Sums} sums
 */

/** @param {string} by */
export const needsStacks = (by) => by === "function" || by === "module";

/** @param {Source} source @param {"function" | "module"} by @param {number} shown an event @returns {Key} */
function stackKey({ profile }, by, shown) {
  const { functions, modules } = profile(shown).stacks;
  /** @param {number} event */
  const sums = (event) => ({ ...profile(event).flat(by), whole: profile(event).whole });
  if (by === "module")
    return { titles: ["Module"], names: modules.map((name) => name || "[no module]"), sums };
  const [names, details] = [
    functions.map(({ name }) => name),
    functions.map(({ module }) => module),
  ];
  return { titles: ["Function", "Module"], names, details, sums };
}

/** @param {Source} source @param {string} by @returns {Key} */
function groupKey({ schedule, filter }, by) {
  const { results } = schedule.recording;
  /**
   * @param {Omit<Key, "sums">} key
   * @param {(thread: number, cpu: number, state: number) => number} rowOf
   * @returns {Key}
   */
  const keyed = (key, rowOf) => ({
    ...key,
    sums(event) {
      const [self, counts] = [0, 0].map(() => new Float64Array(key.names.length));
      scanWeights(schedule, event, filter, (weight, samples, _node, thread, cpu, state) => {
        const row = rowOf(thread, cpu, state);
        self[row] += weight;
        counts[row] += samples;
      });
      return { self, counts, whole: self.reduce((a, b) => a + b, 0) };
    },
  });
  /** @param {number} result */
  const within = (result) => (results.length > 1 ? ` in ${resultName(results[result])}` : "");
  if (by === "cpu") {
    const names = [
      ...schedule.cpus.map(({ cpu, result }) => `CPU ${cpu}${within(result)}`),
      "[other or unknown]",
    ];
    return keyed(
      { titles: ["CPU"], names },
      (thread, cpu) => (schedule.slotOf(thread, cpu) + names.length) % names.length,
    );
  }
  if (by === "reason")
    return keyed({ titles: ["Reason"], names: STATE_NAMES }, (_thread, _cpu, state) => state);

  /** @type {Map<string, number>} */
  const rows = new Map();
  const [names, details, rowOfThread] = /** @type {[string[], string[], number[]]} */ ([
    [],
    [],
    [],
  ]);
  results.forEach(({ labels, threads: own }, result) => {
    for (const thread of own.keys()) {
      const [name, id] = labels[by][thread] ?? labels[by][0];
      // An ID means something only in its own result.
      const detail = id ? `${id}${within(result)}` : "";
      const label = JSON.stringify([name, detail, id && result]);
      if (!rows.has(label)) {
        rows.set(label, names.push(name) - 1);
        details.push(detail);
      }
      rowOfThread.push(rows.get(label) ?? 0);
    }
  });
  const title = by[0].toUpperCase() + by.slice(1);
  return keyed(
    { titles: [title, "ID"], names, details: details.some(Boolean) ? details : undefined },
    (thread) => rowOfThread[thread],
  );
}

/** @param {string} key @param {string} title @param {"name" | "text"} kind @param {string[]} texts @returns {Column<number>} */
function textColumn(key, title, kind, texts) {
  // Padded, so that CPU 2 sorts before CPU 10.
  const value = (/** @type {number} */ row) =>
    /^(CPU|rank) /.test(texts[row])
      ? texts[row].replace(/\d+/, (digits) => digits.padStart(8))
      : texts[row];
  return {
    key,
    title,
    kind,
    value,
    content: (row) => [element("span", { title: texts[row] }, texts[row])],
  };
}

/** @param {Recording} recording @param {Map<string, Sums>} sums by event @returns {Column<number>[]} */
function ratioColumns({ metrics }, sums) {
  return metrics
    .filter((metric) => metric.is_ratio)
    .flatMap(({ name, operands: [of, per] }) =>
      /** @type {const} */ (["self", "total"]).flatMap((part) => {
        const [above, below] = [sums.get(of)?.[part], sums.get(per)?.[part]];
        if (!above || !below) return [];
        const samples = [of, per].map(
          (event) => sums.get(event)?.[part === "self" ? "counts" : "totalCounts"],
        );
        const known = (/** @type {number} */ row) =>
          samples.every((counts) => counts && counts[row] >= FEWEST_RATIO_SAMPLES);
        const value = (/** @type {number} */ row) => (known(row) ? above[row] / below[row] : NaN);
        const content = (/** @type {number} */ row) => [known(row) ? quotient(value(row)) : "–"];
        const title = part === "self" ? "Self" : "Total";
        return [{ key: `${part}:${name}`, title, group: name, kind: "number", value, content }];
      }),
    );
}

/**
 * Every sampled event is shown, and one that is made from switches when it is the chosen one.
 * @param {Grid} grid @param {Source} source
 * @param {{by: string, event: number, search: string, sort: string}} choices
 */
export function showTable(grid, source, { by, event: chosen, search, sort }) {
  const { recording } = source.schedule;
  const key = needsStacks(by) ? stackKey(source, by, chosen) : groupKey(source, by);
  const shown = [
    chosen,
    ...[...recording.events.keys()].filter(
      (id) => id !== chosen && recording.events[id].is_sampled,
    ),
  ];
  const sums = new Map(shown.map((id) => [recording.events[id].name, key.sums(id)]));

  const columns = [textColumn("name", key.titles[0], "name", key.names)];
  if (key.details) columns.push(textColumn("module", key.titles[1] ?? "", "text", key.details));
  [...sums.values()].forEach(({ self, total, counts, whole }, i) => {
    const event = recording.events[shown[i]];
    const share = i === 0 ? whole : undefined;
    columns.push(...weightColumns(event, "Self", (/** @type {number} */ row) => self[row], share));
    if (total)
      columns.push(
        ...weightColumns(event, "Total", (/** @type {number} */ row) => total[row], share),
      );
    if (i === 0 && event.is_sampled)
      columns.push({
        key: "samples",
        title: "Samples",
        kind: "number",
        value: (row) => counts[row],
        content: (row) => [count(counts[row])],
      });
  });
  columns.push(...ratioColumns(recording, sums));

  const wanted = search.trim().toLowerCase();
  const weights = [...sums.values()].map(({ self, total }) => total ?? self);
  const rows = [...key.names.keys()].filter(
    (row) =>
      weights.some((weight) => weight[row] > 0) &&
      [key.names, key.details].some((texts) => texts?.[row].toLowerCase().includes(wanted)),
  );
  const order = ordering(columns, sort, `self:${recording.events[chosen].name}`);
  rows.sort(order.compare);
  grid.setColumns(columns, order);
  grid.setRows({ length: rows.length, row: (index) => gridRow(columns, rows[index]) });
}
