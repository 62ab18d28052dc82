// Draws a flame graph: the root on top, and each box's children under it by name.

/** @import {Palette} from "viewer/palette.js" */
/** @import {State} from "viewer/state.js" */
/** @import {Box, Graph} from "viewer/view.js" */
import { definitions, element, fillFitted, freshCanvas } from "viewer/dom.js";
import { hideTooltip, part, showTooltip } from "viewer/dom.js";
import { actOnKey, isPlainKey, showMenu } from "viewer/menu.js";
import { childrenOf, follow, startsWith } from "viewer/view.js";

const ROW = 18;
const NARROWEST_BOX = 0.7;
const NARROWEST_LABEL = 24;
const FADED_ALPHA = 0.4;
// The bar under a box that calls a match which is too narrow to see.
const BAR = { height: 4, narrowest: 3 };

/**
 * @typedef {object} Placed
 * @property {Box} box
 * @property {Placed | null} above
 * @property {number} depth
 * @property {number} left
 * @property {number} width
 * @property {boolean} [hidesMatch]
 */

/** The boxes of each row. @param {Box[]} spanning the first rows, which take the whole width @param {number} width */
function layOut(spanning, width) {
  /** @type {Placed[][]} */
  const rows = [];
  for (const [depth, box] of spanning.entries())
    rows.push([{ box, above: rows.at(-1)?.[0] ?? null, depth, left: 0, width }]);
  const perWeight = width / spanning[spanning.length - 1].total;
  for (;;) {
    /** @type {Placed[]} */
    const row = [];
    for (const above of rows[rows.length - 1]) {
      let { left } = above;
      for (const box of childrenOf(above.box).toSorted((a, b) => (a.name < b.name ? -1 : 1))) {
        const size = box.total * perWeight;
        if (size >= NARROWEST_BOX) row.push({ box, above, depth: rows.length, left, width: size });
        if (size < BAR.narrowest && above.width >= BAR.narrowest && (box.matches || box.leads))
          above.hidesMatch = true;
        left += size;
      }
    }
    if (!row.length) return rows;
    rows.push(row);
  }
}

/** The root is in no path. @param {Placed} placed */
function pathOf(placed) {
  const path = [];
  for (let at = placed; at.above; at = at.above) path.push(at.box.id);
  return path.reverse();
}

export class Flame {
  /** @param {(path: string[], changes?: Partial<State>) => void} mark */
  constructor(mark) {
    this.mark = mark;
    this.scroller = part("flame", HTMLElement);
    this.canvas = part("flame-canvas", HTMLCanvasElement);
    /** @type {Placed[][]} */
    this.rows = [];
    /** @type {{graph: Graph, palette: Palette, zoom: string[], searching: boolean} | undefined} */
    this.shown = undefined;
    this.keys = { layout: "", row: "" };
    /** @type {Placed | undefined} */
    this.marked = undefined;
    /** @type {MouseEvent | undefined} where the pointer rests */
    this.pointer = undefined;
    this.#listen();
  }

  #listen() {
    const { canvas, scroller } = this;
    scroller.addEventListener("scroll", () => this.#draw());
    scroller.addEventListener("keydown", (event) => this.#onKey(event));
    canvas.addEventListener("pointermove", (event) => this.#hover(event));
    canvas.addEventListener("pointerleave", () => this.leave());
    canvas.addEventListener("click", (event) => {
      // The first click of two may have scrolled another box under the pointer.
      if (event.detail === 2) return this.marked?.box.actions?.()[0]?.run();
      const placed = this.#placedAt(event);
      if (placed) this.mark(pathOf(placed), { zoom: pathOf(placed) });
    });
    canvas.addEventListener("contextmenu", (event) => {
      const placed = this.#placedAt(event);
      if (!placed?.box.actions) return;
      event.preventDefault();
      this.leave();
      this.mark(pathOf(placed));
      showMenu(placed.box, event.clientX, event.clientY);
    });
  }

  /** @param {Graph} graph @param {State} state @param {string[]} row the path to mark @param {Palette} palette */
  show(graph, state, row, palette) {
    const { clientWidth, clientHeight, scrollTop } = this.scroller;
    const before = this.keys;
    this.keys = {
      layout: JSON.stringify([state.zoom, clientWidth, clientHeight, palette.page.css]),
      row: JSON.stringify(row),
    };
    const isNew = graph !== this.shown?.graph || this.keys.layout !== before.layout;
    if (!isNew && this.keys.row === before.row) return;
    const roots = childrenOf(graph.root);
    const spanning = follow(roots, state.zoom);
    const zoom = spanning.map((box) => box.id);
    this.shown = { graph, palette, zoom, searching: Boolean(state.search.trim()) };
    if (isNew) this.rows = layOut([graph.root, ...spanning], clientWidth);
    part("flame-height", HTMLElement).style.height = `${this.rows.length * ROW}px`;

    const box = follow(roots, row)[row.length - 1];
    this.marked = this.rows[row.length]?.find((placed) => placed.box === box);
    const figures = box && graph.describe(box).map((pair) => pair.join(" "));
    part("flame-marked", HTMLElement).textContent = box ? [box.name, ...figures].join(", ") : "";
    const top = (this.marked?.depth ?? zoom.length) * ROW;
    this.scroller.scrollTop = Math.min(Math.max(scrollTop, top + 2 * ROW - clientHeight), top);
    this.#draw();
  }

  /** The zoom at which the box of a path can be read: the present one, or else the least. @param {string[]} path */
  zoomFor(path) {
    if (!this.shown) return [];
    const { graph, zoom } = this.shown;
    const boxes = [graph.root, ...follow(childrenOf(graph.root), path)];
    const most = (boxes[boxes.length - 1].total * this.scroller.clientWidth) / NARROWEST_LABEL;
    if (startsWith(path, zoom) && boxes[zoom.length]?.total <= most) return zoom;
    return path.slice(
      0,
      boxes.findIndex((box) => box.total <= most),
    );
  }

  leave() {
    if (this.pointer) hideTooltip();
    this.pointer = undefined;
  }

  /** @param {MouseEvent} pointer */
  #placedAt(pointer) {
    const { left, top } = this.canvas.getBoundingClientRect();
    const [x, y] = [pointer.clientX - left, pointer.clientY - top + this.scroller.scrollTop];
    return this.rows[Math.floor(y / ROW)]?.find((at) => x >= at.left && x < at.left + at.width);
  }

  /** @param {MouseEvent} pointer */
  #hover(pointer) {
    const placed = this.#placedAt(pointer);
    this.pointer = pointer;
    this.canvas.style.cursor = placed ? "pointer" : "";
    if (!placed || !this.shown) return hideTooltip();
    const { box, hidesMatch } = placed;
    const pairs = this.shown.graph.describe(box);
    if (hidesMatch) pairs.push(["Search", "a match below is too narrow to see"]);
    const hint = box.actions ? "Click zooms · right-click for more" : "Click zooms";
    showTooltip(pointer, [
      element("section", {}, element("h3", {}, box.name), definitions(pairs)),
      element("section", { class: "hint" }, hint),
    ]);
  }

