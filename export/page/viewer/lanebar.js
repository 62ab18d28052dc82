// The controls above the lanes, and what the timeline says when it has no thread to show.

/** @import {Arrangement} from "viewer/arrangement.js" */
/** @import {Lanes} from "viewer/lanes.js" */
/** @import {State, Store} from "viewer/state.js" */
import { button, part } from "viewer/dom.js";
import { count, counted } from "viewer/format.js";
import { OUTSIDE, WAITING } from "viewer/recording.js";
import { amountIn } from "viewer/track.js";

/** @param {State} state @param {string} event */
export const wantsPath = ({ path }, event) =>
  path === "shown" || (path !== "hidden" && event === "critical-path");

/** Why no thread does anything in view. @param {Arrangement} arrangement */
function whyIdle({ lanes, recording, wishes, idle }) {
  const { view, named, event } = wishes;
  if (!lanes.top.some((lane) => lanes.recorded(lane, view) > 0))
    return "Nothing was recorded in this time: sampling was off.";
  if (lanes.lostIn([], view).length)
    return "Records were lost in this time, so what ran is not known.";
  const which = named ? `No thread named like “${named}”` : "No thread";
  if (!idle.some((lane) => lanes.hasSwitches(lane)))
    return `${which} has a sample of ${recording.events[event]?.name} in this time.`;
  const threads = [...new Set(idle.flatMap((lane) => lane.threads))];
  const own = (/** @type {number} */ id) => [lanes.schedule.threadTrack(id, WAITING)];
  const waiting = threads.filter((id) => amountIn(own(id), ...view) > 0).length;
  const filtered = recording.results.some((result) => result.filtered);
  const gone = `not started${filtered ? ", exited or filtered out" : " or exited"}`;
  const parts = [
    waiting && `${count(waiting)} waiting`,
    waiting < threads.length && `${count(threads.length - waiting)} ${gone}`,
  ];
  return `${which} ran in this time: ${parts.filter(Boolean).join(", ") || "there is none"}.`;
}

export class LaneBar {
  /** @param {Lanes} lanes @param {Store} store */
  constructor(lanes, store) {
    this.store = store;
    this.named = part("lane-names", HTMLInputElement);
    this.order = part("lane-order", HTMLSelectElement);
    this.idle = part("show-idle", HTMLButtonElement);
    this.path = part("show-path", HTMLButtonElement);
    this.note = part("lanes-note", HTMLElement);
    this.said = "";
    this.named.addEventListener("input", () => store.update({ named: this.named.value }));
    this.named.addEventListener("keydown", (event) => {
      if (event.key === "Enter") part("lanes", HTMLElement).focus();
    });
    this.order.addEventListener("change", () => store.update({ order: this.order.value }));
    this.idle.addEventListener("click", () =>
      store.update({ idle: store.state.idle === "shown" ? "" : "shown" }),
    );
    this.path.addEventListener("click", () =>
      store.update({ path: this.path.ariaPressed === "true" ? "hidden" : "shown" }),
    );

    const { path, history, results, spans } = lanes.schedule.recording;
    this.path.disabled = !path.exists;
    if (!path.exists)
      this.path.title = results.every((result) => result.has_wakers)
        ? "To draw the critical path, make the page with --event critical-path"
        : "The critical path needs wakers, which are recorded with root or CAP_PERFMON";
    part("path-doubts", HTMLElement).textContent = path.doubts.join(". ");
    const absent = {
      outside: !spans.state.includes(OUTSIDE),
      lost: results.every((result) => !result.gaps.length),
      stolen: !history.hasStolen,
    };
    for (const [name, hidden] of Object.entries(absent))
      part(`legend-${name}`, HTMLElement).hidden = hidden;
  }

  /** @param {Arrangement} arrangement */
  show(arrangement) {
    const { named, order, showsIdle, showsPath } = arrangement.wishes;
    if (this.named.value !== named) this.named.value = named;
    this.order.value = ["start", "name"].includes(order) ? order : "";
    const empty = arrangement.idle.filter((lane) => !lane.regions);
    const threads = new Set(empty.flatMap((lane) => lane.threads));
    const idle = threads.size + empty.filter((lane) => lane.kind === "cpu").length;
    this.idle.textContent = `${count(idle)} idle ${showsIdle ? "shown" : "hidden"}`;
    this.idle.ariaPressed = String(showsIdle);
    this.path.ariaPressed = String(showsPath);
    part("path-doubts", HTMLElement).hidden =
      !showsPath || !arrangement.recording.path.doubts.length;
    this.#explain(arrangement, idle);
  }

  /** @param {Arrangement} arrangement @param {number} idle */
  #explain(arrangement, idle) {
    const { store, note } = this;
    note.hidden = arrangement.showsThreads();
    if (note.hidden) return;
    const { named, view } = store.state;
    const unmatched = named && !arrangement.idle.length;
    const why = unmatched ? `No thread's lane is named like “${named}”.` : whyIdle(arrangement);
    /** @type {[unknown, string, Partial<State>][]} */
    const ways = [
      [named, "Clear the name", { named: "" }],
      [idle, `Show ${counted(idle, "idle lane")}`, { idle: "shown" }],
      [view && !unmatched, "Show all of the time", { view: null }],
    ];
    const offered = ways.filter(([applies]) => applies);
    const saying = [why, ...offered.map(([, label]) => label)].join();
    if (saying === this.said) return;
    this.said = saying;
    note.replaceChildren(
      why,
      ...offered.map(([, label, to]) => button(label, () => store.update(to))),
    );
  }
}
