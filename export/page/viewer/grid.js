// A sortable table of any length, of which only the rows on the screen exist.

import { button, element, part } from "viewer/dom.js";
import { amount, count, percent } from "viewer/format.js";

const ROW = 23;
const SPARE_ROWS = 10;

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} key names it in the URL
 * @property {string} title
 * @property {string} [group] a line above the title
 * @property {"name" | "text" | "number" | "share"} kind
 * @property {(row: Row) => number | string} value what it is sorted by; NaN is an empty cell
 * @property {(row: Row) => (Node | string)[]} content
 */

/**
 * An amount of an event, and if `whole` is given its share beside it.
 * @template Row
 * @param {{name: string, is_time: boolean}} event
 * @param {string} title
 * @param {(row: Row) => number} value
 * @param {number} [whole]
 * @returns {Column<Row>[]}
 */
export function weightColumns(event, title, value, whole) {
  const key = `${title.toLowerCase()}:${event.name}`;
  /** @param {Row} row */
  const exact = (row) => {
    const attributes = { title: `${count(value(row))}${event.is_time ? " ns" : ""}` };
    return [element("span", attributes, value(row) ? amount(event, value(row)) : "–")];
  };
  /** @type {Column<Row>} */
  const figure = { key, title, group: event.name, kind: "number", value, content: exact };
  if (whole === undefined) return [figure];
  /** @param {Row} row */
  const bar = (row) => {
    const share = element("span", { class: "bar" }, value(row) ? percent(value(row), whole) : "–");
    share.style.setProperty("--share", percent(value(row), whole));
    return [share];
  };
  return [figure, { key: `${key}%`, title: `${title} %`, kind: "share", value, content: bar }];
}

/**
 * Figures fall and names rise, unless `sort` starts with a minus sign.
 * @template Row
 * @param {Column<Row>[]} columns @param {string} sort @param {string} otherwise the key of a column
 */
export function ordering(columns, sort, otherwise) {
  const chosen = columns.find(({ key }) => key === sort.replace(/^-/, ""));
  const column = chosen ?? columns.find(({ key }) => key === otherwise) ?? columns[0];
  const reversed = Boolean(chosen) && sort.startsWith("-");
  const rising = (column.kind === "name" || column.kind === "text") !== reversed;
  /** @param {Row} a @param {Row} b */
  const compare = (a, b) => {
    const [x, y] = [column.value(a), column.value(b)];
    if (Number.isNaN(x) || Number.isNaN(y))
      return Number(Number.isNaN(x)) - Number(Number.isNaN(y));
    return (Number(x > y) - Number(x < y)) * (rising ? 1 : -1);
  };
  return { key: column.key, reversed, rising, compare };
}

/**
 * @typedef {object} Listing
 * @property {number} length
 * @property {number} [indent] the most that a name is moved in, in pixels
 * @property {(index: number) => HTMLElement} row
 * @property {(index: number, key: string) => number | undefined} [press] handles a key or "Click" on a row, and gives the row to go to
 */

/** @template Row @param {Column<Row>[]} columns @param {Row} row */
export function gridRow(columns, row) {
  const cells = columns.map((column) => {
    const attributes = { role: "gridcell", class: column.kind, "data-column": column.key };
    return element(
      "div",
      { ...attributes, "data-value": String(column.value(row)) },
      ...column.content(row),
    );
  });
  return element("div", { role: "row" }, ...cells);
}

export class Grid {
  /** @param {(sort: string) => void} sortBy */
  constructor(sortBy) {
    this.sortBy = sortBy;
    this.scroller = part("grid", HTMLElement);
    this.body = part("grid-body", HTMLElement);
    /** @type {Listing} */
    this.listing = { length: 0, row: () => element("div") };
    this.current = -1;
    this.scroller.addEventListener("scroll", () => this.#draw());
    this.scroller.addEventListener("keydown", (event) => this.#onKey(event));
    this.body.addEventListener("click", (event) => {
      // A drag over a name is for copying it.
      if (getSelection()?.toString()) return;
      this.current = Math.floor((event.clientY - this.body.getBoundingClientRect().top) / ROW);
      if (this.current < this.listing.length) this.listing.press?.(this.current, "Click");
      this.#draw();
    });
  }

  /**
   * @template Row
   * @param {Column<Row>[]} columns @param {{key: string, reversed: boolean, rising: boolean}} order
   */
  setColumns(columns, order) {
    const heads = columns.map(({ key, title, group, kind }) => {
      const sorted = key === order.key;
      const sorter = button("", () => this.sortBy(sorted && !order.reversed ? `-${key}` : key));
      sorter.append(
        element("small", { title: group ?? "" }, group ?? ""),
        element("span", {}, title),
      );
      const head = element(
        "div",
        { role: "columnheader", class: kind, "data-column": key },
        sorter,
      );
      if (sorted) head.ariaSort = order.rising ? "ascending" : "descending";
      return head;
    });
    part("grid-head", HTMLElement).replaceChildren(...heads);
    this.current = -1;
    this.scroller.scrollTop = 0;
  }

  /** @param {Listing} listing */
  setRows(listing) {
    this.listing = listing;
    this.body.style.height = `${listing.length * ROW}px`;
    this.scroller.style.setProperty("--indent", `${listing.indent ?? 0}px`);
    this.scroller.ariaRowCount = String(listing.length + 1);
    this.#draw();
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    if (event.target !== this.scroller || !this.listing.length) return;
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    const wanted = step
      ? this.current + step
      : this.listing.press?.(Math.max(this.current, 0), event.key);
    if (wanted === undefined) return;
    event.preventDefault();
    this.current = Math.min(Math.max(wanted, 0), this.listing.length - 1);
    const room = this.scroller.clientHeight - part("grid-head", HTMLElement).offsetHeight - ROW;
    const top = this.current * ROW;
    this.scroller.scrollTop = Math.min(Math.max(this.scroller.scrollTop, top - room), top);
    this.#draw();
  }

  #draw() {
    const { scrollTop } = this.scroller;
    const first = Math.max(0, Math.floor(scrollTop / ROW) - SPARE_ROWS);
    // As many as fill the window, so that a taller panel needs no more.
    const end = Math.min(this.listing.length, Math.ceil((scrollTop + innerHeight) / ROW));
    const rows = [];
    for (let index = first; index < end; index++) {
      const row = this.listing.row(index);
      Object.assign(row.style, { top: `${index * ROW}px`, height: `${ROW}px` });
      row.ariaRowIndex = String(index + 2);
      row.ariaSelected = String(index === this.current);
      rows.push(row);
    }
    this.body.replaceChildren(...rows);
  }
}
