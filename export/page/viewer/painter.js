// Draws one lane: utilisation where its spans are too many to see, and each span where they are not.

/** @import {Lane, Lanes} from "viewer/lanes.js" */
/** @import {Colour, Palette} from "viewer/palette.js" */
/** @import {Raster} from "viewer/raster.js" */
/** @import {Scale} from "viewer/scale.js" */
/** @import {Track} from "viewer/track.js" */
import { OUTSIDE, PREEMPTED, RUNNABLE, RUNNING, SINGLE } from "viewer/recording.js";
import { UNKNOWN, WAITING } from "viewer/recording.js";
import { columnsOf } from "viewer/track.js";

export const LANE_HEIGHT = 32;
/** Where, from a lane's top, its states end and its samples begin. */
export const SAMPLES_TOP = 23;
const STATES_TOP = 3;
const SAMPLES_BOTTOM = LANE_HEIGHT - 2;
const COLUMN = 2;
const PIXELS_PER_SLICE = 3;
const PIXELS_PER_SAMPLE = 3;
// Keeps a level that falls between two pixels from flickering with rounding errors.
const STEADYING = 0.001;
const NARROWEST_LABEL = 30;

/** @typedef {{text: string, x: number, y: number, room: number, colour: Colour}} Label */

/** @param {Track[]} tracks @param {Scale} scale */
function countVisible(tracks, { from, to }) {
  return tracks.reduce((sum, track) => sum + track.countBefore(to) - track.countBefore(from), 0);
}

/** Whether the lane is drawn span by span. @param {Lanes} lanes @param {Lane} lane @param {Scale} scale */
export function showsSlices(lanes, lane, scale) {
  if (lane.children.length) return false;
  const { sum } = lanes.schedule.recording.spans;
  return [...lanes.tracks(lane, RUNNING), ...lanes.tracks(lane, OUTSIDE)].every((track) => {
    const rows = track.rows.subarray(...track.within(scale.from, scale.to));
    return rows.length * PIXELS_PER_SLICE < scale.width && rows.every((row) => sum[row] === SINGLE);
  });
}

export class Painter {
  /**
   * @param {Raster} raster @param {Lanes} lanes @param {Scale} scale @param {Palette} palette
   * @param {number} event whose samples to draw, or -1
   */
  constructor(raster, lanes, scale, palette, event) {
    this.raster = raster;
    this.lanes = lanes;
    this.recording = lanes.schedule.recording;
    this.scale = scale;
    this.palette = palette;
    this.event = event;
    /** @type {Label[]} to be drawn over the pixels */
    this.labels = [];
  }

  /** @param {Lane} lane @param {number} top @param {boolean} chosen */
  paint(lane, top, chosen) {
    const { raster, scale, palette } = this;
    const bottom = top + LANE_HEIGHT;
    const ground = chosen ? palette.chosen : lane.children.length ? palette.band : palette.page;
    raster.fillRows(ground, top, bottom);
    for (const x of scale.ticks().map((tick) => scale.x(tick)))
      raster.fill(palette.grid, x, x, top, bottom);
    raster.fillRows(palette.grid, bottom - 1, bottom);

    this.#unrecorded(lane, top);
    if (lane.regions) return this.#regions(lane, lane.regions, top);
    const switched = this.lanes.hasSwitches(lane);
    if (switched && showsSlices(this.lanes, lane, scale)) this.#slices(lane, top);
    else if (switched) this.#utilisation(lane, top);
    this.#samples(lane, top + (switched ? SAMPLES_TOP + 1 : STATES_TOP), top + SAMPLES_BOTTOM);
    this.#losses(lane, top);
  }

