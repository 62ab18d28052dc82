// One event's weights summed by stack, and from there by function and by module.

/** @import {Event} from "viewer/recording.js" */
/** @import {Stacks} from "viewer/stacks.js" */
import { ROOT } from "viewer/recording.js";
import { Sums } from "viewer/sums.js";

const TRUNCATED = "[truncated]";

export class Profile {
  /** @param {Stacks} stacks @param {Event} event @param {Sums} sums by node; it fills in the totals */
  constructor(stacks, event, sums) {
    const { total, totalCounts } = sums;
    total.set(sums.self);
    totalCounts.set(sums.counts);
    for (let node = total.length - 1; node > ROOT; node--) {
      total[stacks.parent[node]] += total[node];
      totalCounts[stacks.parent[node]] += totalCounts[node];
    }
    this.stacks = stacks;
    this.event = event;
    this.sums = sums;
    this.whole = sums.whole();
  }

  /** @param {"function" | "module"} by */
  flat(by) {
    const { functions, func, order, ends } = this.stacks;
    const { list, modules, moduleOf } = functions;
    const { sums } = this;
    const flat = new Sums((by === "module" ? modules : list).length, true);
    const until = new Int32Array(flat.self.length);
    for (let place = 1; place < order.length; place++) {
      const node = order[place];
      if (!sums.totalCounts[node]) continue;
      const key = by === "module" ? moduleOf[func[node]] : func[node];
      flat.addFrom(key, sums, node);
      // [no stack] also stands above a leaf that has no callers, but a report counts only its own.
      if (list[func[node]].kind === "marker" && list[func[node]].name !== TRUNCATED) {
        flat.total[key] += sums.self[node];
        flat.totalCounts[key] += sums.counts[node];
      } else if (place >= until[key]) {
        flat.total[key] += sums.total[node];
        flat.totalCounts[key] += sums.totalCounts[node];
        until[key] = ends[node];
      }
    }
    return flat;
  }

  /** The weight of the stacks that hold a marked function. @param {Uint8Array} marks */
  matched(marks) {
    const holds = this.stacks.holding(marks);
    return this.sums.self.reduce((sum, self, node) => sum + self * holds[node], 0);
  }

  /** The node of a function that has the most weight, or the root if none has any. @param {number} wanted */
  heaviestCall(wanted) {
    const { total } = this.sums;
    const { func } = this.stacks;
    let best = ROOT;
    for (let node = ROOT + 1; node < func.length; node++)
      if (func[node] === wanted && total[node] > (best === ROOT ? 0 : total[best])) best = node;
    return best;
  }
}
