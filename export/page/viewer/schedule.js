// Each thread's and CPU's spans and samples as tracks, built when they are first needed.

/** @import {Range, Recording} from "viewer/recording.js" */
import { CPU_SUM, RUNNABLE, RUNNING, STATE_NAMES } from "viewer/recording.js";
import { THREAD_SUM, UNKNOWN, WAITING } from "viewer/recording.js";
import { NO_TRACK, Track, groupRows, remembered, trackOfRanges } from "viewer/track.js";

const STATES = STATE_NAMES.length;

export class Schedule {
  /** @param {Recording} recording */
  constructor(recording) {
    this.recording = recording;
    /** The CPUs of all results. A CPU's place in this list is its "slot". */
    this.cpus = recording.results.flatMap(({ cpus }, result) =>
      cpus.map((cpu) => ({ result, cpu })),
    );
    /** @type {number[][]} by result, then by CPU number */
    this.slots = recording.results.map(() => []);
    this.cpus.forEach(({ result, cpu }, slot) => (this.slots[result][cpu] = slot));
    this.slotsByThread = recording.threads.map((thread) => this.slots[thread.result]);

    const { byThread, byCpu } = this.#spanKeys();
    this.threadRows = groupRows(byThread, recording.threads.length * STATES);
    this.cpuRows = groupRows(byCpu, this.cpus.length * 2);

    this.threadTracks = remembered((/** @type {number} */ key) => this.#threadTrack(key));
    this.cpuBusy = remembered((/** @type {number} */ slot) =>
      this.#spans(this.cpuRows(slot * 2), RUNNING),
    );
    this.cpuUnknown = remembered((/** @type {number} */ slot) => this.#cpuUnknown(slot));
    this.samples = remembered((/** @type {number} */ event) => this.#samples(event));
  }

  /** Which of the threads' tracks, and which of the CPUs', each span is in. */
  #spanKeys() {
    const { thread, cpu, sum, state } = this.recording.spans;
    const byThread = new Int32Array(thread.length).fill(-1);
    const byCpu = new Int32Array(thread.length).fill(-1);
    for (let row = 0; row < thread.length; row++) {
      if (sum[row] !== CPU_SUM) byThread[row] = thread[row] * STATES + state[row];
      if (sum[row] !== THREAD_SUM && (state[row] === RUNNING || state[row] === UNKNOWN))
        byCpu[row] = this.slotOf(thread[row], cpu[row]) * 2 + (state[row] === UNKNOWN ? 1 : 0);
    }
    return { byThread, byCpu };
  }

  /** The slot of a CPU in a thread's result, or -1. @param {number} thread @param {number} cpu */
  slotOf(thread, cpu) {
    return cpu < 0 ? -1 : (this.slotsByThread[thread][cpu] ?? -1);
  }

  /** @param {number} thread @param {number} state */
  threadTrack(thread, state) {
    return this.threadTracks(thread * STATES + state);
  }

  /**
   * A wait is shown in two parts: until the wake-up, and runnable after it.
   * @param {Int32Array} rows @param {number} shown the state, which decides the part of a wait
   */
  #spans(rows, shown) {
    if (!rows.length) return NO_TRACK;
    const { end, length, absent, lead, state } = this.recording.spans;
    return new Track(rows, (starts, ends, amounts) => {
      for (let i = 0; i < rows.length; i++) {
        const row = rows[i];
        starts[i] = end[row] - length[row];
        ends[i] = end[row];
        if (state[row] === WAITING && lead[row] > 0) {
          const woken = end[row] - Math.min(lead[row], length[row]);
          (shown === WAITING ? ends : starts)[i] = woken;
        }
        amounts[i] = ends[i] - starts[i] - absent[row];
      }
    });
  }

  /** @param {number} key */
  #threadTrack(key) {
    const state = key % STATES;
    const own = this.threadRows(key);
    if (state !== RUNNABLE) return this.#spans(own, state);
    const { lead } = this.recording.spans;
    const waits = this.threadRows(key - RUNNABLE + WAITING);
    const rows = new Int32Array(own.length + waits.length);
    rows.set(own);
    let count = own.length;
    for (let i = 0; i < waits.length; i++) if (lead[waits[i]] > 0) rows[count++] = waits[i];
    return this.#spans(rows.subarray(0, count), state);
  }

  /** @param {number} slot */
  #cpuUnknown(slot) {
    const { end, length } = this.recording.spans;
    const { result, cpu } = this.cpus[slot];
    /** @type {Range[]} */
    const ranges = Array.from(this.cpuRows(slot * 2 + 1), (row) => [
      end[row] - length[row],
      end[row],
    ]);
    for (const gap of this.recording.results[result].gaps)
      if (gap.kind === "switches" && gap.cpu === cpu) ranges.push([gap.start, gap.end]);
    return trackOfRanges(ranges);
  }

  /** Their amounts are weights, which stay true when a sample-after value changes. @param {number} event */
  #samples(event) {
    const { time, weight, thread, cpu } = this.recording.weights[event];
    const slots = new Int32Array(thread.length);
    for (let row = 0; row < slots.length; row++) slots[row] = this.slotOf(thread[row], cpu[row]);
    /** @param {Int32Array} rows */
    const track = (rows) =>
      new Track(rows, (starts, ends, amounts) => {
        for (let i = 0; i < rows.length; i++) {
          starts[i] = ends[i] = time[rows[i]];
          amounts[i] = weight[rows[i]];
        }
      });
    /** @param {(group: number) => Int32Array} rowsOf */
    const tracks = (rowsOf) => remembered((/** @type {number} */ group) => track(rowsOf(group)));
    return {
      ofThread: tracks(groupRows(thread, this.recording.threads.length)),
      ofCpu: tracks(groupRows(slots, this.cpus.length)),
    };
  }
}
