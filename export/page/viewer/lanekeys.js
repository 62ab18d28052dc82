// The timeline's keys. Some work from anywhere in the page; the rest move a cursor through the lanes
// while those have the focus.

/** @import {Lane} from "viewer/lanes.js" */
/** @import {Timeline} from "viewer/timeline.js" */
import { LANE_HEIGHT } from "viewer/arrangement.js";
import { part } from "viewer/dom.js";
import { roundStep } from "viewer/format.js";
import { chooseLane, foldLane } from "viewer/labels.js";
import { pan, selectSlice, zoom, zoomToSelection } from "viewer/moves.js";
import { sliceBeside } from "viewer/slices.js";

const KEY_ZOOM = 1.5;
const KEY_PAN = 0.15;
const CURSOR_STEP_PIXELS = 8;

/** @typedef {Record<string, (event: KeyboardEvent) => void>} Bindings */

/** The cursor's time, or the pointer's, or the middle of the view. @param {Timeline} timeline */
function pointedTime(timeline) {
  const [from, to] = timeline.view();
  const time = timeline.cursor ?? (timeline.pointer && timeline.timeAt(timeline.pointer));
  return time !== undefined && time >= from && time <= to ? time : (from + to) / 2;
}

/** Pans as far as it takes to keep the cursor in view. @param {Timeline} timeline @param {Lane} lane @param {number} wanted */
function moveCursor(timeline, lane, wanted) {
  const { extent } = timeline;
  const time = Math.min(Math.max(wanted, extent[0]), extent[1]);
  const [from, to] = timeline.view();
  if (time < from || time > to)
    pan(
      timeline,
      time < from ? (time - from) / (to - from) - KEY_PAN : (time - to) / (to - from) + KEY_PAN,
    );
  timeline.cursor = time;
  timeline.reveal(lane.key);
}

/** @param {Timeline} timeline @param {number} rows downward */
function moveDown(timeline, rows) {
  const shown = timeline.arrangement?.rows ?? [];
  const here = timeline.arrangement?.rowFor(timeline.markedLane());
  const next = here ? shown.indexOf(here) + rows : Math.max(rows, 1) - 1;
  const row = shown[Math.min(Math.max(next, 0), shown.length - 1)];
  if (row) moveCursor(timeline, row.lane, pointedTime(timeline));
}

/** With Shift, it drags the selection's nearer end along. @param {Timeline} timeline @param {Lane} lane @param {number} direction @param {boolean} selects */
function moveAcross(timeline, lane, direction, selects) {
  const { store } = timeline;
  const step = roundStep(timeline.scale().pixel * CURSOR_STEP_PIXELS);
  const before = Math.round(pointedTime(timeline));
  const round = direction > 0 ? Math.floor : Math.ceil;
  moveCursor(timeline, lane, (round(before / step) + direction) * step);
  if (!selects) return;
  const { range } = store.state;
  const anchor = range?.includes(before) ? range[range[0] === before ? 1 : 0] : before;
  const [from, to] = [anchor, timeline.cursor ?? anchor].sort((a, b) => a - b);
  store.update({ range: from < to ? [from, to] : null });
}

/** @param {Timeline} timeline @param {1 | -1} direction */
function stepToSlice(timeline, direction) {
  const place = timeline.place();
  const slice = place && sliceBeside(timeline.lanes, place.lane, place.time, direction);
  if (slice) moveCursor(timeline, place.lane, (slice.range[0] + slice.range[1]) / 2);
}

/** @param {Timeline} timeline */
function goToWaker(timeline) {
  const wake = timeline.wake();
  if (!wake) return;
  timeline.scroller.focus({ preventScroll: true });
  moveCursor(timeline, wake.waker, wake.time);
}

