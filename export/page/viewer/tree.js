// The top-down and bottom-up call trees.

/** @import {Column, Grid} from "viewer/grid.js" */
/** @import {Branch, Profile} from "viewer/profile.js" */
import { element } from "viewer/dom.js";
import { gridRow, ordering, weightColumns } from "viewer/grid.js";

const INDENT = 12;
// At first a top-down tree is open wherever a branch has this share of the whole.
const OPEN_SHARE = 0.15;
const MOST_OPENED_ROWS = 2000;

/** @typedef {{branch: Branch, path: string, depth: number, open: boolean}} Row */

/** @param {Profile} profile @param {Uint8Array | null} matches @returns {Column<Row>[]} */
function treeColumns({ event, whole, stacks }, matches) {
  /** @param {Row} row */
  const funcOf = (row) => stacks.functions[row.branch.func];
  /** @param {Row} row */
  const name = (row) => {
    const fold = element("span", { class: row.branch.isLeaf ? "fold leaf" : "fold" });
    fold.style.marginLeft = `${row.depth * INDENT}px`;
    return [
      fold,
      element(
        matches?.[row.branch.func] ? "mark" : "span",
        { title: funcOf(row).name },
        funcOf(row).name,
      ),
    ];
  };
  return [
    ...weightColumns(event, "Total", (/** @type {Row} */ row) => row.branch.total, whole),
    ...weightColumns(event, "Self", (/** @type {Row} */ row) => row.branch.self, whole),
    {
      key: "name",
      title: "Function",
      kind: "name",
      value: (row) => funcOf(row).name,
      content: name,
    },
    {
      key: "module",
      title: "Module",
      kind: "text",
      value: (row) => funcOf(row).module,
      content: (row) => [funcOf(row).module],
    },
  ];
}

export class Tree {
  /** @param {Grid} grid @param {"top-down" | "bottom-up"} direction */
  constructor(grid, direction) {
    this.grid = grid;
    this.direction = direction;
    /** @type {Map<string, boolean>} the branches that the user opened or closed, by path */
    this.chosen = new Map();
  }

  /** With a search, only the branches that lead to a match. @param {Profile} profile @param {Uint8Array | null} matches @param {string} sort */
  show(profile, matches, sort) {
    const topDown = this.direction === "top-down";
    const columns = treeColumns(profile, matches);
    const order = ordering(columns, sort, `${topDown ? "total" : "self"}:${profile.event.name}`);
    const leads = topDown && matches ? profile.leadingTo(matches) : null;
    const roots = topDown
      ? profile.topDown()
      : profile.bottomUp().filter(({ func }) => !matches || matches[func]);
    /** @type {Row[]} */
    let rows = [];

    /** @param {Branch[]} branches @param {string} above @param {number} depth @param {boolean} searching */
    const add = (branches, above, depth, searching) => {
      const wanted = branches.filter(({ node }) => !searching || leads?.[node]);
      const level = wanted.map((branch) => ({
        branch,
        path: `${above}/${branch.func}`,
        depth,
        open: false,
      }));
      for (const row of level.sort(order.compare)) {
        const { branch, path } = row;
        const onTheWay = searching && !matches?.[branch.func];
        const opens = leads ? onTheWay : topDown && branch.total >= OPEN_SHARE * profile.whole;
        row.open =
          !branch.isLeaf && (this.chosen.get(path) ?? (opens && rows.length < MOST_OPENED_ROWS));
        rows.push(row);
        if (row.open) add(branch.children(), path, depth + 1, onTheWay);
      }
    };
    const list = () => {
      rows = [];
      add(roots, "", 0, Boolean(leads));
      const deepest = rows.reduce((most, { depth }) => Math.max(most, depth), 0);
      this.grid.setRows({ length: rows.length, indent: deepest * INDENT, row, press });
    };
    /** @param {number} index */
    const row = (index) => {
      const made = gridRow(columns, rows[index]);
      made.ariaLevel = String(rows[index].depth + 1);
      if (!rows[index].branch.isLeaf) made.ariaExpanded = String(rows[index].open);
      return made;
    };
    /** @param {number} index @param {string} key */
    const press = (index, key) => {
      const { path, open, depth } = rows[index];
      if (key === "ArrowRight" && open) return index + 1;
      if (key === "ArrowLeft" && !open)
        return rows.findLastIndex((other, at) => at < index && other.depth < depth);
      if (!["Click", "Enter", "ArrowLeft", "ArrowRight"].includes(key)) return undefined;
      this.chosen.set(path, !open);
      list();
      return index;
    };
    this.grid.setColumns(columns, order);
    list();
  }
}