  /** The box that an arrow key leads to. @param {string} key */
  #moveFor(key) {
    const from = this.marked ?? this.rows[0][0];
    const row = this.rows[from.depth];
    const below = (this.rows[from.depth + 1] ?? []).filter(({ above }) => above === from);
    const next = {
      ArrowUp: from.above,
      ArrowDown: below.sort((a, b) => b.width - a.width)[0],
      ArrowLeft: row[row.indexOf(from) - 1],
      ArrowRight: row[row.indexOf(from) + 1],
    }[key];
    return next ?? from;
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    if (!isPlainKey(event) || !this.shown) return;
    const { marked } = this;
    const path = marked ? pathOf(marked) : [];
    const { left, top } = this.canvas.getBoundingClientRect();
    const bottom = top + (path.length + 1) * ROW - this.scroller.scrollTop;
    if (event.key.startsWith("Arrow")) this.mark(pathOf(this.#moveFor(event.key)));
    else if (event.key === "Enter" || event.key === " ") this.mark(path, { zoom: path });
    else if (event.key === "Backspace") this.mark(path, { zoom: this.shown.zoom.slice(0, -1) });
    else if (event.key === "Home") this.mark([], { zoom: [] });
    else if (!marked || !actOnKey(event, marked.box, left + marked.left, bottom)) return;
    this.leave();
    event.preventDefault();
  }

  #draw() {
    if (!this.shown) return;
    const { graph, palette, zoom, searching } = this.shown;
    const { clientWidth, clientHeight, scrollTop } = this.scroller;
    const height = Math.min(clientHeight, this.rows.length * ROW);
    const context = freshCanvas(this.canvas, clientWidth, height);
    const first = Math.floor(scrollTop / ROW);
    for (const placed of this.rows.slice(first, first + clientHeight / ROW + 2).flat()) {
      const { box, depth, left, width } = placed;
      const top = depth * ROW - scrollTop;
      const shown = width > 3 ? width - 1 : width;
      context.globalAlpha = box.matches || (!searching && depth >= zoom.length) ? 1 : FADED_ALPHA;
      context.fillStyle = box.matches ? palette.match.css : graph.colour(box, palette);
      context.fillRect(left, top, shown, ROW - 1);
      context.globalAlpha = 1;
      context.fillStyle = palette.match.css;
      if (placed.hidesMatch) context.fillRect(left, top + ROW - 1 - BAR.height, shown, BAR.height);
      context.fillStyle = (box.matches ? palette.matchText : palette.text).css;
      if (width >= NARROWEST_LABEL)
        fillFitted(context, box.name, left + 4, top + ROW / 2, width - 7);
    }
    if (this.marked) {
      const { depth, left, width } = this.marked;
      Object.assign(context, { strokeStyle: palette.text.css, lineWidth: 2 });
      context.strokeRect(left, depth * ROW - scrollTop - 0.5, Math.max(width - 1, 1), ROW);
    }
    // Another box may be under the pointer now.
    if (this.pointer) this.#hover(this.pointer);
  }
}
