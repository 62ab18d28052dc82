// Draws the lanes. Each column of pixels is filled by the shares of its time, so slices too narrow to
// see become a curve of utilisation, and wide ones become bars.

/** @import {Arrangement, Row} from "viewer/arrangement.js" */
/** @import {Lane} from "viewer/lanes.js" */
/** @import {Colour, Palette} from "viewer/palette.js" */
/** @import {Layer, Raster} from "viewer/raster.js" */
/** @import {Scale} from "viewer/scale.js" */
/** @import {Track} from "viewer/track.js" */
import { LANE_HEIGHT } from "viewer/arrangement.js";
import { amount, duration } from "viewer/format.js";
import { OUTSIDE, PREEMPTED, RUNNABLE, RUNNING, SINGLE } from "viewer/recording.js";
import { UNKNOWN, WAITING } from "viewer/recording.js";
import { cutsOf } from "viewer/slices.js";
import { columnsOf, countIn } from "viewer/track.js";

// From a lane's top: the critical path, the states, a line for the thread's life, the samples.
const STATES_TOP = 3;
const STATES_BOTTOM = 17;
export const SAMPLES_TOP = STATES_BOTTOM + 1;
const PIXELS_PER_SAMPLE = 3;
const PIXELS_PER_TURN = 3;
// With more slices than this in a pixel, they are not coloured one by one.
const MOST_COLOURED_SLICES = 2;
const NARROWEST_LABEL = 30;
const NARROWEST_NOTE = 90;
const NARROWEST_CUT = 6;
const THINNEST_LABELLED = 11;

/** @typedef {{text: string, x: number, y: number, room: number, colour: Colour}} Label */
/**
 * A lane on the screen.
 * @typedef {{lane: Lane, ground: Colour, top: number, bottom: number, ceiling: number, floor: number}} Strip
 */

export class Painter {
  /**
   * @param {Raster} raster @param {Arrangement} arrangement @param {Scale} scale @param {Palette} palette
   * @param {(row: Row) => number} topOf where a row is on the screen
   */
  constructor(raster, arrangement, scale, palette, topOf) {
    this.raster = raster;
    this.arrangement = arrangement;
    this.lanes = arrangement.lanes;
    this.recording = arrangement.recording;
    this.scale = scale;
    this.palette = palette;
    this.topOf = topOf;
    /** @type {Label[]} to be drawn over the pixels */
    this.labels = [];
  }

  /** @param {Row[]} rows those on the screen @param {string[]} chosen keys */
  paint(rows, chosen) {
    const { arrangement, palette, raster } = this;
    const strips = rows.map((row) => this.#strip(row, chosen.includes(row.lane.key)));
    const densities = strips.map((strip) => this.#density(strip));
    // All lanes have one scale, so that a thread with few samples does not look busy.
    const densest = densities.reduce(
      (most, columns, i) =>
        columns.reduce((own, weight) => Math.max(own, weight / rows[i].lane.capacity), most),
      0,
    );
    /** @param {boolean} pinned */
    const paintRows = (pinned) =>
      rows.forEach((row, i) => {
        if (row.pinned === pinned) this.#paintRow(row, strips[i], densities[i], densest);
      });
    raster.pixels.fill(palette.page.pixel);
    paintRows(false);
    if (arrangement.wishes.showsPath) this.#turnsOfPath();
    const { pinnedHeight } = arrangement;
    this.labels = this.labels.filter(({ y }) => y - THINNEST_LABELLED / 2 >= pinnedHeight);
    paintRows(true);
    if (pinnedHeight) raster.fillRows(palette.line, pinnedHeight - 1, pinnedHeight);
  }

  /** @param {Row} row @param {boolean} chosen @returns {Strip} */
  #strip(row, chosen) {
    const { palette } = this;
    const { lane, height } = row;
    const top = this.topOf(row);
    const bottom = top + height - 1;
    const isWhole = height === LANE_HEIGHT;
    return {
      lane,
      ground: chosen ? palette.chosen : lane.children.length ? palette.band : palette.page,
      top,
      bottom,
      ceiling: top + (isWhole ? STATES_TOP : 0),
      floor: isWhole && !lane.children.length ? top + STATES_BOTTOM : bottom,
    };
  }

  /** @param {Row} row @param {Strip} strip @param {Float64Array} density @param {number} densest */
  #paintRow(row, strip, density, densest) {
    const { raster, scale, palette, recording } = this;
    const { lane, ground, top, bottom, ceiling, floor } = strip;
    raster.fillRows(ground, top, bottom);
    for (const x of scale.ticks().map((tick) => scale.x(tick)))
      raster.fill(palette.grid, x, x, top, bottom);
    raster.fillRows(palette.grid, bottom, bottom + 1);
    this.#unrecorded(strip);
    if (lane.regions) return this.#regions(strip, lane.regions);
    if (lane.periods) return this.#periods(strip, lane.periods);

    const full = scale.pixel * lane.capacity;
    if (this.lanes.hasSwitches(lane)) {
      if (lane.kind === "thread") this.#thread(strip);
      else if (lane.kind === "cpu") this.#cpu(strip);
      else {
        const running = this.#columns(this.lanes.tracks(lane, RUNNING));
        raster.stack([[running, palette.group]], full, ground, floor, ceiling);
      }
    }
    if (lane.kind === "cpus") {
      const stolen = this.#columns([recording.history.stolen(lane.result)]);
      const cpus = recording.results[lane.result].mask_size;
      for (let x = 0; x < stolen.length; x++) {
        const depth = Math.min(stolen[x] / scale.pixel / cpus, 1) * (floor - ceiling);
        if (depth >= 0.25) raster.fill(palette.stolen, x, x + 1, ceiling, ceiling + depth);
      }
    }
    this.#samples(strip, density, densest * lane.capacity);
    this.#losses(strip);
    if (this.arrangement.wishes.showsPath && !(lane.children.length && row.open)) {
      const onPath = this.#columns(lane.threads.map(recording.path.ofThread));
      raster.stack([[onPath, palette.path]], scale.pixel, ground, ceiling, top);
    }
  }

