// Which lanes are shown, in what order, and where: the busy first, and the CPUs always on screen.

/** @import {Lane, Lanes} from "viewer/lanes.js" */
/** @import {Range} from "viewer/recording.js" */
import { MOST_OPEN_CPUS, isCpus, lineage } from "viewer/lanes.js";
import { OUTSIDE, PREEMPTED, RUNNABLE, RUNNING, UNKNOWN } from "viewer/recording.js";
import { amountIn, countIn, remembered } from "viewer/track.js";

export const LANE_HEIGHT = 24;
const THINNEST_LANE = 4;
// Of the height that the lanes have.
const MOST_PINNED_SHARE = 0.5;
const ACTIVE_STATES = [RUNNING, OUTSIDE, PREEMPTED, RUNNABLE, UNKNOWN];
const SORTED_KINDS = ["host", "rank", "process", "thread"];
const BY_NAME = new Intl.Collator("en", { numeric: true });

/**
 * @typedef {object} Row
 * @property {Lane} lane
 * @property {number} depth
 * @property {number} place among those shown in its group
 * @property {boolean} open
 * @property {boolean} pinned it stays while the others scroll
 * @property {number} top before any scrolling
 * @property {number} height
 */

/**
 * @typedef {object} Wishes
 * @property {Range} view
 * @property {Range} measured the time whose use decides the order
 * @property {string} order "start", "name", or anything else for the busiest first
 * @property {string} named a pattern
 * @property {boolean} showsIdle
 * @property {boolean} showsPath
 * @property {number} event whose samples are drawn, or -1
 * @property {string[]} toggled
 * @property {Lane[]} kept shown even if they are idle, or have another name
 * @property {Map<Lane, number>} held places that lanes keep whatever the order
 */

/** A name matches as plain text or as a regular expression, so `c++` needs no escapes. @param {string} pattern */
function matcher(pattern) {
  let expression = /(?!)/;
  try {
    expression = new RegExp(pattern, "i");
  } catch {
    // It is plain text, or still being typed.
  }
  return (/** @type {Lane} */ { name, detail }) =>
    [name, detail, `${name} ${detail}`].some(
      (text) => text.toLowerCase().includes(pattern.toLowerCase()) || expression.test(text),
    );
}

export class Arrangement {
  /** @param {Lanes} lanes @param {Wishes} wishes */
  constructor(lanes, wishes) {
    this.lanes = lanes;
    this.wishes = wishes;
    this.recording = lanes.schedule.recording;
    this.kept = new Set([...wishes.kept.flatMap(lineage), ...wishes.held.keys()]);
    this.matches = matcher(wishes.named);
    /** @type {(lane: Lane) => boolean} */
    this.holdsMatch = remembered((/** @type {Lane} */ lane) =>
      [...lane.children, ...lane.regionLanes].some(
        (each) => this.matches(each) || this.holdsMatch(each),
      ),
    );
    /** @type {(lane: Lane) => boolean} */
    this.isActive = remembered((/** @type {Lane} */ lane) => this.#isActive(lane));
    /** @type {Row[]} */
    this.rows = [];
    /** @type {Lane[]} those that the name lets through, but that have nothing in view */
    this.idle = [];
    this.#add(lanes.top, 0, !wishes.named);
    this.byLane = new Map(this.rows.map((row) => [row.lane, row]));
    this.pinnedHeight = 0;
    this.height = 0;
  }

  /** @param {Lane} lane */
  isOpen(lane) {
    const opens = lane.open || (this.wishes.named !== "" && this.holdsMatch(lane));
    return opens !== this.wishes.toggled.includes(lane.key);
  }

  /** The lane's row, or that of the closed group that holds it. @param {Lane | undefined} lane */
  rowFor(lane) {
    const shown = lineage(lane).find((each) => this.byLane.has(each));
    const row = shown && this.byLane.get(shown);
    return shown === lane || !row?.open ? row : undefined;
  }

  /** With no lane hidden. The timeline asks for this much, so that it keeps its size in a zoom. */
  fullHeight() {
    /** @type {(all: Lane[]) => number} */
    const count = (all) =>
      all.reduce((sum, lane) => {
        const inside = this.isOpen(lane) ? count(lane.children) : 0;
        return sum + Number(this.#suitsEvent(lane)) + lane.regionLanes.length + inside;
      }, 0);
    return count(this.lanes.top) * LANE_HEIGHT;
  }

  /** Gives the rows their places. CPU lanes get thinner to stay on screen. @param {number} room */
  layOut(room) {
    const [sum] = this.rows;
    const most = room * MOST_PINNED_SHARE - LANE_HEIGHT;
    const pinsSum = sum?.lane.kind === "cpus" && most >= 0;
    const cpus = pinsSum ? this.rows.filter(({ lane }) => lane.parent === sum.lane) : [];
    const fits = this.rows.length * LANE_HEIGHT <= room;
    const thin = fits ? LANE_HEIGHT : Math.min(LANE_HEIGHT, Math.floor(most / cpus.length));
    const pinned = Number(pinsSum) + (thin >= THINNEST_LANE ? cpus.length : 0);
    this.height = this.pinnedHeight = 0;
    this.rows.forEach((row, i) => {
      row.pinned = i < pinned;
      row.top = this.height;
      row.height = row.pinned && i ? thin : LANE_HEIGHT;
      this.height += row.height;
      if (row.pinned) this.pinnedHeight = this.height;
    });
  }

  /** @param {Lane[]} all @param {number} depth @param {boolean} inMatch a group of theirs has the name */
  #add(all, depth, inMatch) {
    const wanted = all.filter((lane) => this.#isWanted(lane, inMatch));
    const shown = this.#sorted(wanted);
    for (const [lane, place] of this.wishes.held)
      if (shown.includes(lane)) shown.splice(place, 0, ...shown.splice(shown.indexOf(lane), 1));
    shown.forEach((lane, place) => {
      const open = this.isOpen(lane);
      this.rows.push({ lane, depth, place, open, pinned: false, top: 0, height: LANE_HEIGHT });
      const inner = [...lane.regionLanes, ...(open ? lane.children : [])];
      if (inner.length)
        this.#add(inner, depth + 1, inMatch || this.matches(lane) || this.#isFixed(lane));
      // A group may be busy only in lanes that the name leaves out.
      const isHollow = lane.children.length && open && this.rows.at(-1)?.lane === lane;
      if (isHollow && !inMatch && !this.kept.has(lane)) this.rows.pop();
    });
  }

  /** The CPUs of a single result are there whatever the name. @param {Lane} lane */
  #isFixed(lane) {
    return lane.kind === "cpus" && !lane.parent;
  }

  /** @param {Lane} lane */
  #suitsEvent(lane) {
    return !lane.periods || lane.detail === this.recording.events[this.wishes.event]?.name;
  }

