// The upper half of the page. Only the lanes that are on the screen are drawn or have labels.

/** @import {Place} from "viewer/hover.js" */
/** @import {Lane, Lanes} from "viewer/lanes.js" */
/** @import {Palette} from "viewer/palette.js" */
/** @import {Range} from "viewer/recording.js" */
/** @import {Store} from "viewer/state.js" */
import {
  button,
  element,
  fillFitted,
  freshCanvas,
  hideTooltip,
  part,
  showTooltip,
} from "viewer/dom.js";
import { duration, timeOfDay } from "viewer/format.js";
import { describe } from "viewer/hover.js";
import { LANE_HEIGHT, Painter } from "viewer/painter.js";
import { Raster } from "viewer/raster.js";
import { drawOverview, drawRuler } from "viewer/ruler.js";
import { Scale, confine } from "viewer/scale.js";
import { flip } from "viewer/state.js";

const INDENT = 12;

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
    this.extent = lanes.schedule.recording.extent;
    this.scroller = part("lanes", HTMLElement);
    this.plot = part("plot", HTMLElement);
    this.rows = lanes.visible([]);
    this.raster = new Raster(1, 1);
    this.event = -1;
    /** What each canvas was last drawn for. */
    this.drawn = { lanes: "", overview: "" };
    /** @type {MouseEvent | undefined} where the pointer rests on the lanes */
    this.pointer = undefined;
    /** @type {Map<string, HTMLElement>} kept between frames, so that they keep the focus */
    this.labels = new Map();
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

  /** @param {MouseEvent} pointer */
  timeAt(pointer) {
    return this.scale().time(pointer.clientX - this.plot.getBoundingClientRect().left);
  }

  /** @param {MouseEvent} pointer @returns {Place | null} */
  placeAt(pointer) {
    const y = pointer.clientY - this.plot.getBoundingClientRect().top + this.scroller.scrollTop;
    const row = this.rows[Math.floor(y / LANE_HEIGHT)];
    if (!row) return null;
    const { lanes, event } = this;
    const time = Math.min(Math.max(this.timeAt(pointer), this.extent[0]), this.extent[1] - 1);
    return { lanes, event, lane: row.lane, scale: this.scale(), time, y: y % LANE_HEIGHT };
  }

  /** @param {MouseEvent | undefined} pointer */
  hover(pointer) {
    const place = pointer && this.placeAt(pointer);
    const { range } = this.store.state;
    const found = place ? describe(place, range) : null;
    if (pointer && found) showTooltip(pointer, found.content);
    else if (this.pointer) hideTooltip();
    this.pointer = pointer;
    const interval = found && found.interval !== range ? found.interval : null;
    placeBand(part("hovered", HTMLElement), this.scale(), interval);
  }

  /** @param {Range | null} range */
  markSelection(range) {
    const band = part("selected", HTMLElement);
    placeBand(band, this.scale(), range);
    band.dataset.length = range ? duration(range[1] - range[0]) : "";
  }

  /** @param {Palette} palette @param {number} event whose samples to draw, or -1 */
  render(palette, event) {
    const { state } = this.store;
    this.event = event;
    this.rows = this.lanes.visible(state.toggled);
    part("lanes-height", HTMLElement).style.height = `${this.rows.length * LANE_HEIGHT}px`;
    const height = this.scroller.clientHeight;
    part("lanes-screen", HTMLElement).style.height = `${height}px`;
    const scale = this.scale();

    const { scrollTop } = this.scroller;
    const first = Math.floor(scrollTop / LANE_HEIGHT);
    const shown = this.rows
      .slice(first, Math.ceil((scrollTop + height) / LANE_HEIGHT))
      .map((row, i) => ({ ...row, top: (first + i) * LANE_HEIGHT - scrollTop }));
    const look = [scale.width, devicePixelRatio, palette.page.css, event].join();
    const drawing = [
      look,
      scale.from,
      scale.to,
      height,
      scrollTop,
      state.lanes,
      "",
      state.toggled,
    ].join();
    if (drawing !== this.drawn.lanes) this.#drawLanes(shown, scale, height, palette);
    if (look !== this.drawn.overview)
      drawOverview(
        part("overview-canvas", HTMLCanvasElement),
        this.lanes,
        event,
        scale.width,
        palette,
      );
    this.drawn = { lanes: drawing, overview: look };
    this.#placeLabels(shown, state.range ?? this.view());
    this.#drawHead(scale, palette);
    this.markSelection(state.range);
    this.hover(this.pointer);
  }

  /** @param {{lane: Lane, top: number}[]} shown @param {Scale} scale @param {number} height @param {Palette} palette */
  #drawLanes(shown, scale, height, palette) {
    const canvas = part("lanes-canvas", HTMLCanvasElement);
    const context = freshCanvas(canvas, scale.width, height);
    const { width, height: rows, ratio } = this.raster;
    if (width !== canvas.width || rows !== canvas.height || ratio !== devicePixelRatio)
      this.raster = new Raster(canvas.width, canvas.height);
    this.raster.pixels.fill(palette.page.pixel);
    const painter = new Painter(this.raster, this.lanes, scale, palette, this.event);
    for (const { lane, top } of shown)
      painter.paint(lane, top, this.store.state.lanes.includes(lane.key));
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
    const { origin } = this.lanes.schedule.recording;
    part("view-start", HTMLElement).textContent = timeOfDay(origin, scale.from, scale.tick);
    part("view-length", HTMLElement).textContent = duration(scale.to - scale.from);
    part("zoom-selection", HTMLButtonElement).disabled = !range;
  }

  /** @param {Lane} lane @param {number} depth */
  #makeLabel(lane, depth) {
    const { store } = this;
    const fold = button("", () => store.update({ toggled: flip(store.state.toggled, lane.key) }), {
      class: "fold",
      "aria-label": `Open or close ${lane.name}`,
    });
    fold.disabled = !lane.children.length;
    const choose = element(
      "button",
      { type: "button", class: "choose", title: `${lane.name} ${lane.detail}` },
      element("span", { class: "name" }, lane.name),
      element("span", { class: "detail" }, lane.detail),
      element("span", { class: "busy" }),
    );
    choose.addEventListener("click", (event) => {
      const { lanes } = store.state;
      const adds = event.ctrlKey || event.metaKey || event.shiftKey || lanes.join() === lane.key;
      store.update({ lanes: adds ? flip(lanes, lane.key) : [lane.key] });
    });
    const label = element("div", { class: "lane", "data-key": lane.key }, fold, choose);
    label.classList.toggle("group", lane.children.length > 0);
    Object.assign(label.style, { height: `${LANE_HEIGHT}px`, paddingLeft: `${depth * INDENT}px` });
    return label;
  }

  /**
   * @param {{lane: Lane, depth: number, open: boolean, top: number}[]} shown
   * @param {Range} range over which each label gives the utilisation
   */
  #placeLabels(shown, range) {
    const before = this.labels;
    this.labels = new Map();
    for (const { lane, depth, open, top } of shown) {
      const label = before.get(lane.key) ?? this.#makeLabel(lane, depth);
      const [fold, choose] = label.children;
      label.style.top = `${top}px`;
      fold.ariaExpanded = String(open);
      choose.ariaPressed = String(this.store.state.lanes.includes(lane.key));
      const busy = this.lanes.hasSwitches(lane) ? this.lanes.average(lane, range) : NaN;
      choose.children[2].textContent = Number.isNaN(busy) ? "" : `${(100 * busy).toFixed(0)}%`;
      this.labels.set(lane.key, label);
    }
    if ([...before.keys()].join() !== [...this.labels.keys()].join()) {
      const focused = document.activeElement;
      part("labels", HTMLElement).replaceChildren(...this.labels.values());
      if (focused instanceof HTMLElement) focused.focus({ preventScroll: true });
    }
  }
}