/** @param {Timeline} timeline @returns {Bindings} */
function pageBindings(timeline) {
  /** @param {number} factor */
  const zoomBy = (factor) => () => zoom(timeline, factor, pointedTime(timeline));
  /** The cursor keeps its place on the screen. @param {number} share */
  const panBy = (share) => () => {
    const [before] = timeline.view();
    pan(timeline, share);
    if (timeline.cursor !== undefined) timeline.cursor += timeline.view()[0] - before;
  };
  return {
    w: zoomBy(1 / KEY_ZOOM),
    "+": zoomBy(1 / KEY_ZOOM),
    "=": zoomBy(1 / KEY_ZOOM),
    s: zoomBy(KEY_ZOOM),
    "-": zoomBy(KEY_ZOOM),
    a: panBy(-KEY_PAN),
    d: panBy(KEY_PAN),
    arrowleft: panBy(-KEY_PAN),
    arrowright: panBy(KEY_PAN),
    z: () => zoomToSelection(timeline),
    0: () => timeline.show(timeline.extent),
    ",": () => stepToSlice(timeline, -1),
    ".": () => stepToSlice(timeline, 1),
    g: () => goToWaker(timeline),
    l: () => part("lane-names", HTMLInputElement).select(),
  };
}

/** @param {Timeline} timeline @returns {Bindings} */
function laneBindings(timeline) {
  const { store, scroller } = timeline;
  const free = scroller.clientHeight - (timeline.arrangement?.pinnedHeight ?? 0);
  const page = Math.max(1, Math.floor(free / LANE_HEIGHT) - 1);
  /** @type {Bindings} */
  const always = {
    arrowup: () => moveDown(timeline, -1),
    arrowdown: () => moveDown(timeline, 1),
    pageup: () => moveDown(timeline, -page),
    pagedown: () => moveDown(timeline, page),
    home: () => moveDown(timeline, -Infinity),
    end: () => moveDown(timeline, Infinity),
  };
  const lane = timeline.markedLane();
  if (!lane || timeline.cursor === undefined) return always;
  return {
    ...always,
    arrowleft: (event) => moveAcross(timeline, lane, -1, event.shiftKey),
    arrowright: (event) => moveAcross(timeline, lane, 1, event.shiftKey),
    " ": (event) => chooseLane(store, lane, event.ctrlKey || event.shiftKey),
    enter: () =>
      lane.children.length ? foldLane(store, lane) : selectSlice(timeline, timeline.place()),
  };
}

/**
 * A table keeps its keys, unless the pointer is over the timeline. A list of choices loses the letters,
 * since W and S would choose `wall` and `switches` in it.
 * @param {Timeline} timeline @param {Element | null} focus @param {string} key
 */
function takesKey(timeline, focus, key) {
  if (document.body.matches(".folded, .empty")) return false;
  if (!key.startsWith("arrow")) return !focus?.closest("#content") || Boolean(timeline.pointer);
  if (focus?.closest("select")) return Boolean(timeline.pointer);
  return !focus?.closest("#panel, #splitter, [role=menu]");
}

/** @param {Timeline} timeline */
export function listenToKeys(timeline) {
  const { scroller, store } = timeline;
  addEventListener("keydown", (event) => {
    const focus = event.target instanceof Element ? event.target : null;
    const key = event.key.toLowerCase();
    const isTaken = event.defaultPrevented && !focus?.matches("select");
    if (isTaken || focus?.closest("input, dialog")) return;
    if ((event.ctrlKey && key !== " ") || event.metaKey || event.altKey) return;
    if (key === "escape") return store.update({ range: null, lanes: [] });
    const bindings = {
      ...(takesKey(timeline, focus, key) ? pageBindings(timeline) : {}),
      ...(focus === scroller ? laneBindings(timeline) : {}),
    };
    if (!Object.hasOwn(bindings, key)) return;
    event.preventDefault();
    bindings[key](event);
  });
  scroller.addEventListener("focus", () => {
    if (scroller.matches(":focus-visible") && !timeline.dragging) moveDown(timeline, 0);
  });
  scroller.addEventListener("blur", () => {
    timeline.cursor = undefined;
    timeline.showPlace();
  });
}
