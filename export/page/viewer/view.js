// What a tab gives the panel to show. A tab only describes; panel.js, grid.js and flame.js draw.

/** @import {Column} from "viewer/columns.js" */
/** @import {Palette} from "viewer/palette.js" */
/** @import {State} from "viewer/state.js" */

/**
 * A row of a table or tree, or a box of a flame graph.
 * @typedef {object} Item
 * @property {string} id names it in a link, among its siblings
 * @property {string} [function] the function that it stands for, as a link names it
 * @property {boolean} [matches] the search
 * @property {boolean} [leads] to a match below it
 * @property {boolean} [opens] at first
 * @property {() => Item[]} [children]
 * @property {() => Action[]} [actions] the first is that of Enter and a double click
 */

/** @typedef {{label: string, key?: string, run: () => void}} Action */

/**
 * @typedef {object} Sheet
 * @property {Item[]} roots
 * @property {Column<any>[]} columns
 * @property {string} sort the key of a column, or "" for the rows' own order
 * @property {boolean} [keepsAll] rows that a search does not lead to stay
 * @property {boolean} [isCode]
 */

/** @typedef {Item & {name: string, total: number, children?: () => Box[]}} Box */

/**
 * @typedef {object} Graph
 * @property {Box} root
 * @property {(box: any, palette: Palette) => string} colour
 * @property {(box: any) => [string, string][]} describe
 */

/** A change that the user is offered, with its label. @typedef {[string, Partial<State>]} Offer */

/** Why there is nothing to show, and the ways out. @typedef {{text: string, ways: Offer[]}} Obstacle */

/** @typedef {{value: string, options: [value: string, label: string][]}} Choice */

/**
 * It has one of the first four.
 * @typedef {object} View
 * @property {Sheet} [sheet]
 * @property {Graph} [graph]
 * @property {Node[]} [page]
 * @property {Obstacle} [obstacle]
 * @property {(name: string) => string[]} [find] the path to mark, if none is chosen, given `function`
 * @property {Partial<Record<keyof State, Choice>>} [choices]
 * @property {Offer[]} [chips] each filter, and the change that removes it
 * @property {string} [hint] in place of the chips
 * @property {{text: string, value: number}} [total]
 * @property {string[]} [doubts] what could mislead
 * @property {string[]} [notes]
 */

/**
 * @typedef {object} Tab
 * @property {string} name in a link
 * @property {string} title
 * @property {(keyof State)[]} [rowsFollow] the fields that decide what its rows are
 * @property {(state: State) => boolean} [hasCallPaths] its paths are stacks, the outermost first
 * @property {(state: State) => View} view
 */

/** @param {string} text @param {Offer[]} ways @returns {View} */
export const obstacle = (text, ...ways) => ({ obstacle: { text, ways } });

/**
 * The first option is the default.
 * @param {string} wanted @param {(string | [string, string])[]} options @returns {Choice}
 */
export function choice(wanted, options) {
  /** @type {[string, string][]} */
  const pairs = options.map((option) => (typeof option === "string" ? [option, option] : option));
  return { value: (pairs.find(([value]) => value === wanted) ?? pairs[0])[0], options: pairs };
}

/** @type {WeakMap<Item, Item[]>} */
const madeChildren = new WeakMap();

/** They are made once. @template {Item} Kind @param {Kind} item */
export function childrenOf(item) {
  if (!madeChildren.has(item)) madeChildren.set(item, item.children?.() ?? []);
  return /** @type {Kind[]} */ (madeChildren.get(item));
}

/** The items along a path, as far as they exist. @template {Item} Kind @param {Kind[]} roots @param {string[]} path */
export function follow(roots, path) {
  /** @type {Kind[]} */
  const items = [];
  for (const id of path) {
    const above = items.at(-1);
    const item = (above ? childrenOf(above) : roots).find((each) => each.id === id);
    if (!item) break;
    items.push(item);
  }
  return items;
}

/** @param {string[]} path @param {string[]} start */
export const startsWith = (path, start) => start.every((id, depth) => path[depth] === id);

/** @param {string[]} a @param {string[]} b */
export const samePath = (a, b) => a.length === b.length && startsWith(a, b);
