// The tabs of the page of `ebs diff`, whose data export/page/html_comparison.c writes.

/** @import {Column} from "viewer/columns.js" */
/** @import {Palette} from "viewer/palette.js" */
/** @import {Func} from "viewer/recording.js" */
/** @import {State} from "viewer/state.js" */
/** @import {Box, Tab, View} from "viewer/view.js" */
import { amountColumn, numberColumn, textColumn } from "viewer/columns.js";
import { element } from "viewer/dom.js";
import { amount, count, duration, quotient } from "viewer/format.js";
import { Functions } from "viewer/functions.js";
import { searchFor } from "viewer/search.js";
import { groupRows } from "viewer/track.js";
import { choice, obstacle } from "viewer/view.js";

// A smaller change than this, of the whole, is never in full colour.
const FULL_COLOUR_SHARE = 0.1;

/** @typedef {{function: string, module: string, before: number | null, after: number | null, p: number | null, significant: boolean}} Change */
/** @typedef {[parent: number, func: number, before: number, after: number, changed: boolean]} Node */

/**
 * An event, or a metric, which has a unit.
 * @typedef {object} Compared
 * @property {string} name
 * @property {boolean} is_time
 * @property {boolean} [by_total]
 * @property {string} [unit]
 * @property {Change[]} rows the whole first
 * @property {{functions: Func[], nodes: Node[]} | null} [tree]
 */

/** @typedef {{title: string, runs: number[], elapsed: number[], notices: string[], events: Compared[]}} Comparison */

/** @param {number} before @param {number} after */
const changePercent = (before, after) =>
  before ? (100 * (after - before)) / Math.abs(before) : after > 0 ? Infinity : NaN;

/** @param {number} change */
const signed = (change) =>
  change === Infinity ? "new" : `${change < 0 ? "−" : "+"}${Math.abs(change).toFixed(1)}%`;

/** @param {Compared} event @param {number} value */
const figure = (event, value) =>
  event.unit === undefined
    ? amount(event, value)
    : `${quotient(value)}${event.unit === "%" ? "%" : ""}`;

/** @param {Compared} event @param {State} state @param {(changes: Partial<State>) => void} go @returns {View} */
function changesView(event, state, go) {
  const list = event.rows.map(
    (row) => /** @type {Func} */ ({ name: row.function, module: row.module, kind: "user" }),
  );
  const functions = new Functions(list);
  const search = searchFor(state.search, list);
  const roots = event.rows.map((row, index) => {
    const id = functions.linkTo(index);
    const run = () =>
      go({ tab: "flame", function: id, search: row.function, part: row.after ? "" : "before" });
    const actions =
      event.tree && index ? () => [{ label: "Show in the flame graph", run }] : undefined;
    const [before, after] = [row.before ?? NaN, row.after ?? NaN];
    return {
      ...row,
      id,
      function: id,
      name: row.function,
      before,
      after,
      matches: search?.(row.function, row.module),
      actions,
    };
  });
  /** @typedef {(typeof roots)[number]} Row */
  /** @param {"before" | "after"} side @param {string} title @returns {Column<Row>} */
  const sideColumn = (side, title) =>
    event.unit === undefined
      ? amountColumn(side, title, event, (row) => row[side])
      : numberColumn(
          side,
          title,
          (row) => row[side],
          (value) => figure(event, value),
        );
  /** Only a change that is beyond noise has a colour. @param {Column<Row>} column @returns {Column<Row>} */
  const coloured = (column) => ({
    ...column,
    content(row) {
      const look = !row.significant ? "noise" : row.after > row.before ? "more" : "less";
      return element("span", { class: `change-${look}` }, column.content?.(row) ?? "");
    },
  });
  /** @param {number} value */
  const difference = (value) =>
    `${value < 0 ? "−" : value ? "+" : ""}${figure(event, Math.abs(value))}`;
  /** @type {Column<Row>[]} */
  const columns = [
    sideColumn("before", "Before"),
    sideColumn("after", "After"),
    coloured(numberColumn("difference", "Difference", (row) => row.after - row.before, difference)),
    coloured(
      numberColumn("change", "Change", (row) => changePercent(row.before, row.after), signed),
    ),
    textColumn("significant", "Significant", (row) => (row.significant ? "yes" : ""), 96),
    numberColumn(
      "p",
      "p",
      (row) => row.p ?? NaN,
      (p) => (p < 0.001 ? "< 0.001" : p.toFixed(3)),
    ),
    textColumn("name", "Function", (row) => row.name),
    textColumn("module", "Module", (row) => row.module),
  ];
  return {
    sheet: { roots, columns, sort: "" },
    find: (link) => (link ? [link] : []),
    notes: event.by_total ? [`A function's ${event.name} is its total, with what it calls`] : [],
  };
}

