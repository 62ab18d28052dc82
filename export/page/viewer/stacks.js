// All of the page's stacks as one tree, and what the filters on stacks leave of it.

/** @import {Functions} from "viewer/functions.js" */
/** @import {State} from "viewer/state.js" */
import { linkToModule } from "viewer/functions.js";
import { ROOT } from "viewer/recording.js";
import { groupRows } from "viewer/track.js";

/** A parent has a lower number than its children. */
export class Stacks {
  /** @param {Functions} functions @param {{parent: Int32Array, func: Int32Array}} nodes */
  constructor(functions, { parent, func }) {
    this.functions = functions;
    this.parent = parent;
    this.func = func;
    this.childrenOf = groupRows(parent, parent.length);

    // In `order` a node's descendants follow it, up to the place that `ends` gives for it. A call is
    // recursive, and counts in no total, if it comes before the end of an earlier one.
    const count = parent.length;
    const sizes = new Int32Array(count).fill(1);
    for (let node = count - 1; node > ROOT; node--) sizes[parent[node]] += sizes[node];
    this.order = new Int32Array(count);
    this.ends = new Int32Array(count).fill(1);
    for (let node = ROOT + 1; node < count; node++) {
      const place = this.ends[parent[node]];
      this.order[place] = node;
      this.ends[node] = place + 1;
      this.ends[parent[node]] += sizes[node];
    }
  }

  /** By node, 1 if its stack has one of the marked functions. @param {Uint8Array} marks */
  holding(marks) {
    const { parent, func } = this;
    const holds = new Uint8Array(parent.length);
    for (let node = ROOT + 1; node < parent.length; node++)
      holds[node] = holds[parent[node]] | marks[func[node]];
    return holds;
  }

  /** The names of a node's stack, the outermost first. @param {number} node */
  pathTo(node) {
    const path = [];
    for (let at = node; at > ROOT; at = this.parent[at])
      path.push(this.functions.linkTo(this.func[at]));
    return path.reverse();
  }
}

/** The tree without some functions, and where each node's weight goes in it. @param {Stacks} all @param {Uint8Array} hidden */
function without(all, hidden) {
  const nodeOf = new Int32Array(all.parent.length);
  const [parent, func] = [all.parent.slice(), all.func.slice()];
  /** @type {Map<number, number>} */
  const known = new Map();
  for (let node = ROOT + 1; node < nodeOf.length; node++) {
    const above = (nodeOf[node] = nodeOf[all.parent[node]]);
    if (hidden[all.func[node]]) continue;
    const key = above * hidden.length + all.func[node];
    if (!known.has(key)) known.set(key, known.size + 1);
    const own = (nodeOf[node] = known.get(key) ?? ROOT);
    parent[own] = above;
    func[own] = all.func[node];
  }
  const nodes = { parent: parent.slice(0, known.size + 1), func: func.slice(0, known.size + 1) };
  return { stacks: new Stacks(all.functions, nodes), nodeOf };
}

/**
 * As --focus, --ignore, --hide and --module do. `nodeOf` is -1 for a stack that is dropped, and null
 * if there is no filter.
 * @param {Stacks} all @param {Pick<State, "focus" | "ignore" | "hide" | "module">} filters
 * @returns {{stacks: Stacks, nodeOf: Int32Array | null}}
 */
export function filterStacks(all, { focus, ignore, hide, module }) {
  if (![focus, ignore, hide, module].flat().length) return { stacks: all, nodeOf: null };
  const { functions } = all;
  const frames = Uint8Array.from(functions.list, ({ kind }) => Number(kind !== "marker"));
  const hidden = functions.marks(hide);
  const wanted = functions.marks(module.map(linkToModule));
  if (module.length) frames.forEach((isFrame, id) => (hidden[id] |= isFrame & ~wanted[id]));
  const { stacks, nodeOf } = hidden.includes(1)
    ? without(all, hidden)
    : { stacks: all, nodeOf: all.parent.map((_, node) => node) };

  const needed = focus.map((link) => all.holding(functions.marks([link])));
  const banned = all.holding(functions.marks(ignore));
  const hadFrames = all.holding(frames);
  const hasFrames = all.holding(frames.map((isFrame, id) => isFrame & ~hidden[id]));
  for (let node = ROOT; node < nodeOf.length; node++) {
    const isLeft = hadFrames[node] ? hasFrames[node] : nodeOf[node] !== ROOT && !module.length;
    if (!isLeft || banned[node] || !needed.every((holds) => holds[node])) nodeOf[node] = -1;
  }
  return { stacks, nodeOf };
}
