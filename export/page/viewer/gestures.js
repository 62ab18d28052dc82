// The wheel and the drags that zoom, pan and select in the timeline.

/** @import {Range} from "viewer/recording.js" */
/** @import {Timeline} from "viewer/timeline.js" */
import { followDrag, part } from "viewer/dom.js";
import { roundStep } from "viewer/format.js";
import { listenToKeys } from "viewer/lanekeys.js";
import { pan, selectSlice, zoom, zoomToSelection } from "viewer/moves.js";
import { Scale } from "viewer/scale.js";

const WHEEL_PIXELS_PER_DOUBLING = 250;
const PIXELS_PER_WHEEL_LINE = 30;
const SHORTEST_DRAG = 3;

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

/** The keys zoom at the pointer, so its place is kept through drags too. @param {Timeline} timeline @param {HTMLElement} area */
function followPointer(timeline, area) {
  /** @param {PointerEvent | undefined} pointer @param {boolean} dragging */
  const note = (pointer, dragging) => {
    const { clientX, clientY } = timeline.pointer ?? {};
    // A browser also reports a pointer at rest when the page changes under it.
    const moved = pointer && (pointer.clientX !== clientX || pointer.clientY !== clientY);
    if (moved || dragging) timeline.cursor = undefined;
    Object.assign(timeline, { pointer, dragging });
    timeline.showPlace();
  };
  area.addEventListener("pointermove", (event) => note(event, event.buttons !== 0));
  area.addEventListener("pointerdown", (event) => note(event, true));
  area.addEventListener("pointerup", (event) => note(event, false));
  area.addEventListener("pointerleave", () => note(undefined, false));
}

/** @param {Timeline} timeline */
export function listenToGestures(timeline) {
  const [plot, ruler, overview] = ["plot", "ruler", "overview"].map((id) => part(id, HTMLElement));
  for (const area of [plot, ruler, overview]) {
    area.addEventListener("wheel", (event) => onWheel(timeline, event), { passive: false });
    followPointer(timeline, area);
  }
  plot.addEventListener("pointerdown", (press) => {
    if (press.button === 2) return;
    const pans = press.button === 1 || press.shiftKey || press.pointerType === "touch";
    (pans ? dragToPan : dragToSelect)(timeline, press);
  });
  plot.addEventListener("dblclick", (event) => selectSlice(timeline, timeline.placeAt(event)));
  ruler.addEventListener("pointerdown", (press) => dragToPan(timeline, press));
  overview.addEventListener("pointerdown", (press) => dragOverview(timeline, press));

  part("zoom-in", HTMLElement).addEventListener("click", () => zoom(timeline, 1 / 2));
  part("zoom-out", HTMLElement).addEventListener("click", () => zoom(timeline, 2));
  part("zoom-all", HTMLElement).addEventListener("click", () => timeline.show(timeline.extent));
  part("zoom-selection", HTMLElement).addEventListener("click", () => zoomToSelection(timeline));
  listenToKeys(timeline);
}
