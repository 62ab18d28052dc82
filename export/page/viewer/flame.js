// The flame graph: callers on top, and each function's callees under it by name.

/** @import {Palette} from "viewer/palette.js" */
/** @import {Profile} from "viewer/profile.js" */
/** @import {Store} from "viewer/state.js" */
import {
  definitions,
  element,
  fillFitted,
  freshCanvas,
  hideTooltip,
  part,
  showTooltip,
} from "viewer/dom.js";
import { amount, percent } from "viewer/format.js";
import { ROOT } from "viewer/recording.js";

const ROW = 19;
const NARROWEST_BOX = 0.7;
const NARROWEST_LABEL = 24;
const UNMATCHED_ALPHA = 0.4;

/** @typedef {{node: number, left: number, width: number}} Box */

/**
 * The boxes of each row. `focus` and its callers take the whole width.
 * @param {Profile} profile @param {number} focus @param {number} width
 */
function layOut({ stacks, total }, focus, width) {
  /** @type {Box[][]} */
  const rows = [];
  for (let node = focus; node >= ROOT; node = stacks.parent[node])
    rows.unshift([{ node, left: 0, width }]);
  const perWeight = width / total[focus];
  /** @param {number} node */
  const nameOf = (node) => stacks.functions[stacks.func[node]].name;
  for (;;) {
    /** @type {Box[]} */
    const row = [];
    for (const box of rows[rows.length - 1]) {
      const children = stacks.childrenOf(box.node).filter((node) => total[node] > 0);
      let { left } = box;
      for (const node of children.sort((a, b) => (nameOf(a) < nameOf(b) ? -1 : 1))) {
        const size = total[node] * perWeight;
        if (size >= NARROWEST_BOX) row.push({ node, left, width: size });
        left += size;
      }
    }
    if (!row.length) return rows;
    rows.push(row);
  }
}

export class Flame {
  /** @param {Store} store */
  constructor(store) {
    this.scroller = part("flame", HTMLElement);
    this.canvas = part("flame-canvas", HTMLCanvasElement);
    /** @type {Box[][]} */
    this.rows = [];
    /** @type {{profile: Profile, matches: Uint8Array | null, palette: Palette, focus: number} | undefined} */
    this.shown = undefined;
    this.scroller.addEventListener("scroll", () => this.#draw());
    this.canvas.addEventListener("pointermove", (event) => this.#hover(event));
    this.canvas.addEventListener("pointerleave", hideTooltip);
    this.canvas.addEventListener("click", (event) => {
      const node = this.#nodeAt(event);
      if (node !== undefined) store.update({ focus: node === ROOT ? [] : [String(node)] });
      hideTooltip();
    });
  }

  /** @param {Profile} profile @param {Uint8Array | null} matches @param {Palette} palette @param {number} wanted the node to zoom to */
  show(profile, matches, palette, wanted) {
    const focus = profile.total[wanted] > 0 ? wanted : ROOT;
    this.shown = { profile, matches, palette, focus };
    this.rows = layOut(profile, focus, this.scroller.clientWidth);
    part("flame-height", HTMLElement).style.height = `${this.rows.length * ROW}px`;
    this.#draw();
  }

  /** @param {MouseEvent} event */
  #nodeAt(event) {
    const row = this.rows[Math.floor((event.offsetY + this.scroller.scrollTop) / ROW)];
    return row?.find(({ left, width }) => event.offsetX >= left && event.offsetX < left + width)
      ?.node;
  }

  /** @param {MouseEvent} event */
  #hover(event) {
    const node = this.#nodeAt(event);
    this.canvas.style.cursor = node === undefined ? "" : "pointer";
    if (node === undefined || !this.shown) return hideTooltip();
    const { profile } = this.shown;
    const { name, module } = profile.stacks.functions[profile.stacks.func[node]];
    /** @param {number} weight */
    const share = (weight) =>
      `${amount(profile.event, weight)} (${percent(weight, profile.whole)})`;
    /** @type {[string, string][]} */
    const pairs = [
      ["Total", share(profile.total[node])],
      ["Self", share(profile.self[node])],
    ];
    if (module) pairs.push(["Module", module]);
    showTooltip(event, [element("section", {}, element("h3", {}, name), definitions(pairs))]);
  }

  #draw() {
    if (!this.shown) return;
    const { profile, matches, palette, focus } = this.shown;
    const { functions, func, moduleOf } = profile.stacks;
    const { clientWidth, clientHeight, scrollTop } = this.scroller;
    const context = freshCanvas(
      this.canvas,
      clientWidth,
      Math.min(clientHeight, this.rows.length * ROW),
    );
    const first = Math.floor(scrollTop / ROW);
    this.rows.slice(first, first + clientHeight / ROW + 2).forEach((row, i) => {
      const top = (first + i) * ROW - scrollTop;
      for (const { node, left, width } of row) {
        const { name, kind } = functions[func[node]];
        const matched = matches?.[func[node]] === 1;
        const own =
          kind === "user"
            ? palette.modules[moduleOf[func[node]] % palette.modules.length]
            : palette[kind];
        context.globalAlpha = matched || (!matches && node >= focus) ? 1 : UNMATCHED_ALPHA;
        context.fillStyle = (matched ? palette.match : own).css;
        context.fillRect(left, top, width > 3 ? width - 1 : width, ROW - 1);
        if (width < NARROWEST_LABEL) continue;
        context.globalAlpha = 1;
        context.fillStyle = (matched ? palette.matchText : palette.text).css;
        fillFitted(context, name, left + 4, top + ROW / 2, width - 7);
      }
    });
    context.globalAlpha = 1;
  }
}
