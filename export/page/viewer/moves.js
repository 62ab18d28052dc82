// What both the pointer and the keys do to the timeline.

/** @import {Place} from "viewer/slices.js" */
/** @import {Timeline} from "viewer/timeline.js" */
import { zoomed } from "viewer/scale.js";
import { sliceAt } from "viewer/slices.js";

/** @param {Timeline} timeline @param {number} factor @param {number} [pivot] */
export function zoom(timeline, factor, pivot) {
  const view = timeline.view();
  timeline.show(zoomed(view, pivot ?? (view[0] + view[1]) / 2, factor));
}

/** @param {Timeline} timeline @param {number} share of the view's width */
export function pan(timeline, share) {
  const [from, to] = timeline.view();
  timeline.show([from + (to - from) * share, to + (to - from) * share]);
}

/** @param {Timeline} timeline */
export function zoomToSelection(timeline) {
  const { range } = timeline.store.state;
  if (range) timeline.show(zoomed(range, (range[0] + range[1]) / 2, 1.1));
}

/** Its lane is marked, so that the arrow to its waker stays. @param {Timeline} timeline @param {Place | null} place */
export function selectSlice(timeline, place) {
  const slice = place && sliceAt(place);
  if (slice) timeline.store.update({ range: slice.range, lane: place.lane.key });
}
