// What a search matches, and its matches in the order of stepping.

/** @import {Item} from "viewer/view.js" */
import { childrenOf } from "viewer/view.js";

export const MOST_MATCHES = 1000;

/** @typedef {(...texts: string[]) => boolean} Search */

/** @param {string} text */
function patternOf(text) {
  try {
    return new RegExp(text, "i");
  } catch {
    return null;
  }
}

/** @param {string} text */
export const isPattern = (text) => patternOf(text) !== null;

/**
 * Text that is part of a name, as "[kernel]" or "f(int)" may be, is only that. Any other is a
 * regular expression too. Case does not matter.
 * @param {string} typed @param {{name: string, module: string}[]} functions
 * @returns {Search | null}
 */
export function searchFor(typed, functions) {
  const wanted = typed.trim().toLowerCase();
  if (!wanted) return null;
  /** @param {string} text */
  const holds = (text) => text.toLowerCase().includes(wanted);
  const isName = functions.some(({ name, module }) => holds(name) || holds(module));
  const pattern = isName ? null : patternOf(typed.trim());
  return (...texts) => texts.some((text) => holds(text) || (text !== "" && pattern?.test(text)));
}

/** The paths of the first matches, from top to bottom. @param {Item[]} roots @param {(items: any[]) => Item[]} sorted */
export function findMatches(roots, sorted) {
  /** @type {string[][]} */
  const found = [];
  /** @type {string[]} */
  const path = [];
  /** @param {Item[]} items */
  const visit = (items) => {
    for (const item of sorted(items.filter((each) => each.matches || each.leads))) {
      if (found.length === MOST_MATCHES) return;
      path.push(item.id);
      if (item.matches) found.push([...path]);
      if (item.leads) visit(childrenOf(item));
      path.pop();
    }
  };
  visit(roots);
  return found;
}
