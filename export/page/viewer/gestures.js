// The wheel, drags and keys that zoom, pan and select in the timeline.

/** @import {Range} from "viewer/recording.js" */
/** @import {Timeline} from "viewer/timeline.js" */
import { followDrag, part } from "viewer/dom.js";
import { roundStep } from "viewer/format.js";
import { sliceAt } from "viewer/hover.js";
import { Scale, zoomed } from "viewer/scale.js";

const WHEEL_PIXELS_PER_DOUBLING = 250;
const PIXELS_PER_WHEEL_LINE = 30;
const KEY_ZOOM = 1.5;
const KEY_PAN = 0.15;
const SHORTEST_DRAG = 3;

/** @param {Timeline} timeline @param {number} factor @param {number} [pivot] */
function zoom(timeline, factor, pivot) {
  const view = timeline.view();
  timeline.show(zoomed(view, pivot ?? (view[0] + view[1]) / 2, factor));
}

/** @param {Timeline} timeline @param {number} share of the view's width */
function pan(timeline, share) {
  const [from, to] = timeline.view();
  timeline.show([from + (to - from) * share, to + (to - from) * share]);
}

/** @param {Timeline} timeline */
function zoomToSelection(timeline) {
  const { range } = timeline.store.state;
  if (range) timeline.show(zoomed(range, (range[0] + range[1]) / 2, 1.1));
}

/** @param {Timeline} timeline @param {WheelEvent} event */
function onWheel(timeline, event) {
  event.preventDefault();
  const unit = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : PIXELS_PER_WHEEL_LINE;
  const [across, down] = [event.deltaX * unit, event.deltaY * unit];
  if (event.shiftKey || Math.abs(across) > Math.abs(down))
    pan(timeline, (across || down) / timeline.scale().width);
  else zoom(timeline, 2 ** (down / WHEEL_PIXELS_PER_DOUBLING), timeline.timeAt(event));
}

/** @param {Timeline} timeline @param {PointerEvent} press */
function dragToPan(timeline, press) {
  const { from, to, pixel } = timeline.scale();
  const { scrollTop } = timeline.scroller;
  followDrag(press, (event) => {
    const shift = (press.clientX - event.clientX) * pixel;
    timeline.scroller.scrollTop = scrollTop + press.clientY - event.clientY;
    timeline.show([from + shift, to + shift]);
  });
}

/** A click with no drag clears the selected time. @param {Timeline} timeline @param {PointerEvent} press */
function dragToSelect(timeline, press) {
  const { from, to, pixel } = timeline.scale();
  // Round ends are easy to type after --from and --to.
  const step = roundStep(pixel / 2);
  /** @param {PointerEvent} event @returns {Range | null} */
  const rangeTo = (event) => {
    if (Math.abs(event.clientX - press.clientX) < SHORTEST_DRAG) return null;
    const [a, b] = [press, event].map((end) =>
      Math.min(Math.max(Math.round(timeline.timeAt(end) / step) * step, from), to),
    );
    return a === b ? null : [Math.round(Math.min(a, b)), Math.round(Math.max(a, b))];
  };
  followDrag(
    press,
    (event) => timeline.markSelection(rangeTo(event)),
    (event) => timeline.store.update({ range: rangeTo(event) }),
  );
}

/** @param {Timeline} timeline @param {PointerEvent} press */
function dragOverview(timeline, press) {
  const { left, width } = part("overview", HTMLElement).getBoundingClientRect();
  const whole = new Scale(timeline.extent, width);
  const [from, to] = timeline.view();
  const pressed = whole.time(press.clientX - left);
  const grip = pressed >= from && pressed <= to ? pressed - from : (to - from) / 2;
  /** @param {PointerEvent} event */
  const move = (event) => {
    const start = whole.time(event.clientX - left) - grip;
    timeline.show([start, start + to - from]);
  };
  move(press);
  followDrag(press, move);
}

/** @param {Timeline} timeline */
function listenToKeys(timeline) {
  const pointed = () => timeline.pointer && timeline.timeAt(timeline.pointer);
  /** @type {[string[], () => void][]} */
  const bindings = [
    [["w", "+", "="], () => zoom(timeline, 1 / KEY_ZOOM, pointed())],
    [["s", "-"], () => zoom(timeline, KEY_ZOOM, pointed())],
    [["a", "arrowleft"], () => pan(timeline, -KEY_PAN)],
    [["d", "arrowright"], () => pan(timeline, KEY_PAN)],
    [["z"], () => zoomToSelection(timeline)],
    [["0"], () => timeline.show(timeline.extent)],
    [["escape"], () => timeline.store.update({ range: null, lanes: [] })],
  ];
  addEventListener("keydown", (event) => {
    const typing = event.target instanceof Element && event.target.closest("input, select, dialog");
    if (typing || event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey) return;
    const binding = bindings.find(([keys]) => keys.includes(event.key.toLowerCase()));
    if (binding) event.preventDefault();
    binding?.[1]();
  });
}

/** @param {Timeline} timeline */
export function listenToGestures(timeline) {
  const [plot, ruler, overview] = ["plot", "ruler", "overview"].map((id) => part(id, HTMLElement));
  for (const area of [plot, ruler, overview])
    area.addEventListener("wheel", (event) => onWheel(timeline, event), { passive: false });
  plot.addEventListener("pointerdown", (press) => {
    if (press.button === 2) return;
    timeline.hover(undefined);
    const pans = press.button === 1 || press.shiftKey || press.pointerType === "touch";
    (pans ? dragToPan : dragToSelect)(timeline, press);
  });
  plot.addEventListener("dblclick", (event) => {
    const place = timeline.placeAt(event);
    const slice = place && sliceAt(place);
    if (slice) timeline.store.update({ range: slice.range });
  });
  plot.addEventListener("pointermove", (event) => event.buttons || timeline.hover(event));
  plot.addEventListener("pointerleave", () => timeline.hover(undefined));
  ruler.addEventListener("pointerdown", (press) => dragToPan(timeline, press));
  overview.addEventListener("pointerdown", (press) => dragOverview(timeline, press));

  part("zoom-in", HTMLElement).addEventListener("click", () => zoom(timeline, 1 / 2));
  part("zoom-out", HTMLElement).addEventListener("click", () => zoom(timeline, 2));
  part("zoom-all", HTMLElement).addEventListener("click", () => timeline.show(timeline.extent));
  part("zoom-selection", HTMLElement).addEventListener("click", () => zoomToSelection(timeline));
  listenToKeys(timeline);
}
