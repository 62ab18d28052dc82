// Everything the page knows. Times are nanoseconds since the start of the earliest result, and
// threads are numbered across all results. The names and numbers here mirror export/page/*.c.

/** @import {Metric} from "viewer/estimates.js" */
/** @import {Origin} from "viewer/format.js" */
import { loadHistory } from "viewer/history.js";
import { readJson, readTable } from "viewer/parts.js";
import { loadPath } from "viewer/path.js";
import { loadRegions } from "viewer/regions.js";

export const [RUNNING, OUTSIDE, WAITING, PREEMPTED, UNKNOWN, RUNNABLE] = [0, 1, 2, 3, 4, 5];
export const STATE_NAMES = [
  "Running",
  "Running outside the mask",
  "Waiting",
  "Preempted",
  "Unknown",
  "Runnable",
];
export const [UNSEEN, BY_PREEMPTION, BY_SYNCHRONIZATION, BY_EXIT] = [0, 1, 2, 3];
// In place of a next thread or a waker.
export const [NOT_TOLD, IDLE_OR_INTERRUPT, OTHER_NAMESPACE] = [-1, -2, -3];
// What a row of spans is: one span, or the sum of a thread's or a CPU's short ones.
export const [SINGLE, THREAD_SUM, CPU_SUM] = [0, 1, 2];
// Nodes of the tree of stacks.
export const [ROOT, NOT_SAMPLED] = [0, 1];

/** @typedef {[from: number, to: number]} Range */

/**
 * @typedef {object} Event
 * @property {string} name
 * @property {boolean} is_time its weights are nanoseconds
 * @property {boolean} is_sampled
 * @property {boolean} from_switches
 * @property {boolean} has_stacks
 */

/**
 * @typedef {object} Page
 * @property {Origin} origin
 * @property {Event[]} events
 * @property {Metric[]} metrics
 * @property {string[]} keys those that the table can have
 * @property {string} event the one to show first
 * @property {boolean} thinned
 * @property {boolean} has_derived_weights or else they are worked out from the spans
 * @property {string[]} notices
 */

/**
 * @typedef {object} RecordedEvent
 * @property {string} name
 * @property {string} requested
 * @property {boolean} is_clock
 * @property {boolean} user
 * @property {boolean} kernel
 * @property {number} sample_after at the end; 0 in frequency mode
 * @property {number} least_sample_after
 * @property {number} most_sample_after
 * @property {{time_s: number, sample_after: number | null}[]} periods the first of the changes
 * @property {number} period_count
 * @property {number} running_pct
 * @property {number | null} unsampled
 * @property {number} samples
 * @property {number} estimated
 * @property {number} counted
 */

/**
 * @typedef {object} Thread
 * @property {string} label
 * @property {string} name
 * @property {number} pid
 * @property {number} process the number of its process's first thread
 * @property {number} result
 * @property {number} [start] unless it was there before the recording
 * @property {number} [end] unless it outlived the recording
 */

/** @typedef {{kind: string, cpu: number, start: number, end: number, records: number}} Gap */

/**
 * @typedef {object} Result
 * @property {string} file
 * @property {string} target
 * @property {string} host
 * @property {number} rank
 * @property {string} job
 * @property {string} processor
 * @property {string} architecture
 * @property {string} kernel
 * @property {string} ebs_version
 * @property {string} activity
 * @property {string} stop_reason
 * @property {boolean} complete
 * @property {boolean} filtered
 * @property {boolean} system_wide
 * @property {boolean} has_switches
 * @property {boolean} has_switch_stacks
 * @property {boolean} has_wakers
 * @property {number} start
 * @property {Range} range
 * @property {number[]} cpus those that the filters leave
 * @property {number} mask_size
 * @property {number} samples
 * @property {number} complete_stacks
 * @property {number} lost records that did not fit in a buffer
 * @property {number} dropped_samples that never reached one
 * @property {boolean} uncounted more is missing than those two count
 * @property {RecordedEvent[]} events
 * @property {Range[]} windows
 * @property {Gap[]} gaps
 * @property {number} stolen_s
 * @property {boolean} has_stacks
 * @property {string[]} notices
 * @property {string[]} routine_notices those that every run on such a machine gets
 * @property {Thread[]} threads
 * @property {Record<string, string[][]>} labels by key, for each thread or for all: a name, and perhaps an ID and a command line
 */

/** @typedef {{name: string, module: string, kind: "user" | "kernel" | "marker"}} Func */

const STACKS = { parent: Int32Array, func: Int32Array };

const SPANS = {
  end: Float64Array,
  length: Float64Array,
  absent: Float64Array, // the part of a sum's length that was spent in other states
  lead: Float64Array, // from the wake-up to getting a CPU, or negative
  thread: Int32Array,
  cpu: Int16Array,
  sum: Int8Array,
  state: Int8Array,
  leave: Int8Array,
  next: Int32Array,
  waker: Int32Array,
  resumed: Int16Array,
  node: Int32Array,
};

export const WEIGHTS = {
  time: Float64Array,
  length: Float64Array, // over which the weight is spread; 0 for a sample
  weight: Float64Array,
  count: Int32Array,
  thread: Int32Array,
  cpu: Int16Array,
  state: Int8Array,
  node: Int32Array,
};

/** @typedef {Awaited<ReturnType<typeof loadRecording>>} Recording */
/** @typedef {Recording["weights"][number]} Weights */

export async function loadRecording() {
  const [page] = /** @type {Page[]} */ (readJson("page"));
  if (!page) throw new Error("it is cut short; copy it again");
  const results = /** @type {Result[]} */ (readJson("result"));
  // In a thinned page `wall` is the largest table, and few look at it.
  let unread = page.has_derived_weights ? page.events.findIndex(({ name }) => name === "wall") : -1;
  /** @type {Promise<void> | undefined} */
  let reading;
  const [stacks, spans, weights] = await Promise.all([
    readTable("stacks", STACKS),
    readTable("spans", SPANS),
    Promise.all(
      page.events.map((_, index) => readTable(index === unread ? "" : `weights-${index}`, WEIGHTS)),
    ),
  ]);
  const ranges = results.map((result) => result.range).filter(([from, to]) => from < to);
  const from = ranges.reduce((least, range) => Math.min(least, range[0]), ranges[0]?.[0] ?? 0);
  const to = ranges.reduce((most, range) => Math.max(most, range[1]), from + 1);
  const threads = results.flatMap((result) => result.threads);
  return {
    ...page,
    results,
    threads,
    functions: /** @type {Func[][]} */ (readJson("functions")).flat(),
    extent: /** @type {Range} */ ([from, to]),
    stacks,
    spans,
    regions: await loadRegions(),
    history: await loadHistory(results),
    path: await loadPath(threads, results.length),
    /** By event. Those made from switches are empty without `has_derived_weights`. */
    weights,
    /** Whether an event's weights have been read. If not, it begins to read them. @param {number} event */
    hasRead(event) {
      if (unread < 0 || event !== unread) return true;
      reading ??= readTable(`weights-${event}`, WEIGHTS).then((table) => {
        weights[event] = table;
        unread = -1;
      });
      return false;
    },
  };
}

/** @param {Result} result */
export const resultName = (result) => (result.rank < 0 ? result.file : `rank ${result.rank}`);

/** @param {Thread} thread */
export const threadName = (thread) => `${thread.name} (${thread.label.replace(/\.1$/, "")})`;
