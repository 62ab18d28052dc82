// Tells the user which parts of a link cannot be followed, and drops them.

/** @import {State, Store} from "viewer/state.js" */
/** @import {Item, Tab, View} from "viewer/view.js" */
import { button, element, part } from "viewer/dom.js";
import { ALL_BELOW } from "viewer/outline.js";
import { follow } from "viewer/view.js";

/** What is missing, or "" for an older form of link, and the change that mends it. @typedef {[string, Partial<State>]} Flaw */

/** @param {string} text */
export const quoted = (text) => `“${text}”`;

/** @param {State} state @param {Tab} tab @param {View} view @param {Item[]} roots @returns {Flaw[]} */
export function flawsInView(state, tab, { choices = {}, sheet, graph }, roots) {
  /** @type {Flaw[]} */
  const flaws = [];
  if (state.tab && state.tab !== tab.name)
    return [[`tab ${quoted(state.tab)}`, { tab: "", sort: "", row: [], open: [], closed: [] }]];
  for (const [name, chosen] of Object.entries(choices)) {
    const wanted = String(state[/** @type {keyof State} */ (name)]);
    const noun = name === "by" ? "key" : name;
    if (wanted && chosen && wanted !== chosen.value)
      flaws.push([`${noun} ${quoted(wanted)}`, { [name]: "" }]);
  }
  if (!sheet && !graph) return flaws;
  const sort = state.sort.replace(/^-/, "");
  if (sort && sheet && !sheet.columns.some(({ key }) => key === sort))
    flaws.push([`column ${quoted(sort)}`, { sort: "" }]);
  /** @param {string[]} path @param {(found: string[]) => Partial<State>} keeping */
  const check = (path, keeping) => {
    const found = path.slice(0, follow(roots, path).length);
    const [missing, above] = [path[found.length], found.at(-1)];
    if (missing === undefined || missing === ALL_BELOW) return;
    const place = above === undefined ? "" : ` under ${quoted(above)}`;
    flaws.push([`${graph ? "box" : "row"} ${quoted(missing)}${place}`, keeping(found)]);
  };
  check(state.row, (row) => ({ row }));
  if (graph) check(state.zoom, (zoom) => ({ zoom }));
  else for (const path of state.open) check(path, () => ({}));
  return flaws;
}

export class LinkNotice {
  /** @param {Store} store */
  constructor(store) {
    this.store = store;
    this.banner = part("link-notice", HTMLElement);
    /** @type {Set<string>} */
    this.missing = new Set();
  }

  clear() {
    this.missing.clear();
    this.banner.replaceChildren();
  }

  /** @param {Flaw[]} flaws @param {boolean} silent */
  add(flaws, silent = false) {
    for (const [text, changes] of flaws) {
      if (text && !silent) this.missing.add(text);
      this.store.correct(changes);
    }
    if (!this.missing.size) return;
    const list = [...this.missing].map((text) => `no ${text}`).join(", ");
    this.banner.replaceChildren(
      element("span", {}, `Part of this link cannot be followed. This page has ${list}.`),
      button("Dismiss", () => this.clear()),
    );
  }
}
