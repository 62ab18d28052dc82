// The upper half of the page. Only the lanes that are on the screen are drawn or have labels.

/** @import {Row, Wishes} from "viewer/arrangement.js" */
/** @import {Lane, Lanes} from "viewer/lanes.js" */
/** @import {Palette} from "viewer/palette.js" */
/** @import {Range} from "viewer/recording.js" */
/** @import {Place} from "viewer/slices.js" */
/** @import {Store} from "viewer/state.js" */
import { Arrangement, LANE_HEIGHT } from "viewer/arrangement.js";
import { hideArrow, showArrow } from "viewer/arrow.js";
import { fillFitted, freshCanvas, hideTooltip, part, showTooltip } from "viewer/dom.js";
import { duration, timeOfDay } from "viewer/format.js";
import { describe } from "viewer/hover.js";
import { Labels } from "viewer/labels.js";
import { LaneBar, wantsPath } from "viewer/lanebar.js";
import { lineage } from "viewer/lanes.js";
import { Painter, SAMPLES_TOP } from "viewer/painter.js";
import { Raster } from "viewer/raster.js";
import { threadName } from "viewer/recording.js";
import { drawOverview, drawRuler } from "viewer/ruler.js";
import { Scale, confine } from "viewer/scale.js";
import { sliceAt, sliceHolding, wakeOf } from "viewer/slices.js";
import { flip } from "viewer/state.js";

const NOTE_HEIGHT = 2 * LANE_HEIGHT;

/** @typedef {{clientX: number, clientY: number}} Point */

/** @param {HTMLElement} band @param {Scale} scale @param {Range | null} range */
function placeBand(band, scale, range) {
  band.hidden = !range;
  if (!range) return;
  band.style.left = `${scale.x(range[0])}px`;
  band.style.width = `${scale.x(range[1]) - scale.x(range[0])}px`;
}

export class Timeline {
  /** @param {Lanes} lanes @param {Store} store */
  constructor(lanes, store) {
    this.lanes = lanes;
    this.store = store;
    this.recording = lanes.schedule.recording;
    this.extent = this.recording.extent;
    this.scroller = part("lanes", HTMLElement);
    this.plot = part("plot", HTMLElement);
    this.labels = new Labels(lanes, store);
    this.bar = new LaneBar(lanes, store);
    this.raster = new Raster(1, 1);
    /** @type {Arrangement | undefined} until the first frame */
    this.arrangement = undefined;
    /** What each of these was last made for. */
    this.made = { times: "", arrangement: "", lanes: "", overview: "", tooltip: "" };
    /** @type {Point | undefined} where the pointer is over the lanes, the axis or the overview */
    this.pointer = undefined;
    this.dragging = false;
    /** @type {number | undefined} the keyboard's time in the marked lane, until the pointer moves */
    this.cursor = undefined;
    /** @type {string[]} the marked and selected lanes that have been scrolled to */
    this.revealed = [];
    /** @type {{lane: Lane | undefined, room: number}} the last of those, until the user scrolls */
    this.sought = { lane: undefined, room: 0 };
    this.followsLink = false;
    /** Where a row is on the screen. @param {Row} row */
    this.topOf = (row) => row.top - (row.pinned ? 0 : this.scrollTop);
    this.scrollTop = 0;
    store.onLink(() => {
      this.revealed = [];
      this.followsLink = true;
      this.cursor = undefined;
    });
    this.scroller.addEventListener("scroll", () => store.redraw());
    new ResizeObserver(() => store.redraw()).observe(this.scroller);
  }

  view() {
    return confine(this.store.state.view ?? this.extent, this.extent);
  }

  scale() {
    return new Scale(this.view(), this.plot.clientWidth);
  }

  /** @param {Range} wanted */
  show(wanted) {
    const view = confine(wanted, this.extent);
    const all = view[1] - view[0] >= this.extent[1] - this.extent[0];
    this.store.update({ view: all ? null : view });
  }

  /** @param {Point} point */
  timeAt(point) {
    return this.scale().time(point.clientX - this.plot.getBoundingClientRect().left);
  }

  /** Marks a lane, opens its groups and scrolls to it, even if it was marked before. @param {string} key */
  reveal(key) {
    this.revealed = this.store.state.lanes;
    this.store.update({ lane: key });
  }

  markedLane() {
    return this.lanes.byKey.get(this.store.state.lane);
  }

