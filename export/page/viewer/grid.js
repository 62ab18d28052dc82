// Draws a table or tree of any length, of which only the rows on the screen exist.

/** @import {Column} from "viewer/columns.js" */
/** @import {Line} from "viewer/outline.js" */
/** @import {State} from "viewer/state.js" */
/** @import {Sheet} from "viewer/view.js" */
import { ordering } from "viewer/columns.js";
import { button, element, part } from "viewer/dom.js";
import { actOnKey, isPlainKey, showMenu } from "viewer/menu.js";
import { ALL_BELOW, closing, layOut, opening, pathOf } from "viewer/outline.js";

const ROW = 20;
const SPARE_ROWS = 10;
const INDENT = 11;
const NAME_ROOM = 240; // that scrolling keeps in sight of the marked row's name

/** @param {Column<any>} column @param {string} role @param {(Node | string)[]} children */
function cell({ kind, key, width }, role, ...children) {
  const made = element("div", { role, class: kind, "data-column": key }, ...children);
  if (width) made.style.setProperty("--width", `${width}px`);
  return made;
}

export class Grid {
  /**
   * @param {(changes: Partial<State>) => void} go
   * @param {(path: string[], changes?: Partial<State>) => void} mark
   */
  constructor(go, mark) {
    this.go = go;
    this.mark = mark;
    this.scroller = part("grid", HTMLElement);
    this.head = part("grid-head", HTMLElement);
    this.body = part("grid-body", HTMLElement);
    /** @type {Sheet} */
    this.sheet = { roots: [], columns: [], sort: "" };
    this.order = ordering(this.sheet.columns, "", "");
    this.outline = { lines: /** @type {Line[]} */ ([]), marked: -1, forced: false };
    this.folds = { open: /** @type {string[][]} */ ([]), closed: /** @type {string[][]} */ ([]) };
    this.shown = { sort: "", row: "", folds: "", height: 0 };
    this.isTree = false;
    this.scroller.addEventListener("scroll", () => this.#draw());
    this.scroller.addEventListener("keydown", (event) => this.#onKey(event));
    this.body.addEventListener("click", (event) => this.#onClick(event));
    this.body.addEventListener("contextmenu", (event) => {
      const line = this.#lineAt(event);
      if (!line?.item.actions || getSelection()?.toString()) return;
      event.preventDefault();
      this.mark(pathOf(line));
      showMenu(line.item, event.clientX, event.clientY);
    });
    // A double click acts on the row, so it should not select a word as well.
    this.body.addEventListener("mousedown", (event) => event.detail > 1 && event.preventDefault());
  }

  /** @param {Sheet} sheet @param {State} state @param {string[]} row the path to mark */
  show(sheet, { sort, search, open, closed }, row) {
    const before = this.shown;
    const isNew = sheet !== this.sheet || sort !== before.sort;
    const height = this.scroller.clientHeight;
    this.shown = { sort, height, row: JSON.stringify(row), folds: JSON.stringify([open, closed]) };
    if (!isNew && JSON.stringify(this.shown) === JSON.stringify(before)) return;
    this.sheet = sheet;
    this.folds = { open, closed };
    if (isNew) {
      this.order = ordering(sheet.columns, sort, sheet.sort);
      this.isTree = sheet.roots.some((item) => item.children);
      this.#drawHead();
    }
    const prunes = Boolean(search.trim()) && !sheet.keepsAll;
    const { sorted } = this.order;
    this.outline = layOut(sheet.roots, { sorted, prunes, folds: this.folds, row });
    const { lines } = this.outline;
    const deepest = lines.reduce((most, { depth }) => Math.max(most, depth), 0);
    this.body.style.height = `${lines.length * ROW}px`;
    this.scroller.style.setProperty("--indent", `${deepest * INDENT}px`);
    this.scroller.ariaRowCount = String(lines.length + 1);
    this.scroller.classList.toggle("code", Boolean(sheet.isCode));
    if (isNew) this.scroller.scrollTo(0, 0);
    // Whoever sorts wants to see the first rows.
    const resorted = sort !== before.sort && before.row === this.shown.row;
    if (!resorted && (isNew || this.shown.row !== before.row)) this.#scrollToMark();
    this.#draw();
  }

  #room() {
    return this.scroller.clientHeight - this.head.offsetHeight - ROW;
  }

  /** The next row is scrolled to by the least; one that is far off comes to the middle. */
  #scrollToMark() {
    const { marked, lines } = this.outline;
    if (marked < 0) return;
    const { scroller } = this;
    const [top, room] = [marked * ROW, this.#room()];
    const nearest = Math.min(Math.max(scroller.scrollTop, top - room), top);
    scroller.scrollTop =
      Math.abs(nearest - scroller.scrollTop) > 2 * ROW ? top - room / 2 : nearest;
    const name = this.head.querySelector(".name");
    if (!(name instanceof HTMLElement) || !name.previousSibling) return;
    const left = name.offsetLeft + lines[marked].depth * INDENT;
    const least = left + NAME_ROOM - scroller.clientWidth;
    scroller.scrollLeft = Math.min(Math.max(scroller.scrollLeft, least), left);
  }

  #drawHead() {
    const { order } = this;
    const focused = [...this.head.children].findIndex((head) => head.matches(":focus-within"));
    const heads = this.sheet.columns.map((column) => {
      const { key, title, group, hint } = column;
      const sorted = key === order.key;
      // A third click gives rows that have an order of their own that order back.
      const next = !sorted ? key : !order.reversed ? `-${key}` : this.sheet.sort ? key : "";
      const sorter = button("", () => this.go({ sort: next }), { title: hint ?? group ?? title });
      sorter.append(group ? element("small", {}, group) : "", element("span", {}, title));
      const head = cell(column, "columnheader", sorter);
      if (sorted) head.ariaSort = order.rising ? "ascending" : "descending";
      return head;
    });
    this.head.replaceChildren(...heads);
    heads[focused]?.querySelector("button")?.focus();
  }

  /** @param {MouseEvent} event */
  #lineAt(event) {
    const index = Math.floor((event.clientY - this.body.getBoundingClientRect().top) / ROW);
    return index < 0 ? undefined : this.outline.lines.at(index);
  }

