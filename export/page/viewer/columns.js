// The kinds of column that tables and trees share, and the order of their rows.

import { element } from "viewer/dom.js";
import { amount, count, percent } from "viewer/format.js";

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} key names it in a link
 * @property {string} title
 * @property {string} [group] a line above the title
 * @property {string} [hint]
 * @property {"name" | "text" | "number" | "share" | "picture"} kind a tree's folds are in the name
 * @property {number} [width] in pixels, if not the usual one of its kind
 * @property {(row: Row) => number | string} value what it is sorted by; NaN is an empty cell
 * @property {(row: Row) => Node | string} [content] if not the value
 */

/**
 * @template Row
 * @param {string} key @param {string} title @param {(row: Row) => string} value @param {number} [width]
 * @returns {Column<Row>}
 */
export const textColumn = (key, title, value, width) => ({
  key,
  title,
  kind: key === "name" ? "name" : "text",
  value,
  width,
});

/**
 * @template Row
 * @param {string} key @param {string} title @param {(row: Row) => number} value
 * @param {(value: number) => string} format
 * @returns {Column<Row>}
 */
export const numberColumn = (key, title, value, format = count) => ({
  key,
  title,
  kind: "number",
  value,
  content: (row) => (Number.isNaN(value(row)) ? "" : format(value(row))),
});

/**
 * @template Row
 * @param {string} key @param {string} title @param {{is_time: boolean}} event @param {(row: Row) => number} value
 * @returns {Column<Row>}
 */
export const amountColumn = (key, title, event, value) => ({
  key,
  title,
  kind: "number",
  value,
  content(row) {
    if (!value(row)) return value(row) === 0 ? "–" : "";
    const exact = `${count(value(row))}${event.is_time ? " ns" : ""}`;
    return element("span", { title: exact }, amount(event, value(row)));
  },
});

/**
 * @template Row
 * @param {string} key @param {string} title @param {(row: Row) => number} value @param {number} whole
 * @returns {Column<Row>}
 */
export const shareColumn = (key, title, value, whole) => ({
  key,
  title,
  kind: "share",
  value,
  content(row) {
    if (!value(row)) return "";
    const bar = element("span", { class: "bar" }, percent(value(row), whole));
    bar.style.setProperty("--share", percent(value(row), whole));
    return bar;
  },
});

/**
 * An amount of an event, and if `whole` is given its share beside it.
 * @template Row
 * @param {{name: string, is_time: boolean}} event
 * @param {string} title @param {(row: Row) => number} value @param {number} [whole]
 * @returns {Column<Row>[]}
 */
export function weightColumns(event, title, value, whole) {
  const key = `${title.toLowerCase()}:${event.name}`;
  const figure = amountColumn(key, title, event, value);
  return whole === undefined
    ? [figure]
    : [figure, shareColumn(`${key}%`, `${title} %`, value, whole)];
}

/** @template Row @param {(row: Row) => number} value in percent @returns {Column<Row>} */
export const errorColumn = (value) => ({
  ...numberColumn("error", "±", value, (error) => error.toFixed(1)),
  hint: "Half the 95% interval of Self %, from the number of samples",
  width: 48,
});

// CPU 2 comes before CPU 10.
const NAMES = new Intl.Collator("en", { numeric: true });

/** @param {number | string} a @param {number | string} b @param {number} direction */
function compare(a, b, direction) {
  if (typeof a === "string" || typeof b === "string")
    return direction * NAMES.compare(String(a), String(b));
  if (Number.isNaN(a) || Number.isNaN(b)) return Number(Number.isNaN(a)) - Number(Number.isNaN(b));
  return direction * (Number(a > b) - Number(a < b));
}

/**
 * Figures fall and names rise, unless `sort` starts with a minus sign.
 * @template Row
 * @param {Column<Row>[]} columns @param {string} sort @param {string} otherwise the key of a column, or ""
 */
export function ordering(columns, sort, otherwise) {
  const chosen = columns.find(({ key }) => key === sort.replace(/^-/, ""));
  const column = chosen ?? columns.find(({ key }) => key === otherwise);
  const reversed = Boolean(chosen) && sort.startsWith("-");
  const rising = (column?.kind === "name" || column?.kind === "text") !== reversed;
  /** @type {WeakMap<Row[], Row[]>} */
  const known = new WeakMap();
  /** @param {Row[]} rows */
  const sorted = (rows) => {
    if (!column) return rows;
    const result =
      known.get(rows) ??
      rows
        .map((row) => ({ row, value: column.value(row) }))
        .sort((a, b) => compare(a.value, b.value, rising ? 1 : -1))
        .map(({ row }) => row);
    known.set(rows, result);
    return result;
  };
  return { key: column?.key, isChosen: Boolean(chosen), reversed, rising, sorted };
}