  /** @param {Lane} lane @param {boolean} inMatch */
  #isWanted(lane, inMatch) {
    if (!this.#suitsEvent(lane)) return false;
    if (this.kept.has(lane) || this.#isFixed(lane)) return true;
    if (!inMatch && !this.matches(lane) && !this.holdsMatch(lane)) return false;
    const { parent } = lane;
    const amongFewCpus = parent && this.#isFixed(parent) && parent.capacity <= MOST_OPEN_CPUS;
    if (amongFewCpus || lane.periods || lane.kind === "cpus" || this.isActive(lane)) return true;
    this.idle.push(lane);
    return this.wishes.showsIdle;
  }

  /** Whether it does anything in view but wait. @param {Lane} lane */
  #isActive(lane) {
    const { lanes } = this;
    const { view, event } = this.wishes;
    if (lane.regions) return countIn([lane.regions], ...view) > 0;
    if (lane.children.length || lane.periods) return lane.children.some(this.isActive);
    return (
      ACTIVE_STATES.some((state) => amountIn(lanes.tracks(lane, state), ...view) > 0) ||
      countIn(lanes.samples(lane, event), ...view) > 0 ||
      lane.regionLanes.some(this.isActive) ||
      this.#isOnPath(lane)
    );
  }

  /** Whether the critical path is drawn in it. @param {Lane} lane */
  #isOnPath({ threads }) {
    const { view, showsPath } = this.wishes;
    return showsPath && amountIn(threads.map(this.recording.path.ofThread), ...view) > 0;
  }

  /** Lanes that show the same percentage keep their order, so noise does not shuffle ranks. @param {Lane} lane */
  #use(lane) {
    const { lanes } = this;
    const { measured, event } = this.wishes;
    if (!lanes.hasSwitches(lane)) return amountIn(lanes.samples(lane, event), ...measured);
    const share = 100 * lanes.average(lane, measured) || 0;
    return share < 0.5 ? share : Math.round(share);
  }

  /** CPUs, sample-after values and regions come first, as they were. @param {Lane[]} all */
  #sorted(all) {
    const { order } = this.wishes;
    const sorted = all.filter((lane) => SORTED_KINDS.includes(lane.kind));
    const use = remembered((/** @type {Lane} */ lane) => this.#use(lane));
    const onPath = remembered((/** @type {Lane} */ lane) => Number(this.#isOnPath(lane)));
    if (order === "name") sorted.sort((a, b) => BY_NAME.compare(a.name, b.name));
    else if (order !== "start") sorted.sort((a, b) => onPath(b) - onPath(a) || use(b) - use(a));
    return [...all.filter((lane) => !SORTED_KINDS.includes(lane.kind)), ...sorted];
  }

  /** Whether anything but CPUs and sample-after values is shown. */
  showsThreads() {
    return this.rows.some(({ lane }) => !isCpus(lane) && !lane.periods);
  }
}
