// The names beside the lanes, each with its utilisation. Only those on the screen exist.

/** @import {Row} from "viewer/arrangement.js" */
/** @import {Lane, Lanes} from "viewer/lanes.js" */
/** @import {Range} from "viewer/recording.js" */
/** @import {Store} from "viewer/state.js" */
import { LANE_HEIGHT } from "viewer/arrangement.js";
import { element, part } from "viewer/dom.js";
import { flip } from "viewer/state.js";

const INDENT = 12;
const THINNEST_NAMED = 9;

/** @param {Store} store @param {Lane} lane @param {boolean} adds or else it replaces the selected lanes */
export function chooseLane(store, { key, periods }, adds) {
  const { lanes } = store.state;
  if (!periods) store.update({ lanes: adds || lanes.join() === key ? flip(lanes, key) : [key] });
}

/** @param {Store} store @param {Lane} lane */
export function foldLane(store, { key, children }) {
  if (children.length) store.update({ toggled: flip(store.state.toggled, key) });
}

export class Labels {
  /** @param {Lanes} lanes @param {Store} store */
  constructor(lanes, store) {
    this.lanes = lanes;
    this.store = store;
    /** @type {Map<Lane, HTMLElement>} */
    this.shown = new Map();
  }

  /**
   * @param {Row[]} rows @param {(row: Row) => number} topOf
   * @param {Range} range over which each label gives the utilisation
   */
  place(rows, topOf, range) {
    const { state } = this.store;
    const before = [...this.shown.keys()];
    this.shown = new Map(rows.map(({ lane }) => [lane, this.shown.get(lane) ?? this.#make(lane)]));
    const tree = part("lanes", HTMLElement);
    tree.removeAttribute("aria-activedescendant");
    for (const row of rows) {
      const { lane, depth, height } = row;
      const label = /** @type {HTMLElement} */ (this.shown.get(lane));
      const top = `${topOf(row)}px`;
      Object.assign(label.style, {
        top,
        height: `${height}px`,
        paddingLeft: `${depth * INDENT}px`,
      });
      label.classList.toggle("pinned", row.pinned);
      label.classList.toggle("thin", height < LANE_HEIGHT);
      label.classList.toggle("nameless", height < THINNEST_NAMED);
      label.classList.toggle("marked", lane.key === state.lane);
      if (lane.key === state.lane) tree.setAttribute("aria-activedescendant", label.id);
      label.ariaLevel = String(depth + 1);
      label.ariaExpanded = lane.children.length ? String(row.open) : null;
      label.ariaSelected = String(state.lanes.includes(lane.key));
      label.children[1].children[2].textContent = this.#busy(lane, range);
    }
    if (before.length !== rows.length || rows.some(({ lane }, i) => lane !== before[i]))
      part("labels", HTMLElement).replaceChildren(...this.shown.values());
  }

  /** @param {Lane} lane @param {Range} range */
  #busy(lane, range) {
    if (lane.regions || lane.periods || !this.lanes.hasSwitches(lane)) return "";
    const share = 100 * this.lanes.average(lane, range);
    if (Number.isNaN(share)) return "";
    return share > 0 && share < 0.5 ? "<1%" : `${share.toFixed(0)}%`;
  }

  /** @param {Lane} lane */
  #make(lane) {
    const { store } = this;
    const fold = element("span", { class: lane.children.length ? "fold" : "fold leaf" });
    fold.addEventListener("click", () => foldLane(store, lane));
    const choose = element(
      "span",
      { class: "choose", title: `${lane.name} ${lane.detail}` },
      element("span", { class: "name" }, lane.name),
      element("span", { class: "detail" }, lane.detail),
      element("span", { class: "busy" }),
    );
    choose.addEventListener("click", (event) =>
      chooseLane(store, lane, event.ctrlKey || event.metaKey || event.shiftKey),
    );
    const kind = lane.children.length ? "lane group" : "lane";
    const attributes = { class: kind, id: `lane-${lane.key}`, role: "treeitem" };
    return element("div", { ...attributes, "data-key": lane.key }, fold, choose);
  }
}
