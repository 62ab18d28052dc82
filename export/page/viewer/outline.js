// Which rows of a tree are open, and so the lines that it comes to.

/** @import {State} from "viewer/state.js" */
/** @import {Item} from "viewer/view.js" */
import { childrenOf, startsWith } from "viewer/view.js";

export const ALL_BELOW = "*";
// Past this many lines, a row is open only if the user opened that very one.
const MOST_OPENED_LINES = 5000;

/** @typedef {{item: Item, above: Line | null, depth: number, open: boolean}} Line */
/** @typedef {Pick<State, "open" | "closed">} Folds */
/** @typedef {{open?: boolean, closed?: boolean, all?: boolean, below: Map<string, Fold>}} Fold */

/** @param {Line | null} line */
export function pathOf(line) {
  const path = [];
  for (let at = line; at; at = at.above) path.push(at.item.id);
  return path.reverse();
}

/** The paths as one tree. @param {Folds} folds */
function foldTree({ open, closed }) {
  /** @type {Fold} */
  const root = { below: new Map() };
  /** @param {Fold} fold @param {string} id @returns {Fold} */
  const descend = (fold, id) => {
    const next = fold.below.get(id) ?? { below: new Map() };
    fold.below.set(id, next);
    return next;
  };
  for (const path of open) {
    let fold = root;
    for (const id of path)
      if (id === ALL_BELOW) fold.all = true;
      else (fold = descend(fold, id)).open = true;
  }
  for (const path of closed) path.reduce(descend, root).closed = true;
  return root;
}

/** @param {Folds} folds @param {string[]} path @returns {Folds} */
export function opening({ open, closed }, path) {
  const start = path.filter((id) => id !== ALL_BELOW);
  const isImplied = !path.length || open.some((other) => startsWith(other, path));
  return {
    open: isImplied ? open : [...open.filter((other) => !startsWith(path, other)), path],
    closed: closed.filter(
      (other) =>
        !startsWith(path, other) && !(start.length < path.length && startsWith(other, start)),
    ),
  };
}

/** @param {Folds} folds @param {string[]} path @returns {Folds} */
export function closing({ open, closed }, path) {
  /** @param {string[]} other */
  const isElsewhere = (other) => !startsWith(other, path);
  const rest = { open: open.filter(isElsewhere), closed: [...closed.filter(isElsewhere), path] };
  return open.every(isElsewhere) ? rest : opening(rest, path.slice(0, -1));
}

/**
 * The rows above the marked one are always open. `forced` tells if one is open for that reason alone.
 * @param {Item[]} roots
 * @param {{sorted: (items: Item[]) => Item[], prunes: boolean, folds: Folds, row: string[]}} how
 *   `prunes` leaves out the rows that neither match, nor lead to a match, nor are below one
 */
export function layOut(roots, { sorted, prunes, folds, row }) {
  const outline = { lines: /** @type {Line[]} */ ([]), marked: -1, forced: false };
  const { lines } = outline;
  /**
   * @param {Item[]} items @param {Line | null} above @param {Fold | undefined} fold that of `above`
   * @param {{all: boolean, seeking: boolean, onRow: boolean}} inherited
   */
  const add = (items, above, fold, inherited) => {
    const depth = above ? above.depth + 1 : 0;
    for (const item of sorted(items)) {
      if (inherited.seeking && !item.matches && !item.leads) continue;
      const own = fold?.below.get(item.id);
      const all = inherited.all || Boolean(own?.all);
      const seeking = inherited.seeking && !item.matches;
      const onRow = inherited.onRow && row[depth] === item.id;
      const usual = (all || (prunes ? seeking : item.opens)) && lines.length < MOST_OPENED_LINES;
      const chosen = !own?.closed && Boolean(own?.open || usual);
      const needed = onRow && depth < row.length - 1;
      if (onRow && !needed) outline.marked = lines.length;
      outline.forced ||= needed && !chosen;
      const line = { item, above, depth, open: Boolean(item.children) && (chosen || needed) };
      lines.push(line);
      if (line.open) add(childrenOf(item), line, own, { all, seeking, onRow });
    }
  };
  const top = foldTree(folds);
  add(roots, null, top, { all: Boolean(top.all), seeking: prunes, onRow: true });
  return outline;
}
