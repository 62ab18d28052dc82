// The arrow from a wait to the thread that ended it, at the moment of the wake-up.

/** @import {Row} from "viewer/arrangement.js" */
/** @import {Scale} from "viewer/scale.js" */
import { part } from "viewer/dom.js";

const MIDDLE = 10;
const ROOM_FOR_NAME = 240;

export function hideArrow() {
  part("arrow", HTMLElement).hidden = true;
}

/**
 * @param {object} arrow
 * @param {Scale} arrow.scale
 * @param {number} arrow.time
 * @param {string} arrow.name the waker's
 * @param {Row} arrow.from
 * @param {Row | undefined} arrow.to missing if the waker's lane is hidden
 * @param {(row: Row) => number} arrow.topOf
 * @param {[number, number]} arrow.screen the heights between which lanes that scroll can be seen
 */
export function showArrow({ scale, time, name, from, to, topOf, screen }) {
  const arrow = part("arrow", HTMLElement);
  /** @param {Row} row */
  const middleOf = (row) => topOf(row) + Math.min(MIDDLE, row.height / 2);
  /** @param {number} y */
  const onScreen = (y) => Math.min(Math.max(y, screen[0]), screen[1]);
  const start = from.pinned ? middleOf(from) : onScreen(middleOf(from));
  const wanted = to ? middleOf(to) : Infinity;
  const end = onScreen(wanted);
  const x = Math.min(Math.max(scale.x(time), 2), scale.width - 2);
  const when = time < scale.from ? ", earlier" : time > scale.to ? ", later" : "";
  const where = end === wanted ? "" : to ? (wanted < end ? ", above" : ", below") : ", hidden";
  arrow.hidden = from === to;
  arrow.dataset.to = to?.lane.key ?? "";
  arrow.classList.toggle("up", end < start);
  arrow.classList.toggle("far", Boolean(when || where));
  arrow.classList.toggle("leftward", x > scale.width - ROOM_FOR_NAME);
  arrow.children[0].textContent = `woken by ${name}${when}${where}`;
  const [top, height] = [Math.min(start, end), Math.abs(end - start)];
  Object.assign(arrow.style, { left: `${x}px`, top: `${top}px`, height: `${height}px` });
}