  /** @param {Lane} lane @param {number} time @param {boolean} exact @param {boolean} onSamples @returns {Place} */
  #place(lane, time, exact, onSamples) {
    const { event = -1, showsPath = false } = this.arrangement?.wishes ?? {};
    const inside = Math.min(Math.max(time, this.extent[0]), this.extent[1] - 1);
    const { lanes } = this;
    return { lanes, lane, scale: this.scale(), time: inside, exact, onSamples, event, showsPath };
  }

  /** @param {Point} point */
  placeAt(point) {
    const { top, height } = this.plot.getBoundingClientRect();
    const y = point.clientY - top;
    // The pinned rows come first, and cover those that have scrolled under them.
    const row = this.arrangement?.rows.find((each) => y < this.topOf(each) + each.height);
    if (!row || y < 0 || y >= height) return null;
    return this.#place(row.lane, this.timeAt(point), false, y - this.topOf(row) >= SAMPLES_TOP);
  }

  /** The place of the keyboard's cursor, or else of the pointer. */
  place() {
    const lane = this.markedLane();
    if (lane && this.cursor !== undefined) return this.#place(lane, this.cursor, true, false);
    return this.pointer ? this.placeAt(this.pointer) : null;
  }

  /** The wake-up of the slice that is pointed at, or else of the one that is selected. */
  wake() {
    const place = this.dragging ? null : this.place();
    const { range } = this.store.state;
    const marked = this.markedLane();
    const selected = marked && range && sliceHolding(this.lanes, marked, range[0]);
    const isSelected = selected && selected.range.join() === range.join();
    const candidates = [
      { lane: place?.lane, slice: place && sliceAt(place) },
      { lane: marked, slice: isSelected ? selected : null },
    ];
    for (const { lane, slice } of candidates) {
      const wake = lane && slice && !lane.regions && wakeOf(this.recording, slice.row);
      const waker = wake && this.lanes.byThread[wake.waker];
      if (waker) return { lane, waker, time: wake.time };
    }
    return null;
  }

  /** Brings the tooltip, the cursor and the arrow up to date. */
  showPlace() {
    const { arrangement } = this;
    if (!arrangement) return;
    const scale = this.scale();
    const { range } = this.store.state;
    const place = this.dragging ? null : this.place();
    const found = place && describe(place, range);
    if (found) this.#showTooltip(place, found.content);
    else if (this.made.tooltip) hideTooltip();
    this.made.tooltip = found ? "shown" : "";
    placeBand(part("hovered", HTMLElement), scale, found && found.interval);
    placeBand(part("cursor", HTMLElement), scale, place?.exact ? [place.time, place.time] : null);

    const wake = this.wake();
    const from = wake && arrangement.rowFor(wake.lane);
    if (!from) return hideArrow();
    showArrow({
      scale,
      time: wake.time,
      name: threadName(this.recording.threads[wake.waker.threads[0]]),
      from,
      to: arrangement.rowFor(wake.waker),
      topOf: this.topOf,
      screen: [arrangement.pinnedHeight, this.plot.clientHeight],
    });
  }

  /** Under the lanes if there is room, where it hides neither them nor the arrow. @param {Place} place @param {Node[]} content */
  #showTooltip({ scale, time, lane }, content) {
    const { left, top, bottom } = this.plot.getBoundingClientRect();
    const clientX = left + scale.x(time);
    showTooltip({ clientX, clientY: bottom }, content);
    const row = this.arrangement?.rowFor(lane);
    if (row && part("tooltip", HTMLElement).getBoundingClientRect().top < bottom)
      showTooltip({ clientX, clientY: top + this.topOf(row) + row.height / 2 }, content);
  }

  /** @param {Range | null} range */
  markSelection(range) {
    const band = part("selected", HTMLElement);
    placeBand(band, this.scale(), range);
    band.dataset.length = range ? duration(range[1] - range[0]) : "";
  }

  /** @param {Palette} palette @param {number} chosen the event of the lower half */
  render(palette, chosen) {
    const arrangement = this.#arrangeAndScroll(chosen);
    const { state } = this.store;
    const { event, measured } = arrangement.wishes;
    const scale = this.scale();
    const height = this.scroller.clientHeight;
    const shown = arrangement.rows.filter(
      (row) =>
        row.pinned ||
        (this.topOf(row) + row.height > arrangement.pinnedHeight && this.topOf(row) < height),
    );
    const overview = [scale.width, devicePixelRatio, palette.page.css, event].join();
    const lanes = [overview, height, this.scrollTop, this.made.arrangement].join();
    if (lanes !== this.made.lanes) this.#drawLanes(arrangement, shown, height, palette);
    if (overview !== this.made.overview) {
      const canvas = part("overview-canvas", HTMLCanvasElement);
      drawOverview(canvas, this.lanes, event, scale.width, palette);
    }
    Object.assign(this.made, { lanes, overview });
    this.labels.place(shown, this.topOf, measured);
    this.#drawHead(scale, palette);
    this.markSelection(state.range);
    this.showPlace();
  }

  /** Makes the lanes anew if anything that decides them has changed. @param {number} chosen */
  #arrange(chosen) {
    const { state } = this.store;
    const { events, path } = this.recording;
    const view = this.view();
    const times = [view, state.range].join();
    // The lane that a zoom or a drag is in must not slip from under the pointer.
    let held = this.arrangement?.wishes.held ?? new Map();
    if (times !== this.made.times) {
      const rows = lineage(this.place()?.lane).flatMap(
        (lane) => this.arrangement?.byLane.get(lane) ?? [],
      );
      held = new Map(rows.map(({ lane, place }) => [lane, place]));
    }
    const { order, named } = state;
    const before = this.arrangement?.wishes;
    if (this.followsLink || order !== before?.order || named !== before.named) held = new Map();
    /** @type {Wishes} */
    const wishes = {
      view,
      measured: state.range ?? view,
      order,
      named,
      showsIdle: state.idle === "shown",
      showsPath: path.exists && wantsPath(state, events[chosen]?.name),
      event: events[chosen]?.is_sampled ? chosen : events.findIndex((each) => each.is_sampled),
      toggled: state.toggled,
      kept: this.lanes.named([state.lane, ...state.lanes]),
      held,
    };
    const key = JSON.stringify({ ...wishes, kept: [state.lane, state.lanes], held: held.size });
    if (!this.arrangement || key !== this.made.arrangement) {
      this.arrangement = new Arrangement(this.lanes, wishes);
      this.bar.show(this.arrangement);
    }
    Object.assign(this.made, { times, arrangement: key });
    return this.arrangement;
  }

  /** Also opens the groups of a lane that has just been marked or selected, and scrolls to it. @param {number} chosen */
  #arrangeAndScroll(chosen) {
    const { scroller, store } = this;
    const keys = [`marked ${store.state.lane}`, ...store.state.lanes];
    const fresh = keys.filter((key) => !this.revealed.includes(key));
    const [target] = this.lanes.named(fresh.map((key) => key.replace(/^marked /, "")));
    this.revealed = keys;
    let arrangement = this.#arrange(chosen);
    const closed = lineage(target?.parent).filter((lane) => !arrangement.isOpen(lane));
    if (closed.length) {
      store.correct({ toggled: closed.map(({ key }) => key).reduce(flip, store.state.toggled) });
      arrangement = this.#arrange(chosen);
    }
    this.followsLink = false;

    const noteHeight = arrangement.showsThreads() ? 0 : NOTE_HEIGHT;
    const needed = arrangement.rows.length * LANE_HEIGHT + noteHeight;
    scroller.style.flexBasis = `${Math.max(arrangement.fullHeight(), needed)}px`;
    const room = scroller.clientHeight;
    arrangement.layOut(room - noteHeight);
    part("lanes-height", HTMLElement).style.height =
      `${Math.max(arrangement.height + noteHeight, room)}px`;
    part("lanes-screen", HTMLElement).style.height = `${room}px`;
    // The lane stays in sight if the room changes, as it does while the page is first laid out.
    const isResized = room !== this.sought.room;
    const hasScrolled = !isResized && Math.round(scroller.scrollTop) !== this.scrollTop;
    this.sought = { lane: target ?? (hasScrolled ? undefined : this.sought.lane), room };
    const row =
      this.sought.lane && (target || isResized) && arrangement.byLane.get(this.sought.lane);
    if (row && !row.pinned) {
      const [least, most] = [row.top + row.height - room, row.top - arrangement.pinnedHeight];
      scroller.scrollTop = Math.min(Math.max(scroller.scrollTop, least), most);
    }
    this.scrollTop = Math.round(scroller.scrollTop);
    part("lanes-note", HTMLElement).style.top = `${arrangement.height - this.scrollTop}px`;
    return arrangement;
  }

  /** @param {Arrangement} arrangement @param {Row[]} shown @param {number} height @param {Palette} palette */
  #drawLanes(arrangement, shown, height, palette) {
    const scale = this.scale();
    const canvas = part("lanes-canvas", HTMLCanvasElement);
    const context = freshCanvas(canvas, scale.width, height);
    const { width, height: rows, ratio } = this.raster;
    if (width !== canvas.width || rows !== canvas.height || ratio !== devicePixelRatio)
      this.raster = new Raster(canvas.width, canvas.height);
    const painter = new Painter(this.raster, arrangement, scale, palette, this.topOf);
    painter.paint(shown, this.store.state.lanes);
    context.putImageData(this.raster.image, 0, 0);
    for (const { text, x, y, room, colour } of painter.labels) {
      context.fillStyle = colour.css;
      fillFitted(context, text, x, y, room);
    }
  }

  /** @param {Scale} scale @param {Palette} palette */
  #drawHead(scale, palette) {
    const { range, view } = this.store.state;
    const whole = new Scale(this.extent, scale.width);
    placeBand(part("overview-view", HTMLElement), whole, view && this.view());
    placeBand(part("overview-selected", HTMLElement), whole, range);
    drawRuler(part("ruler", HTMLCanvasElement), scale, palette);
    const { origin } = this.recording;
    part("view-start", HTMLElement).textContent = timeOfDay(origin, scale.from, scale.tick);
    part("view-length", HTMLElement).textContent = duration(scale.to - scale.from);
    part("zoom-selection", HTMLButtonElement).disabled = !range;
  }
}
