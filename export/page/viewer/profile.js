// Weights summed by stack, and from there by function, by module and into trees.

/** @import {Recording} from "viewer/recording.js" */
/** @import {Schedule} from "viewer/schedule.js" */
/** @import {Filter} from "viewer/weights.js" */
import { ROOT } from "viewer/recording.js";
import { groupRows, sumOf } from "viewer/track.js";
import { scanWeights } from "viewer/weights.js";

/**
 * A row of a call tree. Its children are made only when it is opened.
 * @typedef {object} Branch
 * @property {number} func
 * @property {number} self
 * @property {number} total
 * @property {boolean} isLeaf
 * @property {number} node in a top-down tree; else -1
 * @property {() => Branch[]} children
 */

/** All of the page's stacks as one tree, in which a parent has a lower number than its children. */
export class Stacks {
  /** @param {Recording} recording */
  constructor({ stacks, functions }) {
    this.parent = stacks.parent;
    this.func = stacks.func;
    this.functions = functions;
    this.childrenOf = groupRows(stacks.parent, stacks.parent.length);
    this.modules = [...new Set(functions.map((func) => func.module))];
    const numbers = new Map(this.modules.map((module, number) => [module, number]));
    this.moduleOf = Int32Array.from(functions, (func) => numbers.get(func.module) ?? 0);

    // In `order` a node's descendants follow it, up to the place that `ends` gives for it. A call is
    // recursive, and counts in no total, if it comes before the end of an earlier one.
    const count = this.parent.length;
    const sizes = new Int32Array(count).fill(1);
    for (let node = count - 1; node > ROOT; node--) sizes[this.parent[node]] += sizes[node];
    this.order = new Int32Array(count);
    this.ends = new Int32Array(count).fill(1);
    for (let node = ROOT + 1; node < count; node++) {
      const place = this.ends[this.parent[node]];
      this.order[place] = node;
      this.ends[node] = place + 1;
      this.ends[this.parent[node]] += sizes[node];
    }
  }

  /** Which functions have `search` in their name or module, whatever its case. @param {string} search */
  matching(search) {
    const wanted = search.trim().toLowerCase();
    if (!wanted) return null;
    return Uint8Array.from(this.functions, ({ name, module }) =>
      Number(name.toLowerCase().includes(wanted) || module.toLowerCase().includes(wanted)),
    );
  }
}

export class Profile {
  /** @param {Stacks} stacks @param {Schedule} schedule @param {number} event @param {Filter} filter */
  constructor(stacks, schedule, event, filter) {
    const self = new Float64Array(stacks.parent.length);
    const counts = new Float64Array(self.length);
    scanWeights(schedule, event, filter, (weight, count, node) => {
      self[node] += weight;
      counts[node] += count;
    });
    const [total, totalCounts] = [self.slice(), counts.slice()];
    for (let node = total.length - 1; node > ROOT; node--) {
      total[stacks.parent[node]] += total[node];
      totalCounts[stacks.parent[node]] += totalCounts[node];
    }
    this.stacks = stacks;
    this.event = schedule.recording.events[event];
    this.self = self;
    this.total = total;
    this.counts = counts;
    this.totalCounts = totalCounts;
    this.whole = total[ROOT];
    this.count = sumOf(counts);
  }

  /** Self, total and their samples for each function or module. @param {"function" | "module"} by */
  flat(by) {
    const { functions, modules, moduleOf, func, order, ends } = this.stacks;
    const size = (by === "module" ? modules : functions).length;
    const [self, total, counts, totalCounts, until] = [0, 0, 0, 0, 0].map(
      () => new Float64Array(size),
    );
    for (let place = 1; place < order.length; place++) {
      const node = order[place];
      const key = by === "module" ? moduleOf[func[node]] : func[node];
      self[key] += this.self[node];
      counts[key] += this.counts[node];
      // A marker such as [truncated] calls nothing.
      if (functions[func[node]].kind === "marker") {
        total[key] += this.self[node];
        totalCounts[key] += this.counts[node];
      } else if (place >= until[key]) {
        total[key] += this.total[node];
        totalCounts[key] += this.totalCounts[node];
        until[key] = ends[node];
      }
    }
    return { self, total, counts, totalCounts };
  }

  /** The weight of the stacks that hold a matching function. @param {Uint8Array} matches */
  matched(matches) {
    const { parent, func } = this.stacks;
    const within = new Uint8Array(parent.length);
    let sum = 0;
    for (let node = ROOT + 1; node < parent.length; node++) {
      within[node] = within[parent[node]] | matches[func[node]];
      if (within[node]) sum += this.self[node];
    }
    return sum;
  }

  /** Marks the nodes whose function matches or that call one, at any depth. @param {Uint8Array} matches */
  leadingTo(matches) {
    const { parent, func } = this.stacks;
    const leads = new Uint8Array(parent.length);
    for (let node = parent.length - 1; node > ROOT; node--) {
      if (this.total[node]) leads[node] |= matches[func[node]];
      leads[parent[node]] |= leads[node];
    }
    return leads;
  }

  /** @param {number} parent @returns {Branch[]} */
  topDown(parent = ROOT) {
    const nodes = this.stacks.childrenOf(parent).filter((node) => this.total[node] > 0);
    return Array.from(nodes, (node) => ({
      func: this.stacks.func[node],
      self: this.self[node],
      total: this.total[node],
      isLeaf: this.total[node] === this.self[node],
      node,
      children: () => this.topDown(node),
    }));
  }

  /** By node, the part of its total that passes through no deeper call of the same function. */
  #innermostTotals() {
    const { functions, func, order, ends } = this.stacks;
    const totals = this.total.slice();
    const outer = new Int32Array(order.length);
    const latest = new Int32Array(functions.length);
    for (let place = 1; place < order.length; place++) {
      const node = order[place];
      outer[node] = latest[func[node]];
      while (place >= ends[outer[node]]) outer[node] = outer[outer[node]];
      latest[func[node]] = node;
      totals[outer[node]] -= this.total[node];
    }
    return totals;
  }

  /** Each function, and under it the callers through which it got its self and total. */
  bottomUp() {
    const totals = this.#innermostTotals();
    // Shares of `wall` leave rounding errors, far below a nanosecond.
    const nodes = Array.from(this.stacks.order.subarray(1).filter((node) => totals[node] > 0.5));
    return this.#callers(nodes, nodes, totals);
  }

  /**
   * @param {number[]} origins nodes of the function at the top of the branch
   * @param {number[]} reached the caller of each that the branch has come to
   * @param {Float64Array} totals
   * @returns {Branch[]}
   */
  #callers(origins, reached, totals) {
    const { parent, func } = this.stacks;
    /** @type {Map<number, {self: number, total: number, origins: number[], callers: number[]}>} */
    const groups = new Map();
    origins.forEach((origin, i) => {
      const group = groups.get(func[reached[i]]) ?? { self: 0, total: 0, origins: [], callers: [] };
      groups.set(func[reached[i]], group);
      group.self += this.self[origin];
      group.total += totals[origin];
      if (parent[reached[i]] === ROOT) return;
      group.origins.push(origin);
      group.callers.push(parent[reached[i]]);
    });
    return Array.from(groups, ([id, group]) => ({
      func: id,
      self: group.self,
      total: group.total,
      isLeaf: !group.origins.length,
      node: -1,
      children: () => this.#callers(group.origins, group.callers, totals),
    }));
  }
}
