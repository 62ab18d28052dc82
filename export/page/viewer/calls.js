// A profile as call trees: from the outermost caller down, from each function up, or around one.

/** @import {Scope} from "viewer/actions.js" */
/** @import {Item} from "viewer/view.js" */
import { ROOT } from "viewer/recording.js";
import { Sums } from "viewer/sums.js";

// At first a tree of callees is open wherever a branch has this share of it.
const OPEN_SHARE = 0.15;
// Shares of `wall` leave rounding errors, far below a nanosecond.
const LEAST_WEIGHT = 0.5;

/**
 * Its children are made only when they are asked for.
 * @typedef {object} Figures
 * @property {string} name
 * @property {string} module
 * @property {number} func
 * @property {number} self
 * @property {number} squares
 * @property {number} waited
 * @property {number} total
 * @property {() => Branch[]} [children]
 * @typedef {Item & Figures} Branch
 */

/** What each node brings to a tree. @typedef {{sums: Sums, totals: Float64Array}} Weighing */

export class Calls {
  /** @param {Scope} scope */
  constructor({ selection, event, matches, actions }) {
    this.profile = selection.profile(event);
    this.stacks = selection.stacks;
    this.matches = matches;
    this.actions = actions;
  }

  /** @param {number} func @param {number[]} nodes @param {Weighing} weighing @returns {Branch} */
  #branch(func, nodes, { sums, totals }) {
    const { functions } = this.stacks;
    const { name, module } = functions.list[func];
    const id = functions.linkTo(func);
    let [self, squares, waited, total] = [0, 0, 0, 0];
    for (const node of nodes) {
      self += sums.self[node];
      squares += sums.squares[node];
      waited += sums.waited[node];
      total += totals[node];
    }
    const matches = this.matches?.[func] === 1;
    const actions = () => this.actions.ofFunction(func);
    return { id, function: id, func, name, module, self, squares, waited, total, matches, actions };
  }

  /** Places in `nodes`, by the function of the node there. @param {number[]} nodes */
  #byFunction(nodes) {
    /** @type {Map<number, number[]>} */
    const groups = new Map();
    nodes.forEach((node, place) => {
      const group = groups.get(this.stacks.func[node]);
      if (group) group.push(place);
      else groups.set(this.stacks.func[node], [place]);
    });
    return groups;
  }

  /**
   * The callees of some nodes, with those of one function joined.
   * @param {number[]} tops @param {Float64Array} totals @param {number} barred a function at which to stop, or -1
   */
  #below(tops, totals, barred) {
    const { parent, func, childrenOf } = this.stacks;
    const { matches } = this;
    /** @param {number} node */
    const counts = (node) => totals[node] > LEAST_WEIGHT && func[node] !== barred;
    const leads = new Uint8Array(matches ? parent.length : 0);
    for (let node = leads.length - 1; matches && node > ROOT; node--)
      if (counts(node)) leads[parent[node]] |= leads[node] | matches[func[node]];
    const whole = tops.reduce((sum, node) => sum + totals[node], 0);
    const weighing = { sums: this.profile.sums, totals };

    /** @param {number[]} callers @returns {Branch[]} */
    const branches = (callers) => {
      const callees = callers.flatMap((node) => Array.from(childrenOf(node)).filter(counts));
      return Array.from(this.#byFunction(callees), ([id, places]) => {
        const nodes = places.map((place) => callees[place]);
        const branch = this.#branch(id, nodes, weighing);
        branch.leads = nodes.some((node) => leads[node]);
        branch.opens = branch.total >= OPEN_SHARE * whole;
        if (branch.total - branch.self > LEAST_WEIGHT) branch.children = () => branches(nodes);
        return branch;
      });
    };
    return branches(tops);
  }

  /**
   * The functions of some nodes, and under each the callers through which it got its weights.
   * @param {number[]} tops @param {Weighing} weighing @param {boolean} seeks a search also looks among the callers
   */
  #above(tops, weighing, seeks) {
    const { parent } = this.stacks;
    const holds = seeks && this.matches ? this.stacks.holding(this.matches) : null;
    /** @param {number[]} origins @param {number[]} reached the caller of each that the branch has come to @returns {Branch[]} */
    const branches = (origins, reached) =>
      Array.from(this.#byFunction(reached), ([id, places]) => {
        const branch = this.#branch(
          id,
          places.map((place) => origins[place]),
          weighing,
        );
        const called = places.filter((place) => parent[reached[place]] !== ROOT);
        branch.leads = holds !== null && called.some((place) => holds[parent[reached[place]]]);
        if (called.length)
          branch.children = () =>
            branches(
              called.map((place) => origins[place]),
              called.map((place) => parent[reached[place]]),
            );
        return branch;
      });
    return branches(tops, tops);
  }

  /** @param {(node: number) => boolean} isWanted */
  #nodes(isWanted) {
    return Array.from(this.stacks.order.subarray(1).filter(isWanted));
  }

  topDown() {
    return this.#below([ROOT], this.profile.sums.total, -1);
  }

  /** A function's total passes through the callers of its innermost call. */
  bottomUp() {
    const { functions, func, order, ends } = this.stacks;
    const { sums } = this.profile;
    const totals = sums.total.slice();
    const outer = new Int32Array(order.length);
    const latest = new Int32Array(functions.list.length);
    for (let place = 1; place < order.length; place++) {
      const node = order[place];
      outer[node] = latest[func[node]];
      while (place >= ends[outer[node]]) outer[node] = outer[outer[node]];
      latest[func[node]] = node;
      totals[outer[node]] -= sums.total[node];
    }
    const tops = this.#nodes((node) => totals[node] > LEAST_WEIGHT);
    return this.#above(tops, { sums, totals }, false);
  }

  /** Each stack once, from its leaf. */
  inverted() {
    const { sums } = this.profile;
    const leaves = this.#nodes((node) => sums.self[node] > LEAST_WEIGHT);
    return this.#above(leaves, { sums, totals: sums.self }, true);
  }

  /**
   * A function with its callers, and with its callees. As in `report --around`, these are the callers
   * of the outermost call and the callees of the innermost, so that each side adds up to its total.
   * @param {number} wanted
   */
  around(wanted) {
    const { parent, func, order, ends } = this.stacks;
    const { sums } = this.profile;
    const [calls, outermost] = /** @type {number[][]} */ ([[], []]);
    const gathered = new Sums(parent.length, false);
    for (let place = 1, until = 0; place < order.length; place++) {
      const node = order[place];
      if (func[node] !== wanted || !sums.total[node]) continue;
      if (place >= until) outermost.push(node);
      until = Math.max(until, ends[node]);
      gathered.addFrom(outermost[outermost.length - 1], sums, node);
      calls.push(node);
    }
    if (!calls.length) return undefined;
    const rest = sums.self.slice();
    for (let node = rest.length - 1; node > ROOT; node--)
      if (func[node] !== wanted) rest[parent[node]] += rest[node];
    const [up] = this.#above(outermost, { sums: gathered, totals: sums.total }, true);
    const callees = this.#below(calls, rest, wanted);
    const leads = callees.some((branch) => branch.matches || branch.leads);
    return { up, down: { ...up, leads, children: callees.length ? () => callees : undefined } };
  }
}