  /** @param {Track[]} tracks */
  #columns(tracks) {
    const { from, pixel, width } = this.scale;
    return columnsOf(tracks, from, pixel, Math.ceil(width));
  }

  /** @param {Track} track @param {number} pixels the least width */
  #wide(track, pixels) {
    const { scale } = this;
    return track.longOnes(scale.from, scale.to, pixels * scale.pixel).map((i) => ({
      row: track.rows[i],
      left: scale.x(track.starts[i]),
      right: scale.x(track.ends[i]),
    }));
  }

  /** @param {Strip} strip @param {string} text @param {number} left @param {number} right @param {Colour} colour */
  #label({ ceiling, floor }, text, left, right, colour) {
    const x = Math.max(left, 0) + 4;
    const room = Math.min(right, this.scale.width) - x - 3;
    if (floor - ceiling >= THINNEST_LABELLED && room + 7 >= NARROWEST_LABEL)
      this.labels.push({ text, x, y: (ceiling + floor) / 2 + 0.5, room, colour });
  }

  /** Names the wide slices, and parts them from the next. @param {Strip} strip @param {Track} track @param {(row: number) => string} nameOf */
  #nameSlices(strip, track, nameOf) {
    for (const { row, left, right } of this.#wide(track, NARROWEST_LABEL)) {
      if (!strip.lane.regions && this.recording.spans.sum[row] !== SINGLE) continue;
      if (strip.lane.kind !== "thread")
        this.raster.fill(strip.ground, right - 1, right, strip.ceiling, strip.floor);
      this.#label(strip, nameOf(row), left, right, this.palette.sliceText);
    }
  }

  /**
   * Fills the lane with each slice's own colour, or with one for all if they are too many.
   * @param {Strip} strip @param {Track} track @param {(row: number) => number} numberOf of a colour, or -1
   */
  #colouredSlices({ ground, floor, ceiling }, track, numberOf) {
    const { palette, scale } = this;
    const count = Math.ceil(scale.width);
    /** @type {Layer[]} */
    const layers = [palette.running, ...palette.threads].map((colour) => [
      new Float64Array(count),
      colour,
    ]);
    /** @param {number} row */
    const columnsOfRow = (row) => layers[1 + (numberOf(row) % palette.threads.length)][0];
    if (countIn([track], scale.from, scale.to) > MOST_COLOURED_SLICES * count)
      track.addTo(layers[0][0], scale.from, scale.pixel);
    else track.addEach(columnsOfRow, scale.from, scale.pixel, count);
    this.raster.stack(layers, scale.pixel, ground, floor, ceiling);
  }

  /** @param {Strip} strip */
  #cpu(strip) {
    const { spans, threads } = this.recording;
    const { places } = this.lanes;
    const [track] = this.lanes.tracks(strip.lane, RUNNING);
    this.#colouredSlices(strip, track, (row) =>
      spans.sum[row] === SINGLE ? places[spans.thread[row]] : -1,
    );
    this.#nameSlices(strip, track, (row) => threads[spans.thread[row]].name);
  }

  /** @param {Strip} whole @param {Track} track */
  #regions(whole, track) {
    const { regions } = this.recording;
    const { result } = whole.lane;
    const strip = { ...whole, floor: whole.bottom - STATES_TOP };
    this.#colouredSlices(strip, track, (row) => regions.numberOf(result, row));
    this.#nameSlices(strip, track, (row) => regions.nameOf(result, row));
  }

  /** @param {Strip} strip */
  #thread(strip) {
    const { lanes, palette, raster, scale } = this;
    const { lane, ground, floor, ceiling } = strip;
    const own = palette.threads[lanes.places[lane.threads[0]] % palette.threads.length];
    /** @param {number} state */
    const columns = (state) => this.#columns(lanes.tracks(lane, state));
    /** @type {Layer[]} */
    const layers = [
      [columns(RUNNING), own],
      [columns(OUTSIDE), palette.outside],
      [columns(PREEMPTED), palette.preempted],
      [columns(RUNNABLE), palette.runnable],
    ];
    raster.stack(layers, scale.pixel, ground, floor, ceiling);
    // A thread that ran too briefly to tint a pixel is still not one that slept.
    columns(WAITING).forEach((waited, x) => {
      const ran = layers[0][0][x] >= 1;
      if (waited > 0) raster.fill(ran ? own : palette.waiting, x, x + 1, floor, floor + 1);
    });
    const { spans } = this.recording;
    this.#nameSlices(strip, lanes.tracks(lane, RUNNING)[0], (row) => `CPU ${spans.cpu[row]}`);
    this.#waits(strip);
    const [start, end] = lanes.life(lane).map((time) => scale.x(time));
    if (start >= NARROWEST_NOTE) this.#label(strip, "not started", 0, start, palette.waiting);
    if (end <= scale.width - NARROWEST_NOTE)
      this.#label(strip, "exited", end, scale.width, palette.waiting);
  }

  /** Long waits get their length, and cut ones a point towards the part that is missing. @param {Strip} strip */
  #waits(strip) {
    const { palette, raster, recording } = this;
    for (const state of [WAITING, PREEMPTED]) {
      const [track] = this.lanes.tracks(strip.lane, state);
      for (const { row, left, right } of this.#wide(track, NARROWEST_CUT)) {
        if (recording.spans.sum[row] !== SINGLE) continue;
        const [before, after] = cutsOf(recording, row);
        const middle = (strip.ceiling + strip.floor) / 2;
        for (let i = 0; i < 4; i++) {
          const [top, bottom] = [middle - i - 1, middle + i + 1];
          if (before) raster.fill(palette.faint, left + i, left + i + 1, top, bottom);
          if (after) raster.fill(palette.faint, right - i - 1, right - i, top, bottom);
        }
        const length = `${before || after ? "at least " : ""}${duration(recording.spans.length[row])}`;
        if (state === WAITING && right - left >= NARROWEST_NOTE + (before || after ? 50 : 0))
          this.#label(strip, `waits ${length}`, left + (before ? 4 : 0), right, palette.faint);
      }
    }
  }

  /** Steps on a scale of logarithms, as the values may be orders apart. @param {Strip} whole @param {Track} track */
  #periods(whole, track) {
    const { palette, raster, scale } = this;
    const { history, events } = this.recording;
    const strip = { ...whole, floor: whole.bottom };
    const event = events[this.arrangement.wishes.event];
    const logs = Array.from(track.rows, (row) => Math.log(history.value[row])).filter(isFinite);
    const least = logs.reduce((a, b) => Math.min(a, b), Infinity) - Math.LN2;
    const most = logs.reduce((a, b) => Math.max(a, b), least);
    const [first, end] = track.within(scale.from, scale.to);
    for (let i = first; i < end; i++) {
      const value = history.value[track.rows[i]];
      const [left, right] = [scale.x(track.starts[i]), scale.x(track.ends[i])];
      const share = (Math.log(value) - least) / (most - least);
      const level = strip.floor - share * (strip.floor - strip.ceiling);
      if (value) raster.fill(palette.outside, left, right, level, strip.floor);
      this.#label(strip, value ? amount(event, value) : "by frequency", left, right, palette.text);
    }
  }

  /** The delay, pauses, and the time before and after a result. @param {Strip} strip */
  #unrecorded(strip) {
    const { lane, top, bottom } = strip;
    if (lane.result < 0) return;
    const { scale, palette } = this;
    let left = 0;
    for (const [start, end] of [...this.recording.results[lane.result].windows, [Infinity, 0]]) {
      const right = Math.min(scale.x(start), scale.width);
      if (right - left >= 1) {
        this.raster.hatch(palette.grid, left, right, top, bottom);
        if (lane.kind === "cpus" || lane.kind === "rank")
          this.#label(strip, "not recorded", left, right, palette.faint);
      }
      left = Math.max(0, scale.x(end));
    }
  }

  /** The samples that a lane has room for. @param {Strip} strip */
  #sampleTracks({ lane, floor, bottom }) {
    if (lane.regions || lane.periods || (floor === bottom && this.lanes.hasSwitches(lane)))
      return [];
    return this.lanes.samples(lane, this.arrangement.wishes.event);
  }

  /** The samples' weight in each column; empty if they are few enough to be marked. @param {Strip} strip */
  #density(strip) {
    const { from, to, width } = this.scale;
    const tracks = this.#sampleTracks(strip);
    if (countIn(tracks, from, to) * PIXELS_PER_SAMPLE < width) return new Float64Array();
    // A column has a whole number of samples, which would make an even rate look ragged.
    const columns = this.#columns(tracks);
    return columns.map((own, x) => (own + (columns[x - 1] ?? own) + (columns[x + 1] ?? own)) / 3);
  }

  /** @param {Strip} strip @param {Float64Array} density @param {number} full */
  #samples(strip, density, full) {
    const { palette, raster, scale } = this;
    const { lane, ground, bottom } = strip;
    const top = this.lanes.hasSwitches(lane) ? strip.top + SAMPLES_TOP + 1 : strip.ceiling;
    if (density.length)
      return raster.stack([[density, palette.waiting]], full, ground, bottom, top);
    for (const track of this.#sampleTracks(strip))
      for (const time of track.starts.subarray(...track.within(scale.from, scale.to)))
        raster.fill(palette.sample, scale.x(time) - 0.5, scale.x(time) + 0.5, top, bottom);
  }

  /** What is not known is drawn neither busy nor idle. @param {Strip} strip */
  #losses(strip) {
    const { palette, raster, scale } = this;
    const { lane, ceiling, floor, bottom } = strip;
    /** @param {number} start @param {number} end @param {number} from @param {number} to */
    const mark = (start, end, from, to) =>
      raster.hatch(
        palette.lost,
        scale.x(start),
        Math.max(scale.x(end), scale.x(start) + 2),
        from,
        to,
      );
    for (const track of this.lanes.tracks(lane, UNKNOWN)) {
      const [first, end] = track.within(scale.from, scale.to);
      for (let i = first; i < end; i++)
        if (track.ends[i] > track.starts[i]) mark(track.starts[i], track.ends[i], ceiling, floor);
    }
    const samplesTop = Math.max(ceiling, bottom - (LANE_HEIGHT - SAMPLES_TOP));
    for (const gap of this.lanes.gaps(lane))
      if (gap.kind !== "switches") mark(gap.start, gap.end, samplesTop, bottom);
  }

  /** Joins the lanes where the path goes from one to another, unless it does so too often to see. */
  #turnsOfPath() {
    const { arrangement, lanes, palette, raster, scale } = this;
    const { path, results } = this.recording;
    const tracks = results.map((_, result) => path.ofResult(result));
    if (countIn(tracks, scale.from, scale.to) * PIXELS_PER_TURN > scale.width) return;
    for (const track of tracks) {
      const [first, end] = track.within(scale.from, scale.to);
      for (let i = first + 1; i < end; i++) {
        const [from, to] = [i - 1, i].map((each) =>
          arrangement.rowFor(lanes.byThread[path.thread[track.rows[each]]]),
        );
        if (!from || !to || from === to || track.ends[i - 1] !== track.starts[i]) continue;
        const [x, tops] = [scale.x(track.starts[i]), [from, to].map(this.topOf)];
        raster.fill(
          palette.path,
          x - 0.5,
          x + 0.5,
          Math.min(...tops),
          Math.max(...tops) + STATES_TOP,
        );
      }
    }
  }
}
