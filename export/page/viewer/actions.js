// What can be done with a function, a module or a lane, from any row or box that stands for one.

/** @import {Selection} from "viewer/selection.js" */
/** @import {State} from "viewer/state.js" */
/** @import {Action} from "viewer/view.js" */
import { linkToModule } from "viewer/functions.js";

/**
 * @typedef {object} Host
 * @property {(changes: Partial<State>) => void} go
 * @property {(lane: string) => void} showLane
 */

export class Actions {
  /** @param {Host} host @param {Selection} selection @param {number} event */
  constructor(host, selection, event) {
    this.host = host;
    this.selection = selection;
    this.event = event;
  }

  /** @param {string} label @param {string | undefined} key @param {Partial<State>} changes @returns {Action} */
  going(label, key, changes) {
    return { label, key, run: () => this.host.go(changes) };
  }

  /** @param {string} label @param {string | undefined} key @param {"focus" | "ignore" | "hide" | "module"} field @param {string} link */
  #filtering(label, key, field, link) {
    const links = [...new Set([...this.selection.state[field], link])];
    // Paths change when frames go, but the marked function is found again.
    const place = field === "hide" || field === "module" ? { row: [], zoom: [] } : {};
    return this.going(label, key, { [field]: links, ...place });
  }

  /**
   * A lane's key, or "" if there is none.
   * @param {"thread" | "process" | "cpu" | "rank" | "host"} kind @param {number} id a thread, a slot or a result
   */
  laneOf(kind, id) {
    return this.selection.lanes.keyOf(kind, id);
  }

  /** @param {() => number} findThread @returns {Action} */
  toBusiestLane(findThread) {
    const run = () => this.host.showLane(this.laneOf("thread", findThread()));
    return { label: "Show the lane of its busiest thread", key: "l", run };
  }

  /** @param {string[]} links */
  #toLaneOf(links) {
    const { selection, event } = this;
    return this.toBusiestLane(() => {
      const holds = selection.stacks.holding(selection.stacks.functions.marks(links));
      return selection.heaviestThread(event, (node) => holds[node]);
    });
  }

  /** @param {number} id @param {string} [event] to go on with, if the view is not of the chosen one */
  ofFunction(id, event) {
    const { stacks, recording } = this.selection;
    const link = stacks.functions.linkTo(id);
    const { name, module } = stacks.functions.list[id];
    const about = { function: link, ...(event && { event }) };
    const onRanks = { tab: "ranks", ...about, row: [link], open: [[link]], closed: [] };
    return [
      module && this.going("Source and instructions", "v", { tab: "source", ...about }),
      this.going("Callers and callees", "c", { tab: "callers", ...about }),
      recording.results.length > 1 && this.going("Across ranks", "r", onRanks),
      this.#toLaneOf([link]),
      this.#filtering("Focus: only the stacks that have it", "f", "focus", link),
      this.#filtering("Ignore the stacks that have it", "i", "ignore", link),
      this.#filtering("Hide it: its cost goes to its caller", "h", "hide", link),
      module && this.#filtering(`Hide all of ${module}`, undefined, "hide", linkToModule(module)),
      module && this.#filtering(`Hide all but ${module}`, undefined, "module", module),
      navigator.clipboard && {
        label: "Copy its name",
        run: () => navigator.clipboard.writeText(name),
      },
    ].filter((action) => typeof action === "object");
  }

  /** @param {string} module */
  ofModule(module) {
    const { functions } = this.selection.stacks;
    const link = functions.byName.get(module)?.some((id) => !functions.list[id].module)
      ? module
      : linkToModule(module);
    return [
      this.#toLaneOf([link]),
      this.#filtering("Focus: only the stacks that have it", "f", "focus", link),
      this.#filtering("Ignore the stacks that have it", "i", "ignore", link),
      this.#filtering("Hide it: its cost goes to its callers", "h", "hide", link),
      ...(link === module ? [] : [this.#filtering("Hide all but it", undefined, "module", module)]),
    ];
  }

  /** @param {string} lane its key, or "" if there is none @returns {Action[]} */
  ofLane(lane) {
    const show = () => this.host.showLane(lane);
    const select = () => {
      this.host.go({ lanes: [lane] });
      show();
    };
    const actions = [
      { label: "Show its lane", key: "l", run: show },
      { label: "Focus: select its lane", key: "f", run: select },
    ];
    return lane ? actions : [];
  }
}

/**
 * What a tab makes its view from.
 * @typedef {object} Scope
 * @property {State} state
 * @property {Selection} selection
 * @property {number} event
 * @property {import("viewer/search.js").Search | null} search
 * @property {Uint8Array | null} matches by function
 * @property {Actions} actions
 */