  /** @param {Lane} lane @param {Track} track @param {number} top */
  #regions(lane, track, top) {
    const { palette, raster, scale } = this;
    const { regions } = this.recording;
    const [first, end] = track.within(scale.from, scale.to);
    for (let i = first, drawn = -Infinity; i < end; i++) {
      const [left, right] = [scale.x(track.starts[i]), scale.x(track.ends[i])];
      if (right < drawn + 1) continue;
      drawn = right;
      const row = track.rows[i];
      const colour = palette.threads[regions.numberOf(row) % palette.threads.length];
      const parted = right - left > 3 ? right - 1 : right;
      raster.fill(colour, left, parted, top + STATES_TOP + 3, top + SAMPLES_BOTTOM - 4);
      const x = Math.max(left, 0) + 4;
      if (right - x >= NARROWEST_LABEL)
        this.labels.push({
          text: regions.nameOf(lane.result, row),
          x,
          y: top + LANE_HEIGHT / 2 + 0.5,
          room: right - x - 3,
          colour: palette.sliceText,
        });
    }
  }

  /** @param {number} thread */
  #threadColour(thread) {
    return this.palette.threads[this.lanes.places[thread] % this.palette.threads.length];
  }

  /** @param {Track[]} tracks */
  #columns(tracks) {
    const { from, pixel, width } = this.scale;
    return columnsOf(tracks, from, pixel * COLUMN, Math.ceil(width / COLUMN));
  }

  /** The delay, pauses, and the time before and after a result. @param {Lane} lane @param {number} top */
  #unrecorded(lane, top) {
    if (lane.result < 0) return;
    const { scale } = this;
    let left = 0;
    for (const [start, end] of [...this.recording.results[lane.result].windows, [Infinity, 0]]) {
      const right = Math.min(scale.x(start), scale.width);
      if (right - left >= 1) {
        this.raster.hatch(this.palette.grid, left, right, top, top + LANE_HEIGHT - 1);
        const label = { x: left + 6, y: top + LANE_HEIGHT / 2, room: right - left - 8 };
        if (lane.kind === "cpus" || lane.kind === "rank")
          this.labels.push({ ...label, text: "not recorded", colour: this.palette.faint });
      }
      left = Math.max(0, scale.x(end));
    }
  }

  /** Stacks the states from the lane's floor; what is left is waiting or idle. @param {Lane} lane @param {number} top */
  #utilisation(lane, top) {
    const { palette, raster, scale } = this;
    // A group has no samples under it.
    const bottom = lane.children.length ? LANE_HEIGHT - 1 : SAMPLES_TOP;
    const height = bottom - STATES_TOP - (lane.children.length ? 2 : 0);
    const full = scale.pixel * COLUMN * lane.capacity;
    /** @type {[number, Colour][]} */
    const layers = [
      [
        RUNNING,
        lane.kind === "thread"
          ? this.#threadColour(lane.threads[0])
          : lane.children.length
            ? palette.group
            : palette.running,
      ],
    ];
    if (lane.kind === "thread") {
      layers.push(
        [OUTSIDE, palette.outside],
        [PREEMPTED, palette.preempted],
        [RUNNABLE, palette.runnable],
      );
      this.#columns(this.lanes.tracks(lane, WAITING)).forEach((amount, i) => {
        if (amount > 0)
          raster.fill(
            palette.waiting,
            i * COLUMN,
            (i + 1) * COLUMN,
            top + SAMPLES_TOP - 1,
            top + SAMPLES_TOP,
          );
      });
    }
    const stacked = new Float64Array(Math.ceil(scale.width / COLUMN));
    for (const [state, colour] of layers) {
      const columns = this.#columns(this.lanes.tracks(lane, state));
      for (let i = 0; i < columns.length; i++) {
        // Any running at all shows, as a thread that ran briefly is not one that slept.
        const least = state === RUNNING && columns[i] >= 1 ? 1 : 0;
        const size = Math.min(
          Math.max((columns[i] / full) * height + STEADYING, least),
          height - stacked[i],
        );
        const floor = top + bottom - stacked[i];
        if (size >= 0.5) raster.fill(colour, i * COLUMN, (i + 1) * COLUMN, floor - size, floor);
        stacked[i] += size;
      }
    }
  }

  /**
   * @param {Lane} lane @param {number} state
   * @param {(left: number, right: number, row: number) => void} draw
   */
  #eachSpan(lane, state, draw) {
    const { scale } = this;
    for (const track of this.lanes.tracks(lane, state)) {
      const [first, end] = track.within(scale.from, scale.to);
      for (let i = first; i < end; i++)
        if (track.ends[i] > track.starts[i])
          draw(scale.x(track.starts[i]), scale.x(track.ends[i]), track.rows[i]);
    }
  }

  /** States differ in thickness as well as in colour. @param {Lane} lane @param {number} top */
  #slices(lane, top) {
    const { palette, raster } = this;
    const { spans, threads } = this.recording;
    const middle = top + (STATES_TOP + SAMPLES_TOP) / 2;
    /** @type {[number, Colour, number][]} */
    const bars = [
      [WAITING, palette.waiting, 1],
      [RUNNABLE, palette.runnable, 3],
      [PREEMPTED, palette.preempted, 5],
      [OUTSIDE, palette.outside, 8],
    ];
    for (const [state, colour, half] of bars)
      this.#eachSpan(lane, state, (left, right) =>
        raster.fill(colour, left, right, middle - half, middle + half),
      );
    this.#eachSpan(lane, RUNNING, (left, right, row) => {
      const parted = right - left > 3 ? right - 1 : right;
      raster.fill(
        this.#threadColour(spans.thread[row]),
        left,
        parted,
        top + STATES_TOP,
        top + SAMPLES_TOP,
      );
      const x = Math.max(left, 0) + 4;
      const text = lane.kind === "cpu" ? threads[spans.thread[row]].name : `CPU ${spans.cpu[row]}`;
      if (right - x >= NARROWEST_LABEL)
        this.labels.push({
          text,
          x,
          y: middle + 0.5,
          room: right - x - 3,
          colour: palette.sliceText,
        });
    });
  }

  /** Each sample as a mark, or their density. @param {Lane} lane @param {number} top @param {number} bottom */
  #samples(lane, top, bottom) {
    const { palette, raster, scale } = this;
    if (lane.children.length && this.lanes.hasSwitches(lane)) return;
    const tracks = this.lanes.samples(lane, this.event);
    if (countVisible(tracks, scale) * PIXELS_PER_SAMPLE < scale.width) {
      for (const track of tracks)
        for (const time of track.starts.subarray(...track.within(scale.from, scale.to)))
          raster.fill(palette.sample, scale.x(time) - 0.75, scale.x(time) + 0.75, top, bottom);
      return;
    }
    const columns = this.#columns(tracks);
    const most = columns.reduce((a, b) => Math.max(a, b));
    columns.forEach((count, i) => {
      const size = Math.max(1, ((bottom - top - 2) * count) / most);
      if (count) raster.fill(palette.waiting, i * COLUMN, (i + 1) * COLUMN, bottom - size, bottom);
    });
  }

  /** What is not known is drawn neither busy nor idle. @param {Lane} lane @param {number} top */
  #losses(lane, top) {
    const { palette, raster, scale } = this;
    /** @param {number} left @param {number} right @param {number} from @param {number} to */
    const mark = (left, right, from, to) => {
      if (!lane.children.length) raster.fill(palette.page, left, right, top + from, top + to);
      raster.hatch(palette.lost, left, Math.max(right, left + 2), top + from, top + to);
    };
    this.#eachSpan(lane, UNKNOWN, (left, right) =>
      mark(left, right, STATES_TOP, lane.children.length ? LANE_HEIGHT - 1 : SAMPLES_TOP),
    );
    for (const gap of this.lanes.gaps(lane)) {
      const [left, right] = [scale.x(gap.start), scale.x(gap.end)];
      // Another CPU's samples may be there, so they are not wiped.
      if (gap.kind !== "switches")
        raster.hatch(
          palette.lost,
          left,
          Math.max(right, left + 2),
          top + SAMPLES_TOP,
          top + LANE_HEIGHT - 1,
        );
    }
  }
}