/** @param {Compared} event @param {State} state @returns {View} */
function flameView(event, state) {
  if (!event.tree)
    return obstacle(`${event.name} has no stacks to draw.`, ["Show its table", { tab: "" }]);
  const { nodes, functions: list } = event.tree;
  const part = choice(state.part, [
    ["after", "Widths after"],
    ["before", "Widths before"],
  ]);
  const side = part.value === "after" ? 3 : 2;
  if (!nodes[0][side]) {
    const other = part.value === "after" ? "before" : "after";
    const text = `There is no ${event.name} ${part.value}.`;
    return { ...obstacle(text, [`Show the widths ${other}`, { part: other }]), choices: { part } };
  }
  const functions = new Functions(list);
  const matches = functions.matching(searchFor(state.search, list));
  const below = groupRows(
    Int32Array.from(nodes, ([parent]) => parent),
    nodes.length,
  );
  const leads = new Uint8Array(nodes.length);
  for (let id = nodes.length - 1; matches && id > 0; id--)
    if (nodes[id][side]) leads[nodes[id][0]] |= leads[id] | matches[nodes[id][1]];

  /** @param {number} id @returns {Box & {node: Node}} */
  const boxOf = (id) => {
    const node = nodes[id];
    const link = functions.linkTo(node[1]);
    const children = () =>
      Array.from(
        below(id).filter((child) => nodes[child][side] > 0),
        boxOf,
      );
    const isMatch = id > 0 && matches?.[node[1]] === 1;
    return {
      id: link,
      function: link,
      name: list[node[1]].name,
      total: node[side],
      node,
      matches: isMatch,
      leads: leads[id] === 1,
      children,
    };
  };
  /** @param {Node} node */
  const changeOf = ([, , before, after, changed]) => (changed ? after - before : 0);
  const least = FULL_COLOUR_SHARE * Math.max(nodes[0][2], nodes[0][3]);
  const largest = nodes.reduce((most, node) => Math.max(most, Math.abs(changeOf(node))), least);
  /** @param {{node: Node}} box @param {Palette} palette */
  const colour = ({ node }, palette) => {
    const depth = 0.2 + (0.6 * Math.abs(changeOf(node))) / largest;
    if (!changeOf(node)) return palette.marker.css;
    return `rgb(${changeOf(node) > 0 ? "244 88 74" : "79 146 244"} / ${depth})`;
  };
  /** @param {{node: Node}} box @returns {[string, string][]} */
  const describe = ({ node: [, func, before, after, changed] }) => [
    ["Before", amount(event, before)],
    ["After", amount(event, after)],
    [
      "Change",
      `${signed(changePercent(before, after))}${changed ? "" : ", within sampling error"}`,
    ],
    ["Module", list[func].module || "none"],
  ];
  /** @param {string} link */
  const find = (link) => {
    const wanted = link ? functions.named(link) : [];
    const calls = nodes.filter((node) => wanted.includes(node[1]) && node[side]);
    const path = [];
    for (
      let node = calls.sort((a, b) => b[side] - a[side])[0];
      node?.[0] >= 0;
      node = nodes[node[0]]
    )
      path.push(functions.linkTo(node[1]));
    return path.reverse();
  };
  const notes = ["Red grew and blue shrank, with what they call; grey is within sampling error"];
  return { graph: { root: boxOf(0), colour, describe }, choices: { part }, find, notes };
}

/** @param {Comparison} comparison */
export const comparisonFacts = ({ runs, elapsed }) => [
  `${count(runs[0])} ${runs[0] === 1 ? "run" : "runs"} before, ${count(runs[1])} after`,
  `elapsed ${duration(elapsed[0])} before, ${duration(elapsed[1])} after`,
];

/** @param {Comparison} comparison @param {(changes: Partial<State>) => void} go @returns {Tab[]} */
export function comparisonTabs({ events, runs }, go) {
  const isRepeated = runs[0] + runs[1] > 2;
  const noise = isRepeated
    ? "figures are means, and significance allows for run-to-run noise"
    : "one run a side cannot show run-to-run noise; --before and --after take several";
  /** @param {(event: Compared, state: State) => View} make */
  const ofEvent = (make) => (/** @type {State} */ state) => {
    const chosen = choice(
      state.event,
      events.map(({ name }) => name),
    );
    const event = events.find(({ name }) => name === chosen.value) ?? events[0];
    const view = make(event, state);
    const changed = event.rows.filter((row) => row.significant).length;
    const text = `${count(changed)} of ${count(event.rows.length)} rows changed by more than ${isRepeated ? "noise" : "sampling error"}`;
    return {
      ...view,
      choices: { event: chosen, ...view.choices },
      total: { text, value: changed },
      notes: [...(view.notes ?? []), noise],
    };
  };
  return [
    {
      name: "table",
      title: "Table",
      view: ofEvent((event, state) => changesView(event, state, go)),
    },
    { name: "flame", title: "Flame graph", view: ofEvent(flameView) },
  ];
}
