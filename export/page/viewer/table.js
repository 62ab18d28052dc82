// The table: events and their ratios side by side, by any key.

/** @import {Scope} from "viewer/actions.js" */
/** @import {Column} from "viewer/columns.js" */
/** @import {Row, Rows} from "viewer/rows.js" */
/** @import {View} from "viewer/view.js" */
import { errorColumn, numberColumn, textColumn, weightColumns } from "viewer/columns.js";
import { shareError } from "viewer/estimates.js";
import { metricColumn, metricsOf } from "viewer/metrics.js";

/** @param {Scope} scope @param {Rows} rows @param {number} id an event @param {("self" | "total")[]} parts @returns {Column<Row>[]} */
function eventColumns({ selection, event: chosen }, rows, id, parts) {
  const event = selection.recording.events[id];
  const whole = rows.whole(id);
  const columns = parts.flatMap((part) => {
    /** @param {Row} row A function under another row has no total of its own. */
    const value = (row) =>
      part === "total" && row.sums(id).total === row.sums(id).self
        ? NaN
        : row.sums(id)[part][row.index];
    const own = weightColumns(
      event,
      part === "self" ? "Self" : "Total",
      value,
      id === chosen ? whole.self : undefined,
    );
    if (id === chosen && part === "self" && whole.squares)
      own.push(errorColumn((row) => shareError(row.sums(id).at(row.index), whole)));
    return own;
  });
  if (id === chosen && event.is_sampled)
    columns.push(numberColumn("samples", "Samples", (row) => row.sums(id).counts[row.index]));
  if (rows.events.length > 1)
    for (const column of columns) if (column.key.endsWith(event.name)) column.group = event.name;
  return columns;
}

/** @param {Scope} scope @param {Rows} rows @param {boolean} hasTotals @returns {View} */
export function tableView(scope, rows, hasTotals) {
  const { events } = scope.selection.recording;
  const chosen = events[scope.event];
  /** @type {("self" | "total")[]} */
  const parts = hasTotals ? ["self", "total"] : ["self"];
  const metrics = metricsOf(scope, rows);
  // As in a report, the many events that only feed longer formulas are left out.
  /** @param {number} id */
  const isShown = (id) =>
    id === scope.event ||
    !metrics.some(({ is_ratio, operands }) => !is_ratio && operands.includes(events[id].name));

  const [title, detail] = rows.titles;
  /** @type {Column<Row>[]} */
  const columns = [textColumn("name", title, (row) => row.name)];
  if (detail) columns.push(textColumn("module", detail, (row) => row.detail));
  const hasMatched = rows.roots.some((row) => row.matched);
  if (hasMatched) {
    const matched = weightColumns(
      chosen,
      "Matched",
      (/** @type {Row} */ row) => row.matched ?? NaN,
      rows.whole(scope.event).self,
    );
    columns.push(
      ...matched.map((column) => ({
        ...column,
        width: 104,
        hint: "In the stacks that have a matching function",
      })),
    );
  }
  columns.push(
    ...rows.events.filter(isShown).flatMap((id) => eventColumns(scope, rows, id, parts)),
  );
  for (const metric of metrics.filter(({ is_ratio }) => is_ratio))
    for (const part of parts)
      columns.push({
        ...metricColumn(scope, rows, metric, part),
        title: part === "self" ? "Self" : "Total",
        group: metric.name,
      });
  return {
    sheet: {
      roots: rows.roots,
      columns,
      sort: `${hasMatched ? "matched" : "self"}:${chosen.name}`,
    },
  };
}