  /** The folds, with the rows kept open that are so only for the marked row. */
  keptFolds() {
    const { forced, lines, marked } = this.outline;
    return forced && marked >= 0 ? opening(this.folds, pathOf(lines[marked].above)) : this.folds;
  }

  /** @param {Line} line */
  #toggle(line) {
    const path = pathOf(line);
    this.mark(path, (line.open ? closing : opening)(this.keptFolds(), path));
  }

  /** @param {MouseEvent} event */
  #onClick(event) {
    const line = this.#lineAt(event);
    // A drag over a name is for copying it.
    if (!line || getSelection()?.toString()) return;
    const target = /** @type {HTMLElement} */ (event.target);
    const { item } = line;
    const action = event.detail === 2 ? item.actions?.()[0] : undefined;
    if (item.children && (target.matches(".fold") || (event.detail === 2 && !action)))
      return this.#toggle(line);
    this.mark(pathOf(line));
    if (target.matches(".more")) showMenu(item, event.clientX, event.clientY);
    else action?.run();
  }

  /** The line that a key moves to, if it does. @param {string} key */
  #moveFor(key) {
    const { lines, marked } = this.outline;
    const page = Math.max(1, Math.floor(this.#room() / ROW));
    const all = lines.length;
    const step = { ArrowDown: 1, ArrowUp: -1, PageDown: page, PageUp: -page, End: all, Home: -all }[
      key
    ];
    if (step) return lines[Math.min(Math.max(marked + step, 0), all - 1)];
    if (marked < 0) return key.startsWith("Arrow") ? lines[0] : undefined;
    const line = lines[marked];
    if (key === "ArrowRight" && (line.open || !line.item.children))
      return lines[marked + 1]?.above === line ? lines[marked + 1] : line;
    return key === "ArrowLeft" && !line.open ? (line.above ?? line) : undefined;
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    if (event.target !== this.scroller || !isPlainKey(event)) return;
    const { lines, marked } = this.outline;
    const [line, next] = [lines[marked], this.#moveFor(event.key)];
    const { left, top } = this.body.getBoundingClientRect();
    if (next) this.mark(pathOf(next));
    else if (!line) return;
    else if (line.item.children && event.key === ALL_BELOW)
      this.mark(pathOf(line), opening(this.keptFolds(), [...pathOf(line), ALL_BELOW]));
    else if (!actOnKey(event, line.item, left + NAME_ROOM, top + (marked + 1) * ROW)) {
      if (!line.item.children || !["ArrowLeft", "ArrowRight", " ", "Enter"].includes(event.key))
        return;
      this.#toggle(line);
    }
    event.preventDefault();
  }

  /** @param {Line} line @param {Column<any>} column */
  #drawCell({ item, depth }, column) {
    const value = column.value(item);
    const isName = column.kind === "name";
    const tag = isName && item.matches ? "mark" : "span";
    const content = column.content?.(item) ?? element(tag, { title: String(value) }, String(value));
    const made = cell(column, "gridcell", content);
    made.dataset.value = String(value);
    if (isName && this.isTree) {
      const fold = element("span", { class: item.children ? "fold" : "fold leaf" });
      fold.style.marginLeft = `${depth * INDENT}px`;
      made.prepend(fold);
    }
    if (isName && item.actions) made.append(element("span", { class: "more", title: "Menu (M)" }));
    return made;
  }

  #draw() {
    const { lines, marked } = this.outline;
    const { scrollTop, clientHeight } = this.scroller;
    const first = Math.max(0, Math.floor(scrollTop / ROW) - SPARE_ROWS);
    const end = Math.ceil((scrollTop + clientHeight) / ROW) + SPARE_ROWS;
    const rows = lines.slice(first, end).map((line, i) => {
      const index = first + i;
      const cells = this.sheet.columns.map((column) => this.#drawCell(line, column));
      const row = element("div", { role: "row", id: `row-${index}` }, ...cells);
      Object.assign(row.style, { top: `${index * ROW}px`, height: `${ROW}px` });
      row.ariaRowIndex = String(index + 2);
      row.ariaSelected = String(index === marked);
      row.ariaLevel = String(line.depth + 1);
      if (line.item.children) row.ariaExpanded = String(line.open);
      return row;
    });
    this.body.replaceChildren(...rows);
    this.scroller.setAttribute("aria-activedescendant", marked < 0 ? "" : `row-${marked}`);
  }
}
