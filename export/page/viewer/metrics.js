// The columns of metrics, and the view that has them all.

/** @import {Scope} from "viewer/actions.js" */
/** @import {Column} from "viewer/columns.js" */
/** @import {Metric} from "viewer/estimates.js" */
/** @import {Row, Rows} from "viewer/rows.js" */
/** @import {View} from "viewer/view.js" */
import { shareColumn, textColumn } from "viewer/columns.js";
import { element } from "viewer/dom.js";
import { FEWEST_SAMPLES, estimateMetric } from "viewer/estimates.js";
import { SECOND, quotient } from "viewer/format.js";
import { Sums } from "viewer/sums.js";
import { remembered } from "viewer/track.js";
import { choice } from "viewer/view.js";

// The metrics of top-down's first level, and what a bar has room to call them.
const TOP_DOWN = [
  ["retiring", "retiring"],
  ["frontend_bound", "frontend"],
  ["bad_speculation", "bad spec."],
  ["backend_bound", "backend"],
  ["smt_contention", "SMT"],
];
const NARROWEST_NAMED_PCT = 28;
const LETTER_WIDTH = 8;

/** @typedef {"self" | "total"} Part */

/** What a metric comes to in any row. @param {Scope} scope @param {Rows} rows @param {Metric} metric @param {Part} part */
function estimator({ selection }, rows, metric, part) {
  const { events, results } = selection.recording;
  const operands = metric.operands.map((name) => {
    if (name === null) {
      const elapsed = { value: selection.elapsed() / SECOND, variance: 0, samples: Infinity };
      return () => elapsed;
    }
    const event = events.findIndex((each) => each.name === name);
    const whole = rows.whole(event);
    const recorded = results.flatMap((result) =>
      result.events.filter((each) => each.name === name),
    );
    const neverCounted = !whole.counts && recorded.some((each) => each.running_pct <= 0);
    const period = recorded.reduce((most, each) => Math.max(most, each.sample_after), 0);
    // A count of samples varies as Poisson's does. One sample more keeps a count of none uncertain.
    const typical = whole.self ? whole.squares / whole.self : period;
    return (/** @type {Row} */ { sums, index }) => {
      const own = sums(event);
      const value = neverCounted ? NaN : own[part][index];
      return part === "self"
        ? { value, variance: own.squares[index] + typical ** 2, samples: own.counts[index] }
        : { value, variance: (value + typical) * typical, samples: own.totalCounts[index] };
    };
  });
  return remembered((/** @type {Row} */ row) =>
    estimateMetric(
      metric,
      operands.map((operand) => operand(row)),
    ),
  );
}

/** Those whose events the rows all have. @param {Scope} scope @param {Rows} rows */
export function metricsOf({ selection }, rows) {
  const { metrics, events } = selection.recording;
  const names = [null, ...rows.events.map((event) => events[event].name)];
  return metrics.filter(({ operands }) => operands.every((name) => names.includes(name)));
}

/** @param {Scope} scope @param {Rows} rows @param {Metric} metric @param {Part} part @returns {Column<Row>} */
export function metricColumn(scope, rows, metric, part) {
  const { name, unit, parent, description, formula } = metric;
  const estimate = estimator(scope, rows, metric, part);
  /** @param {Row} row */
  const content = (row) => {
    const { value, error } = estimate(row);
    if (Number.isNaN(value)) return "–";
    const margin =
      error >= 9.95 ? error.toFixed(0) : unit === "%" ? error.toFixed(1) : error.toPrecision(2);
    const figure = unit === "%" ? `${value.toFixed(1)}%` : quotient(value);
    return element(
      "span",
      {},
      figure,
      element("small", { "data-error": String(error) }, ` ±${margin}`),
    );
  };
  return {
    key: `${part}:${name}`,
    title: name,
    group: parent ? `in ${parent}` : unit === "%" ? "" : unit,
    hint: [name, description, formula].filter(Boolean).join("\n"),
    kind: "number",
    width: Math.max(unit === "%" ? 104 : 132, name.length * LETTER_WIDTH + 24),
    value: (row) => estimate(row).value,
    content,
  };
}

/** Top-down's first level as one bar; a hybrid CPU has one for each kind of core. @param {Column<Row>[]} columns @returns {Column<Row>[]} */
function topDownColumns(columns) {
  const kinds = new Set(columns.map(({ title }) => /^(\w+\/)?/.exec(title)?.[0] ?? ""));
  return [...kinds].flatMap((kind) => {
    const parts = TOP_DOWN.map(([name]) =>
      columns.find(({ title }) => title === (kind ? `${kind}${name}/` : name)),
    );
    if (parts.filter(Boolean).length < 2) return [];
    /** @param {Row} row */
    const content = (row) => {
      const pieces = parts.flatMap((column, index) => {
        const share = Number(column?.value(row));
        if (!column || !(share > 0)) return [];
        const piece = element(
          "span",
          { title: `${column.title} ${share.toFixed(1)}%` },
          share >= NARROWEST_NAMED_PCT ? TOP_DOWN[index][1] : "",
        );
        Object.assign(piece.style, { width: `${share}%`, background: `var(--slots-${index})` });
        return [piece];
      });
      return element("span", { class: "pieces" }, ...pieces);
    };
    /** @param {Row} row */
    const value = (row) => 100 - Number(parts[0]?.value(row));
    const hint = "Where the core's slots went. Sorts by the share that did no useful work.";
    return [
      {
        key: `top-down:${kind}`,
        title: `Top-down ${kind}`.trim(),
        hint,
        kind: "picture",
        value,
        content,
      },
    ];
  });
}

/** The whole selection as a row. @param {Rows} rows @returns {Row} */
function wholeRow(rows) {
  const sums = remembered((/** @type {number} */ event) => {
    const one = new Sums(1, false);
    const { self, counts, squares } = rows.whole(event);
    [one.self[0], one.counts[0], one.squares[0]] = [self, counts, squares];
    return one;
  });
  return { id: "[all]", name: "[all]", detail: "", index: 0, sums };
}

/** @param {Scope} scope @param {Rows} rows @param {boolean} hasTotals @returns {View} */
export function metricsView(scope, rows, hasTotals) {
  const { event, state, selection } = scope;
  const chosen = choice(state.part, [
    ["self", "Self"],
    ["total", "With callees"],
  ]);
  const part = hasTotals && chosen.value === "total" ? "total" : "self";
  const figures = metricsOf(scope, rows).map((metric) => metricColumn(scope, rows, metric, part));
  const title = part === "self" ? "Self %" : "Total %";
  const share = shareColumn(
    "share",
    title,
    (/** @type {Row} */ row) => row.sums(event)[part][row.index],
    rows.whole(event).self,
  );
  const columns = [
    textColumn("name", rows.titles[0], (/** @type {Row} */ row) => row.name, 220),
    { ...share, group: selection.recording.events[event].name },
    ...topDownColumns(figures),
    ...figures,
  ];
  return {
    sheet: { roots: [wholeRow(rows), ...rows.roots], columns, sort: "share" },
    choices: hasTotals ? { part: chosen } : {},
    notes: [`± is half the 95% interval; a metric needs ${FEWEST_SAMPLES} samples`],
  };
}
